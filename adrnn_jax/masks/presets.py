"""The recipe for pictures with masks. A config file adds its cell to it."""

import functools

from adrnn_jax.masks.keys import KEYS
from adrnn_jax.presets import Presets, compose
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.presets import CELL_AND_RULE, LABELS_ONLY, MUON, SMOKE, VALIDATED

PRESETS: Presets = {
    "default": {
        **CELL_AND_RULE,
        **MUON,
        **VALIDATED,
        **LABELS_ONLY,
        "task": "masks",
        "stem.layers": ((2, 3, 16), (2, 3, 48), (1, 3, 48)),
        "halting.head_features": 1,
        "halting.initial_bias": 0.0,
        "halting.max_steps": 12,
        "objective.halting_warm_up": 300,
        "objective.ponder_weight": 0.015,
        "objective.rarest_weight": 1.8,
        "optimizer.learning_rate": 5e-3,
        "optimizer.weight_decay": 0.25,
        "train.tie_turns": False,
        "train.steps": 4800,
        "train.batch_size": 8,
        "train.crop": 64,
        # If only the last step is graded, the early ones are so poor that it may never halt.
        "train.curriculum": ({"share": 1.0, "unroll": 3, "burn_in": 1},),
    },
    "smoke": {
        **SMOKE,
        "halting.steps": 3,
        "stem.layers": ((2, 1, 4),),
        "halting.max_steps": 3,
        "objective.halting_warm_up": 0,
        "train.crop": 8,
        "train.curriculum": ({"share": 1.0, "unroll": 1, "burn_in": 1},),
    },
}
recipe = functools.partial(compose, shared.KEYS | KEYS, PRESETS)
