"""R-ResNet-30 with ACT on PathFinder.

python experiments/run.py --config=configs/rresnet_pf.py
"""

import functools

from adrnn_jax.pathfinder.presets import recipe

MODEL = {
    "default": {"name": "R-ResNet-30", "cell.name": "rresnet", "cell.features": 28},
    "paper": {"cell.features": 64, "cell.kernel_size": 9, "cell.norm": "none"},
}

get_config = functools.partial(recipe, MODEL)
