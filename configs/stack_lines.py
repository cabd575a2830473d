"""A network that reads lines of tokens, and learns to use its stack from their answers alone.

python experiments/run.py --config=configs/stack_lines.py:brackets
python experiments/run.py --config=configs/stack_lines.py --config.train.data=lines.tsv

The presets differ only in their data, except that `listops`, which made `stack-listops`, trains for
longer and with less noise.
"""

from ml_collections import ConfigDict

from adrnn_jax.presets import Presets, compose
from clrs_stack.lines.keys import KEYS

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
    "listops": {
        "lines.problem": "listops",
        "lines.ignored": ("(", ")"),  # in the original files they give the parse away
        "model.noise": 0.1,
        "train.steps": 20000,
        "train.lengths": (8, 16, 32, 100),
        "test.lengths": (100, 1000),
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
