"""The settings that every config of this package shares."""

from ml_collections import ConfigDict

from adrnn_jax.presets import Presets, Settings, compose
from clrs_stack.data.families import ROWS
from clrs_stack.keys import KEYS

DEEP = ("path", "caterpillar", "grid", "sparse", "forest", "acyclic")

EXACT: Settings = {
    "model": {"name": "exact", "features": 32},
    "train": {
        "steps": 5000,
        "batch_size": 8,
        "sizes": (1, 2, 3, 4, 7, 8, 8, 8, 16, 16),
        "families": ("paper_train", "paper_train", "sparse", *DEEP),
    },
}

LOW_LINKS: Settings = {
    "model": {"name": "exact", "features": 32, "message_features": 8},
    "train": {
        "steps": 4000,
        "batch_size": 8,
        "sizes": (1, 2, 3, 4, 7, 8, 8, 8, 8, 16),
        "families": ("paper_train", "sparse", "sparse", "loops", "loops", "ring", "tree", *DEEP),
    },
    "test": {
        "families": ("paper", "ring", "loops", *DEEP),
        "sizes": (64, 1000),
        "examples": (32, 2),
    },
}
SORTS: Settings = {
    "model": {"name": "exact", "features": 32, "message_features": 8},
    "train": {
        "steps": 4000,
        "batch_size": 8,
        "sizes": (1, 2, 3, 4, 7, 8, 8, 8, 15, 16),
        "families": ("random", "random", "repeated", *ROWS),
    },
    "test": {"families": tuple(ROWS), "sizes": (64, 1000), "examples": (32, 2)},
}
TREES = ("bushy", "binary", "recursive", "tree")
GAMES: Settings = {
    "model": {"name": "exact", "features": 32, "message_features": 8},
    "train": {
        "steps": 4000,
        "batch_size": 8,
        "sizes": (1, 2, 3, 4, 8, 8, 16, 16, 16, 16),
        "families": TREES,
    },
    "test": {"families": (*TREES, "chain"), "sizes": (64, 1000), "examples": (32, 8)},
}
_SIDED = ("bipartite", "nearly_bipartite", "ring", "sparse", "grid", "forest", "caterpillar")
COLOURINGS: Settings = {
    "model": {"name": "exact", "features": 32, "message_features": 8},
    "train": {
        "steps": 2000,
        "batch_size": 8,
        "sizes": (1, 2, 3, 4, 7, 8, 8, 8, 15, 16),
        "families": ("nearly_bipartite", "paper_train", *_SIDED),
    },
    "test": {"families": (*_SIDED, "path"), "sizes": (64, 999, 1000), "examples": (32, 2, 4)},
}

PRESETS: Presets = {
    "default": {
        "task": "recursion",
        "train.held_out": 0.1,
        "validation": {"times": 4, "examples": 8},
        "optimizer": {
            "name": "muon",
            "learning_rate": 2e-2,
            "schedule": "linear",
            "weight_decay": 0.01,
            "clip_norm": 1.0,
        },
    },
    "smoke": {
        "model.features": 8,
        "optimizer.name": "adamw",
        "train.steps": 6,
        "train.batch_size": 4,
        "train.sizes": (4,),
        "validation.times": 0,
        "test.sizes": (6,),
        "test.examples": (6,),
        "test.clrs30": False,
    },
}


def recipe(model: Presets, preset: str | None = None) -> ConfigDict:
    """The config for `preset`. `model` has a config file's settings, by preset and dotted key."""
    config = compose(KEYS, PRESETS, model, preset)
    if preset == "smoke":
        config.test.families = config.test.families[:1]
    return config
