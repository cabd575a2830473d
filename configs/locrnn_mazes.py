"""LocRNN with ACT on mazes.

python experiments/run.py --config=configs/locrnn_mazes.py

Nearly every maze up to size 59, after 9 minutes on one CPU core. `labels_only` does as well in 3
minutes, and nobody tells it when to halt. `act` goes on from that model, and learns to halt
through ACT's mix and ponder cost.
"""

import functools

from adrnn_jax.mazes.presets import ACT_FROM_ROUTES, recipe, stage
from adrnn_jax.presets import Presets

MODEL: Presets = {
    "default": {
        "name": "LocRNN",
        "cell.name": "locrnn",
        "cell.features": 16,
        "cell.interneurons": True,
    },
    "long": {"halting.floor": 0.95},
    "act": {
        **ACT_FROM_ROUTES,
        "train.init_from": "locrnn-mazes-labels",
        "state.spacing": 2**-10,
        "objective.ponder_half_life": 300,
        "optimizer.learning_rate": 0.004,
        "train.steps": 1600,
        "train.curriculum": (stage(0.65, (9,), 4, 44), stage(0.35, (9, 15, 15), 4, 100)),
        "validation.times": 0,
        "test.examples": 500,
    },
    "paper": {"cell.features": 128, "cell.kernel_size": 5, "cell.norm": "image"},
}

get_config = functools.partial(recipe, MODEL)
