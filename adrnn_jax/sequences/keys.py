"""The config keys of the tasks on bits: (type, default, limits, meaning)."""

from adrnn_jax.presets import Keys, with_defaults
from adrnn_jax.supervised.keys import SHARED

_DEFAULTS = {"cell.features": 128, "objective.name": "final", "test.examples": 1000}

# fmt: off
KEYS: Keys = {key: row for key, row in SHARED.items() if key != "cell.name"} | {
    **with_defaults(SHARED, _DEFAULTS),
    "halting.max_steps": (int, 20, "at least 1",
        "The cap in testing."),
    "train.max_steps": (int, 10, "at least 1",
        "The cap in training."),
    "train.bits": (int, 16, "at least 1",
        "The most bits in a training example."),
}
PARITY: Keys = with_defaults(SHARED, {"cell.name": "tanh"}) | {
    "entries": (int, 16, "at least 1",
        "The length of a vector. Its bits stand at random places, and the rest is zero."),
    "test.bits": (list[list[int]], ((1, 16),), "at least 1",
        "The fewest and the most bits in each test set."),
}
PREFIX_SUMS: Keys = with_defaults(SHARED, {"cell.name": "gated"}) | {
    "cell.kernel_size": (int, 3, "at least 1",
        "How many positions a step reads around each, which is odd."),
    "test.bits": (list[int], (32, 512), "at least 1",
        "The length of the strings in each test set."),
}
# fmt: on
