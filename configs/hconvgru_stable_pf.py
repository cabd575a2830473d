"""hConvGRU with stable halting on PathFinder.

python experiments/run.py --config=configs/hconvgru_stable_pf.py
"""

import functools

from adrnn_jax.pathfinder.presets import recipe

MODEL = {
    "default": {
        "name": "hConvGRU",
        "cell.name": "hconvgru",
        "cell.features": 32,
        "halting.rule": "stability",
    },
    "paper": {
        "cell.features": 21,
        "cell.kernel_size": 13,
        "cell.norm": "channel",
        "objective.halting_warm_up": 10**9,  # it never halts in training
        "objective.schedule_limit": 0.0,
    },
}

get_config = functools.partial(recipe, MODEL)
