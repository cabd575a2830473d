"""Linsley et al. (2020), a contractive hConvGRU, on mazes.

python experiments/run.py --config=configs/contractive_mazes.py
"""

import functools

from adrnn_jax.mazes.presets import recipe

MODEL = {
    "default": {
        "name": "Contractive hConvGRU",
        "cell.name": "hconvgru",
        "cell.features": 20,
        "halting.rule": "fixed",
        "cell.activation": "softplus",
        "cell.norm_steps": 1,
        "objective.name": "equilibrium",
    },
    "paper": {
        "cell.features": 128,
        "cell.kernel_size": 5,
        "cell.norm": "channel",
        "objective.name": "equilibrium",
    },
}

get_config = functools.partial(recipe, MODEL)
