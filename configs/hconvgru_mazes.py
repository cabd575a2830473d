"""hConvGRU with a fixed number of steps on mazes.

python experiments/run.py --config=configs/hconvgru_mazes.py
"""

import functools

from adrnn_jax.mazes.presets import recipe

MODEL = {
    "default": {
        "name": "hConvGRU",
        "cell.name": "hconvgru",
        "cell.features": 20,
        "halting.rule": "fixed",
    },
    "paper": {"cell.features": 128, "cell.kernel_size": 5, "cell.norm": "channel"},
}

get_config = functools.partial(recipe, MODEL)
