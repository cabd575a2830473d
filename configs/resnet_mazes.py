"""The untied ResNet-30 on mazes.

python experiments/run.py --config=configs/resnet_mazes.py
"""

import functools

from adrnn_jax.mazes.presets import recipe

MODEL = {
    "default": {
        "name": "ResNet-30",
        "cell.name": "resnet",
        "cell.features": 8,
        "halting.rule": "fixed",
        "halting.steps": 1,
    },
    "paper": {"cell.features": 100, "cell.kernel_size": 5, "cell.norm": "none", "halting.steps": 1},
}

get_config = functools.partial(recipe, MODEL)
