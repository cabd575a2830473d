"""ConvGRU with ACT on PathFinder.

python experiments/run.py --config=configs/convgru_pf.py
"""

import functools

from adrnn_jax.pathfinder.presets import recipe

MODEL = {
    "default": {"name": "ConvGRU", "cell.name": "convgru", "cell.features": 16},
    "paper": {"cell.features": 21, "cell.kernel_size": 7, "cell.norm": "channel"},
}

get_config = functools.partial(recipe, MODEL)
