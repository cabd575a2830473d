"""R-ResNet-30 with ACT on mazes.

python experiments/run.py --config=configs/rresnet_mazes.py
"""

import functools

from adrnn_jax.mazes.presets import recipe

MODEL = {
    "default": {"name": "R-ResNet-30", "cell.name": "rresnet", "cell.features": 16},
    "paper": {"cell.features": 100, "cell.kernel_size": 5, "cell.norm": "none"},
}

get_config = functools.partial(recipe, MODEL)
