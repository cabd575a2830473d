"""The config keys of the tasks on bits."""

from adrnn_jax.base.keys import COUNT, Key, Keys
from adrnn_jax.presets import with_defaults
from adrnn_jax.supervised.keys import SHARED

_DEFAULTS = {"cell.features": 128, "objective.name": "final", "test.examples": 1000}

# fmt: off
KEYS: Keys = SHARED | {
    **with_defaults(SHARED, _DEFAULTS),
    "halting.max_steps": Key(int, 20, COUNT,
        "The cap in testing."),
    "train.max_steps": Key(int, 10, COUNT,
        "The cap in training."),
    "train.bits": Key(int, 16, COUNT,
        "The most bits in a training example."),
}
PARITY: Keys = with_defaults(SHARED, {"cell.name": "tanh"}) | {
    "entries": Key(int, 16, COUNT,
        "The length of a vector. Its bits stand at random places, and the rest is zero."),
    "test.bits": Key(list[list[int]], ((1, 16),), COUNT,
        "The fewest and the most bits in each test set."),
}
PREFIX_SUMS: Keys = with_defaults(SHARED, {"cell.name": "gated"}) | {
    "test.bits": Key(list[int], (32, 512), COUNT,
        "The length of the strings in each test set."),
}
# fmt: on
