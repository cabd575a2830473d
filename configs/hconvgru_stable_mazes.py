"""hConvGRU with stable halting on mazes.

python experiments/run.py --config=configs/hconvgru_stable_mazes.py
"""

import functools

from adrnn_jax.mazes.presets import recipe

MODEL = {
    "default": {
        "name": "hConvGRU",
        "cell.name": "hconvgru",
        "cell.features": 20,
        "halting.rule": "stability",
    },
    "paper": {
        "cell.features": 128,
        "cell.kernel_size": 5,
        "cell.norm": "channel",
        "objective.halting_warm_up": 10**9,  # it never halts in training
        "objective.schedule_limit": 0.0,
    },
}

get_config = functools.partial(recipe, MODEL)
