"""What the configs of the tasks on bits share."""

import functools

from adrnn_jax.presets import Presets, compose
from adrnn_jax.sequences.keys import KEYS

PRESETS: Presets = {
    "default": {
        "halting.head_features": 1,
        "halting.floor": 0.0,
        "halting.steps": 1,
        "objective.schedule_limit": 0.6,
        "optimizer.name": "muon",
        "optimizer.schedule": "linear",
        "optimizer.clip_norm": 1.0,
        "validation.times": 5,
        "run.log_every": 200,
    },
    "smoke": {
        "cell.features": 8,
        "optimizer.name": "adamw",
        "train.steps": 6,
        "test.examples": 6,
        "validation.times": 0,
    },
}
_SHARED = {name: key for name, key in KEYS.items() if name != "cell.name"}  # each task has its own
recipe = functools.partial(compose, _SHARED, PRESETS)
