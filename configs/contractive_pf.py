"""Linsley et al. (2020), a contractive hConvGRU, on PathFinder.

python experiments/run.py --config=configs/contractive_pf.py
"""

import functools

from adrnn_jax.pathfinder.presets import recipe

MODEL = {
    "default": {
        "name": "Contractive hConvGRU",
        "cell.name": "hconvgru",
        "cell.features": 32,
        "halting.rule": "fixed",
        "cell.activation": "softplus",
        "cell.norm_steps": 1,
        "objective.name": "equilibrium",
    },
    "paper": {
        "cell.features": 21,
        "cell.kernel_size": 13,
        "cell.norm": "channel",
        "objective.name": "equilibrium",
    },
}

get_config = functools.partial(recipe, MODEL)
