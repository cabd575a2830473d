"""ConvGRU with ACT on mazes.

python experiments/run.py --config=configs/convgru_mazes.py
"""

import functools

from adrnn_jax.mazes.presets import recipe

MODEL = {
    "default": {"name": "ConvGRU", "cell.name": "convgru", "cell.features": 12},
    "paper": {"cell.features": 128, "cell.kernel_size": 5, "cell.norm": "channel"},
}

get_config = functools.partial(recipe, MODEL)
