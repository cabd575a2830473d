"""The maze recipes that every cell shares. A config file adds its cell to one."""

from ml_collections import ConfigDict

from adrnn_jax.presets import Presets, Settings, choose


def stage(share: float, sizes: tuple, unroll: int, burn_in: int = 0) -> dict:
    return {"share": share, "sizes": sizes, "unroll": unroll, "burn_in": burn_in}


_DEFAULT: Settings = {
    "task": "mazes",
    "stem.pitch": 2,
    "stem.layers": ((1, 3, 16),),
    "halting.steps_per_block": 1.0,  # the cap, over the picture's area in blocks
    "objective.route_weight": 10.0,
    "objective.noise": 0.1,
    "objective.halting_weight": 0.05,
    "train.steps": 3000,
    "train.batch_size": 16,
    "train.styles": ("original", "free_start", "wilson", "burrow"),
    "train.curriculum": (stage(0.7, (9,), 8, 40), stage(0.3, (15,), 8, 150)),
    "test.sizes": (9, 15, 19, 25),
    "test.styles": ("original",),
    "test.examples": 200,
}

_PRESETS: Presets = {
    "default": _DEFAULT,
    "smoke": {
        "stem.layers": ((1, 1, 4),),
        "halting.steps_per_block": 0.1,
        "train.curriculum": (stage(1, (5,), 3, 1),),
        "test.sizes": (5,),
    },
    "paper": {
        "stem.pitch": 1,
        "stem.layers": ((1, 3, 128),),
        "objective.route_weight": 1.0,
        "objective.noise": 0.0,
        "objective.halting_warm_up": 60_000,
        "train.steps": 50 * 100_000 // 64,
        "train.batch_size": 64,
        "train.styles": ("original",),
        "train.curriculum": (stage(1, (9, 15), 12),),
        "test.examples": 10_000,
    },
}


def recipe(model: Presets, preset: str | None = None) -> ConfigDict:
    """The config for `preset`. `model` has the cell's settings, by preset and dotted key."""
    return choose(preset, _PRESETS, model)
