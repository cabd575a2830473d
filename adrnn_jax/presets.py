"""The settings that both vision tasks share, and how a config is put together from them."""

import itertools
from typing import Any

from ml_collections import ConfigDict

Settings = dict[str, Any]  # by dotted key
Presets = dict[str, Settings]

_DEFAULT: Settings = {
    "seed": 0,
    "test.seed": 0,
    "train.tie_turns": True,
    "dtype": "float32",
    "cell.norm": "pixel",
    "halting.rule": "act",
    "halting.steps": 12,  # of the fixed rule
    "halting.epsilon": 0.01,
    "halting.head_features": 4,
    "halting.initial_bias": 0.0,
    "halting.floor": 0.5,
    "objective.name": "stepwise",
    "objective.halting_weight": 0.2,  # stepwise only
    "objective.haste_weight": 1.0,  # stepwise only: of halting too soon, against too late
    "objective.noise": 0.0,  # stepwise only
    "objective.ponder_weight": 0.01,  # final only: τ
    "objective.halting_warm_up": 0,  # final only: batches before halting is switched on
    "optimizer.name": "muon",
    "optimizer.learning_rate": 4e-3,
    "optimizer.schedule": "linear",
    "optimizer.weight_decay": 0.01,
    "optimizer.clip_norm": 1.0,
}

_PRESETS: Presets = {
    "default": _DEFAULT,
    "smoke": {
        "optimizer.name": "adamw",
        "cell.features": 4,
        "cell.kernel_size": 3,
        "halting.steps": 3,
        "train.steps": 6,
        "train.batch_size": 4,
        "test.examples": 6,
    },
    "paper": {
        "train.tie_turns": False,
        "halting.head_features": 2,
        "halting.initial_bias": -5.0,
        "halting.floor": 0.0,
        "objective.name": "final",
        "optimizer.name": "adamw",
        "optimizer.learning_rate": 1e-4,
        "optimizer.schedule": "constant",
        "optimizer.weight_decay": 0.0,
        "optimizer.clip_norm": 0.0,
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
