"""The settings that both vision tasks share, and how a config is put together from them."""

from typing import Any

from ml_collections import ConfigDict

Settings = dict[str, Any]  # by dotted key

_DEFAULT: Settings = {
    "seed": 0,
    "test.seed": 0,
    "train.tie_turns": True,
    "dtype": "float32",
    "halting.rule": "act",
    "halting.epsilon": 0.01,
    "halting.head_features": 4,
    "halting.initial_bias": 0.0,
    "halting.floor": 0.5,
    "objective.name": "stepwise",
    "objective.halting_weight": 0.2,  # stepwise only
    "objective.haste_weight": 1.0,  # stepwise only: of halting too soon, against too late
    "objective.noise": 0.0,  # stepwise only
    "objective.ponder_weight": 0.01,  # mixed only: τ
    "objective.halting_warm_up": 0,  # mixed only: batches before halting is switched on
    "optimizer.name": "muon",
    "optimizer.learning_rate": 4e-3,
    "optimizer.schedule": "linear",
    "optimizer.weight_decay": 0.01,
    "optimizer.clip_norm": 1.0,
}

_PRESETS: dict[str, Settings] = {
    "smoke": {
        "optimizer.name": "adamw",
        "train.steps": 6,
        "train.batch_size": 4,
        "test.examples": 6,
    },
    "paper": {
        "train.tie_turns": False,
        "halting.head_features": 2,
        "halting.initial_bias": -5.0,
        "halting.floor": 0.0,
        "objective.name": "mixed",
        "optimizer.name": "adamw",
        "optimizer.learning_rate": 1e-4,
        "optimizer.schedule": "constant",
        "optimizer.weight_decay": 0.0,
        "optimizer.clip_norm": 0.0,
    },
}


def choose(
    preset: str | None, default: Settings, presets: dict[str, Settings], cells: dict[str, Settings]
) -> ConfigDict:
    """Lay a task's `default` over the shared one, then the preset over both, then add the cell."""
    if preset and preset not in presets:
        raise ValueError(f"there is no preset {preset!r}; choose from {', '.join(presets)}")
    name = preset or "default"
    settings = _DEFAULT | default | _PRESETS.get(name, {}) | presets.get(name, {})
    config = ConfigDict({"cell": cells["default"] | cells.get(name, {})})
    for key, value in settings.items():
        section, _, field = key.rpartition(".")
        if section and section not in config:
            config[section] = ConfigDict()
        (config[section] if section else config)[field] = value
    return config
