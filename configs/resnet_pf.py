"""The untied ResNet-30 on PathFinder.

python experiments/run.py --config=configs/resnet_pf.py
"""

import functools

from adrnn_jax.pathfinder.presets import recipe

MODEL = {
    "default": {
        "name": "ResNet-30",
        "cell.name": "resnet",
        "cell.features": 12,
        "halting.rule": "fixed",
        "halting.steps": 1,
    },
    "paper": {"cell.features": 64, "cell.kernel_size": 9, "cell.norm": "none", "halting.steps": 1},
}

get_config = functools.partial(recipe, MODEL)
