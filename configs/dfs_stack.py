"""Depth-first search with the call stack of Jürß and Jayalath (2023).

The default is a small network with the aids that let it learn in minutes on a CPU.
The `paper` preset has the authors' sizes and none of the aids; docs/departures.md lists them.
`ablation` trains the small network as the paper does, for a comparison of `model.stack`.
"""

import functools

from clrs_stack.presets import recipe

DEFAULT = {
    "model": {
        "name": "mpnn",
        "features": 32,
        "frame_features": 16,
        "stack": "graph",
        "teacher_forcing": 1.0,
        "position_gain": 10.0,
        "painting": True,
        "rounding": True,
        "halting": True,
    },
    "train": {
        "steps": 1600,
        "batch_size": 4,
        "sizes": (8, 12, 12, 32),
        "in_order": True,
        "families": ("paper_train",),
    },
    "test": {"families": ("paper",), "sizes": (32, 96), "examples": (128, 32), "clrs30": False},
}
# How the paper trains and tests, whatever the size of the run.
PROTOCOL = {
    "model.teacher_forcing": 0.5,
    "model.rounding": False,
    "model.halting": False,
    "train.sizes": (4, 8, 16, 24, 32),
    "train.in_order": False,
    "validation.size": 32,
    "validation.times": 20,
    "validation.examples": 64,
    "validation.keep": "best",
    "test.metric": "node_accuracy",
}
ABLATION = {**PROTOCOL, "train.steps": 3200, "test.sizes": (32,), "test.examples": (256,)}
PAPER = {
    **PROTOCOL,
    "model.features": 128,
    "model.position_gain": 1.0,
    "model.frame_features": 64,
    "model.painting": False,
    "train.steps": 15_000,
    "train.batch_size": 32,
    "optimizer.name": "adamw",
    "optimizer.learning_rate": 1e-3,
    "optimizer.schedule": "constant",
    "optimizer.weight_decay": 0.0,
}

get_config = functools.partial(recipe, {"default": DEFAULT, "ablation": ABLATION, "paper": PAPER})
