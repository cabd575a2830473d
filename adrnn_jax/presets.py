"""The settings that both vision tasks share, and how a config is put together from them."""

import itertools
from typing import Any

from ml_collections import ConfigDict

Settings = dict[str, Any]  # by dotted key
Presets = dict[str, Settings]

_PRESETS: Presets = {
    "default": {
        "seed": 0,
        "dtype": "float32",
        "cell.kernel_size": 3,
        "cell.norm": "pixel",
        "halting.rule": "act",
        "halting.epsilon": 0.01,
        "halting.initial_bias": 0.0,
        "halting.floor": 0.5,
        "objective.name": "stepwise",
        "objective.noise": 0.0,
        "objective.ponder_weight": 0.01,
        "objective.halting_warm_up": 0,
        "optimizer.name": "muon",
        "optimizer.schedule": "linear",
        "optimizer.weight_decay": 0.01,
        "optimizer.clip_norm": 1.0,
        "train.batch_size": 8,
        "train.tie_turns": True,
    },
    "smoke": {
        "cell.features": 4,
        "halting.steps": 3,
        "optimizer.name": "adamw",
        "train.steps": 6,
        "train.batch_size": 4,
        "test.examples": 6,
    },
    "paper": {
        "halting.initial_bias": -5.0,
        "halting.floor": 0.0,
        "objective.name": "final",
        "objective.halting_warm_up": 60_000,
        "optimizer.name": "adamw",
        "optimizer.learning_rate": 1e-4,
        "optimizer.schedule": "constant",
        "optimizer.weight_decay": 0.0,
        "optimizer.clip_norm": 0.0,
        "train.tie_turns": False,
    },
}


def choose(preset: str | None, task: Presets, model: Presets) -> ConfigDict:
    """The shared, the task's and the model's "default", and over them each one's `preset`."""
    names = [name for name in _PRESETS | task | model if name != "default"]
    if preset and preset not in names:
        raise ValueError(f"there is no preset {preset!r}; choose from {', '.join(names)}")
    config = ConfigDict()
    for name, presets in itertools.product(["default", preset], [_PRESETS, task, model]):
        for key, value in presets.get(name or "", {}).items():
            section, _, field = key.rpartition(".")
            if section and section not in config:
                config[section] = ConfigDict()
            (config[section] if section else config)[field] = value
    return config
