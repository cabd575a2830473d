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
        "halting.initial_bias": -2.0,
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
        "entries": 32,
        "objective.halting_warm_up": 20_000,
        "train.steps": 70_000,
        "train.bits": 32,
        "test.bits": ((1, 32), (1, 8), (9, 16), (17, 24), (25, 32)),
    },
}

get_config = functools.partial(recipe, MODEL)
