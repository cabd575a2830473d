"""The recipes for a user's own images. A config file adds its cell to one."""

import functools

from adrnn_jax.images.keys import KEYS
from adrnn_jax.presets import Presets, compose
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.presets import CELL_AND_RULE, LABELS_ONLY, MUON, SMOKE, VALIDATED

PRESETS: Presets = {
    "default": {
        **CELL_AND_RULE,
        **MUON,
        **VALIDATED,
        **LABELS_ONLY,
        "task": "images",
        "seed": 0,
        "stem.layers": ((2, 3, 32), (2, 1, 32)),
        "halting.head_features": 8,
        "objective.halting_warm_up": 200,
        "optimizer.learning_rate": 5e-3,
        "train.tie_turns": False,
        "train.steps": 1500,
        "train.batch_size": 16,
        "train.curriculum": ({"share": 1.0, "unroll": 4, "burn_in": 6},),
        "test.examples": 10_000,
    },
    "smoke": {
        **SMOKE,
        "halting.steps": 3,
        "stem.layers": ((4, 1, 8),),
        "halting.max_steps": 4,
        "objective.halting_warm_up": 0,
        "train.curriculum": ({"share": 1.0, "unroll": 2, "burn_in": 1},),
    },
}
recipe = functools.partial(compose, shared.KEYS | KEYS, PRESETS)
