"""hConvGRU with a fixed number of steps on PathFinder.

python experiments/run.py --config=configs/hconvgru_pf.py
"""

import functools

from adrnn_jax.pathfinder.presets import recipe

MODEL = {
    "default": {
        "name": "hConvGRU",
        "cell.name": "hconvgru",
        "cell.features": 32,
        "halting.rule": "fixed",
    },
    "paper": {"cell.features": 21, "cell.kernel_size": 13, "cell.norm": "channel"},
}

get_config = functools.partial(recipe, MODEL)
