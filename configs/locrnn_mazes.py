"""LocRNN with ACT on mazes.

python experiments/run.py --config=configs/locrnn_mazes.py

Nearly every maze up to size 59, after 9 minutes on one CPU core. `labels_only` does as well in 3
minutes, and nobody tells it when to halt.
"""

import functools

from adrnn_jax.mazes.presets import recipe
from adrnn_jax.presets import Presets

MODEL: Presets = {
    "default": {
        "name": "LocRNN",
        "cell.name": "locrnn",
        "cell.features": 16,
        "cell.interneurons": True,
    },
    "long": {"halting.floor": 0.95},
    "paper": {"cell.features": 128, "cell.kernel_size": 5, "cell.norm": "image"},
}

get_config = functools.partial(recipe, MODEL)
