"""The recipe for a user's arrays. A config file adds its cell to it."""

import functools

from adrnn_jax.arrays.keys import KEYS
from adrnn_jax.arrays.links.problems import NAMED
from adrnn_jax.presets import Presets, compose
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.presets import CELL_AND_RULE, SMOKE

# Graphs and numbers have cells of their own, which keep these values under any config.
LINKED = (
    "restarts.refinements=0 restarts.repeats=0 state.tolerance=0.02 readout.initial_scale=1 "
    "objective.delay_weight=0 "
)
PATHS = LINKED + (
    "cell.name=path state.spacing=0 objective.noise=0 objective.change_weight=0 "
    "objective.halting_warm_up=0 objective.soft_pooling=0 optimizer.name=adamw "
    "optimizer.weight_decay=0 optimizer.clip_norm=0 optimizer.learning_rate=0.05 "
)
PLAIN = PATHS + "cell.features=45 train.steps=400 train.curriculum.0.burn_in=32 "
GRAPHS = LINKED + (
    "cell.name=relaxation state.spacing=0.0009765625 optimizer.learning_rate=0.02 "
    "objective.noise=0.07 objective.change_weight=0.002 optimizer.momentum=0.95 "
    "train.curriculum.0.burn_in=100 "
    "train.batch_size=16 train.steps=800 objective.halting_warm_up=250 objective.soft_pooling=400 "
)
PRESETS: Presets = {
    "default": {
        **CELL_AND_RULE,
        "task": "arrays",
        "stem.layers": ((1, 1, 16),),
        "state.spacing": 2**-10,
        "state.tolerance": 0.02,
        "halting.rule": "rest",
        "halting.rest_tolerance": 0.0,
        "halting.rest_patience": 1,
        "halting.steps_per_position": 0.5,
        "readout.features": 4,
        "readout.loss": "squared_hinge",
        "objective.name": "resting",
        "objective.noise": 0.07,
        "objective.change_weight": 0.002,
        "objective.halting_warm_up": 450,
        "objective.soft_pooling": 700,
        "objective.schedule_limit": 0.5,
        "optimizer.name": "soap",
        "optimizer.schedule": "linear",
        "optimizer.learning_rate": 0.02,
        "optimizer.weight_decay": 0.1,
        "optimizer.clip_norm": 0.1,
        "train.tie_turns": False,
        "train.steps": 1400,
        "train.batch_size": 4,
        "train.curriculum": ({"share": 1.0, "unroll": 16, "burn_in": 100},),
        "test.examples": 100,
        "validation.times": 4,
        "validation.examples": 8,
        "validation.reach": 256,
        "validation.target": 1.0,
        "restarts.for_graphs": (
            GRAPHS,
            GRAPHS + "cell.directional=True",
            GRAPHS + "optimizer.weight_decay=0.01",
        ),
        "restarts.for_numbers": (
            PLAIN,
            PLAIN + "cell.operation=sum cell.features=6",
            PLAIN + "stem.derived=True train.steps=1000",
            PLAIN + "cell.features=120 train.steps=1500",
        ),
    },
    **{
        name: {"train.problem": name, "train.answers": x.answers, "train.examples": x.examples}
        | {"train.sizes": (*x.smaller, x.trained), "test.sizes": (x.tested,)}
        for name, x in NAMED.items()
    },
    "smoke": {
        **SMOKE,
        "halting.steps": 3,
        "stem.layers": ((1, 1, 4),),
        "halting.steps_per_side": 0.5,
        "train.curriculum": ({"share": 1.0, "unroll": 2, "burn_in": 1},),
        "halting.steps_per_position": 0.0,
        "train.examples": 32,
        "validation.examples": 6,
        "validation.reach": 0,
        "restarts.times": 0,
        "restarts.refinements": 0,
        "restarts.for_graphs": ("cell.name=relaxation",),
        "restarts.for_numbers": (PATHS,),
        "test.sizes": (24,),
    },
}
recipe = functools.partial(compose, shared.KEYS | KEYS, PRESETS)
