"""The PathFinder recipes that every cell shares. A config file adds its cell to one."""

from ml_collections import ConfigDict

from adrnn_jax.presets import Presets, Settings, choose


def stage(share: float, canvas: int, lengths: tuple, unroll: int, burn_in: int = 0) -> dict:
    return {"share": share, "canvas": canvas, "lengths": lengths, "unroll": unroll, "burn_in": burn_in}


_DEFAULT: Settings = {
    "task": "pathfinder",
    "stem.name": "conv",
    "stem.layers": ((4, 3, 16), (2, 3, 32), (1, 3, 32)),
    "readout.features": 4,
    "halting.max_steps": 60,
    "objective.tracing_weight": 0.3,
    "objective.tracing_pace": 1.0,  # paddles a step
    "train.steps": 3000,
    "train.batch_size": 8,
    "train.curriculum": (
        stage(0.3, 80, (3, 4, 5), 5),
        stage(0.6, 112, (5, 6, 7, 8), 8, 2),
        stage(0.1, 176, (9, 11, 14), 10, 12),
    ),
    "test.lengths": (9, 14, 18, 21, 24),
    "test.canvas": 300,
    "test.examples": 400,
}

_PRESETS: Presets = {
    "default": _DEFAULT,
    "smoke": {
        "stem.layers": ((8, 1, 8),),
        "halting.max_steps": 4,
        "train.curriculum": (stage(1, 72, (3, 4), 3, 1),),
        "test.lengths": (3, 5),
        "test.canvas": 72,
    },
    "paper": {
        "stem.name": "gabor",
        "stem.layers": ((2, 11, 32),),
        "readout.features": 2,
        "objective.tracing_weight": 0.0,
        "objective.halting_warm_up": 60_000,
        "train.steps": 20 * 2_100_000 // 256,
        "train.batch_size": 256,
        "train.curriculum": (stage(1, 300, (9, 14, 18), 12),),
        "test.examples": 100_000,
    },
}


def recipe(model: Presets, preset: str | None = None) -> ConfigDict:
    """The config for `preset`. `model` has the cell's settings, by preset and dotted key."""
    return choose(preset, _PRESETS, model)
