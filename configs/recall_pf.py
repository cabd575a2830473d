"""Deep Thinking with recall (Bansal et al., 2022), under ACT, on PathFinder.

python experiments/run.py --config=configs/recall_pf.py
"""

import functools

from adrnn_jax.pathfinder.presets import recipe

MODEL = {
    "default": {"name": "Recall", "cell.name": "recall", "cell.features": 20},
    "paper": {"cell.features": 56, "cell.kernel_size": 3, "cell.norm": "none"},
}

get_config = functools.partial(recipe, MODEL)
