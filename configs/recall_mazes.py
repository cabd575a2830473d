"""Deep Thinking with recall (Bansal et al., 2022), under ACT, on mazes.

python experiments/run.py --config=configs/recall_mazes.py
"""

import functools

from adrnn_jax.mazes.presets import recipe

MODEL = {
    "default": {"name": "Recall", "cell.name": "recall", "cell.features": 16},
    "paper": {"cell.features": 100, "cell.kernel_size": 3, "cell.norm": "none"},
}

get_config = functools.partial(recipe, MODEL)
