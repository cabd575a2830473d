"""LocRNN with ACT on mazes.

python experiments/run.py --config=configs/locrnn_mazes.py

Nearly every maze up to size 59, after 9 minutes on one CPU core. `labels_only` does as well in 3
minutes, and nobody tells it when to halt. `act` goes on from that model, and learns to halt
through ACT's mix and ponder cost.
"""

import functools

from adrnn_jax.mazes.presets import recipe, stage
from adrnn_jax.presets import Presets
from adrnn_jax.supervised.presets import LABELS_ONLY

MODEL: Presets = {
    "default": {
        "name": "LocRNN",
        "cell.name": "locrnn",
        "cell.features": 16,
        "cell.interneurons": True,
    },
    "long": {"halting.floor": 0.95},
    "act": {
        **LABELS_ONLY,
        "train.init_from": "locrnn-mazes-labels",
        "train.init_part": "all_but_rule",
        "state.spacing": 2**-10,
        "halting.head_features": 8,
        "halting.initial_bias": -4.0,
        # A weight that stays high makes halting collapse, and one that starts low never moves it.
        "objective.ponder_weight": 0.1,
        "objective.ponder_half_life": 350,
        "optimizer.name": "soap",
        "optimizer.learning_rate": 0.006,
        "optimizer.clip_norm": 0.1,
        "train.steps": 1600,
        "train.curriculum": (stage(0.8, (9,), 4, 44), stage(0.2, (15,), 4, 100)),
        "validation.times": 0,
        "test.examples": 500,
    },
    "paper": {"cell.features": 128, "cell.kernel_size": 5, "cell.norm": "image"},
}

get_config = functools.partial(recipe, MODEL)
