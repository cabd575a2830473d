"""The PathFinder recipes that every cell shares. A config file adds its cell to one."""

from ml_collections import ConfigDict

from adrnn_jax.presets import Presets, choose


def stage(share: float, canvas: int, lengths: tuple, unroll: int, burn_in: int = 0) -> dict:
    timing = {"unroll": unroll, "burn_in": burn_in}
    return {"share": share, "canvas": canvas, "lengths": lengths} | timing


_PRESETS: Presets = {
    "default": {
        "task": "pathfinder",
        "stem.name": "conv",
        "stem.layers": ((4, 3, 16), (2, 3, 48), (1, 3, 48), (1, 3, 48)),
        "readout.features": 8,
        "halting.head_features": 8,
        "halting.steps": 24,
        "halting.max_steps": 100,
        "objective.halting_weight": 0.2,
        "objective.haste_weight": 8.0,
        "objective.tracing_weight": 0.3,
        "objective.tracing_pace": 0.7,  # paddles a step
        "optimizer.learning_rate": 6e-3,
        "train.steps": 3000,
        "train.curriculum": (
            stage(0.15, 80, (3, 4, 5), 6),
            stage(0.7, 112, (5, 6, 7, 8), 8, 6),
            stage(0.15, 176, (9, 14, 18), 8, 24),
        ),
        "test.lengths": (9, 14, 18, 21, 24),
        "test.canvas": 300,
        "test.examples": 400,
    },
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
        "halting.head_features": 2,
        "halting.steps": 12,
        "objective.tracing_weight": 0.0,
        "train.steps": 20 * 2_100_000 // 256,
        "train.batch_size": 256,
        "train.curriculum": (stage(1, 300, (9, 14, 18), 12),),
        "test.examples": 100_000,
    },
}


def recipe(model: Presets, preset: str | None = None) -> ConfigDict:
    """The config for `preset`. `model` has the cell's settings, by preset and dotted key."""
    return choose(preset, _PRESETS, model)
