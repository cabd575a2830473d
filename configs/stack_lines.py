"""A network that reads lines of tokens, and learns to use its stack from their answers alone.

python experiments/run.py --config=configs/stack_lines.py:brackets
python experiments/run.py --config=configs/stack_lines.py --config.train.data=lines.tsv

The presets differ only in their data, except that `listops` has a bilinear term, and trains for
longer, with SOAP and with less noise. `listops_fine_tune` goes on from that run, in `runs/listops`,
with longer lines, and made `stack-listops`.
"""

from ml_collections import ConfigDict

from adrnn_jax.presets import Presets, Settings, compose
from clrs_stack.lines.keys import KEYS

LISTOPS: Settings = {
    "lines.problem": "wide_listops",
    "lines.ignored": ("(", ")"),  # in the original files they give the parse away
    "model.noise": 0.05,
    "model.bilinear": 64,
    "optimizer.name": "soap",
    "optimizer.learning_rate": 0.003,
    "optimizer.weight_decay": 0.05,
    "search.steps": 2000,
    "train.steps": 24000,
    "train.lengths": (8, 12, 16, 24, 48),
    "test.lengths": (100, 1000),
}
MODEL: Presets = {
    "default": {
        "task": "lines",
        "train.steps": 4000,
        "train.batch_size": 64,
        "train.held_out": 0.1,
        "optimizer.name": "muon",
        "optimizer.learning_rate": 0.01,
        "optimizer.schedule": "linear",
        "optimizer.weight_decay": 0.01,
        "optimizer.clip_norm": 1.0,
        "validation.times": 4,
        "run.log_every": 250,
    },
    "arithmetic": {},
    "reverse": {"lines.problem": "reverse"},
    "brackets": {"lines.problem": "brackets", "test.lengths": (40, 1000)},
    "listops": LISTOPS,
    # Small errors add up in a list of many lists, for which short lines have no room.
    "listops_fine_tune": {
        **LISTOPS,
        "optimizer.learning_rate": 0.0007,
        "search.steps": 0,
        "train.init_from": "runs/listops",
        "train.steps": 4000,
        "train.lengths": (16, 60, 96, 128),
    },
    "smoke": {
        "model.features": 8,
        "model.hidden": 8,
        "optimizer.name": "adamw",
        "search.steps": 3,
        "search.length": 8,
        "train.steps": 6,
        "train.batch_size": 4,
        "train.lengths": (8,),
        "validation.times": 0,
        "test.lengths": (12,),
        "test.examples": 6,
    },
}


def get_config(preset: str | None = None) -> ConfigDict:
    return compose(KEYS, {}, MODEL, preset)
