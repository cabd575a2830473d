"""The PathFinder recipes that every cell shares. A config file adds its cell to one."""

from typing import Any

from ml_collections import ConfigDict

from adrnn_jax.presets import choose


def _stage(share: float, canvas: int, lengths: tuple, unroll: int, burn_in: int = 0) -> dict:
    return {"share": share, "canvas": canvas, "lengths": lengths, "unroll": unroll, "burn_in": burn_in}


_DEFAULT: dict[str, Any] = {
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
        _stage(0.3, 80, (3, 4, 5), 5),
        _stage(0.6, 112, (5, 6, 7, 8), 8, 2),
        _stage(0.1, 176, (9, 11, 14), 10, 12),
    ),
    "test.lengths": (9, 14, 18, 21, 24),
    "test.canvas": 300,
    "test.examples": 400,
}

_PRESETS: dict[str, dict[str, Any]] = {
    "smoke": {
        "stem.layers": ((8, 1, 8),),
        "halting.max_steps": 4,
        "train.curriculum": (_stage(1, 72, (3, 4), 3, 1),),
        "test.lengths": (3, 5),
        "test.canvas": 72,
    },
    "long": {},
    "paper": {
        "stem.name": "gabor",
        "stem.layers": ((2, 11, 32),),
        "readout.features": 2,
        "objective.tracing_weight": 0.0,
        "objective.halting_warm_up": 60_000,
        "train.steps": 20 * 2_100_000 // 256,
        "train.batch_size": 256,
        "train.curriculum": (_stage(1, 300, (9, 14, 18), 12),),
        "test.examples": 100_000,
    },
}


def recipe(preset: str | None, cells: dict[str, dict[str, Any]]) -> ConfigDict:
    """The config for `preset`, with the cell that `cells` gives for it, or for "default"."""
    return choose(preset, _DEFAULT, _PRESETS, cells)
