"""Prefix sums, with halting by position that is learned from the labels alone.

python experiments/run.py --config=configs/prefix_sums.py
"""

import functools

from adrnn_jax.presets import Presets
from adrnn_jax.sequences.presets import recipe

MODEL: Presets = {
    "default": {
        "task": "prefix_sums",
        "cell.features": 16,
        "halting.rule": "pondernet",
        "halting.initial_bias": -3.0,
        "halting.max_steps": 2048,
        "objective.ponder_weight": 0.01,
        "optimizer.learning_rate": 0.003,
        "train.steps": 4000,
        "train.batch_size": 16,
        "train.bits": 32,
        "train.max_steps": 48,
        "test.bits": (32, 512),
        "test.examples": 512,
    },
    "smoke": {"train.bits": 4, "train.max_steps": 4, "halting.max_steps": 8, "test.bits": (4, 8)},
}

get_config = functools.partial(recipe, MODEL)
