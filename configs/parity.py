"""Parity as Graves (2016) defines it, with halting learned from the labels alone.

python experiments/run.py --config=configs/parity.py
"""

import functools

from adrnn_jax.presets import Presets
from adrnn_jax.sequences.presets import recipe

MODEL: Presets = {
    "default": {
        "task": "parity",
        "entries": 16,
        "cell.features": 128,
        "halting.floor": 0.0,
        "halting.initial_bias": -2.0,
        "halting.steps": 1,
        "halting.max_steps": 10,
        "objective.ponder_weight": 0.01,
        "objective.halting_warm_up": 5000,
        "optimizer.learning_rate": 0.005,
        "train.steps": 20_000,
        "train.batch_size": 128,
        "train.bits": 16,
        "train.max_steps": 10,
        "test.bits": ((1, 16), (1, 4), (5, 8), (9, 12), (13, 16)),
        "test.examples": 2048,
    },
    "long": {
        "entries": 64,
        "train.steps": 80_000,
        "train.bits": 64,
        "test.bits": ((1, 64), (1, 16), (17, 32), (33, 48), (49, 64)),
    },
}

get_config = functools.partial(recipe, MODEL)
