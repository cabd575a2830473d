"""The config keys of the task on text: (type, default, limits, meaning)."""

from adrnn_jax.presets import Keys, with_defaults
from adrnn_jax.supervised import keys
from adrnn_jax.text.chains import MOST_HOPS, NAMES

_DEFAULTS = {"cell.name": "lookup", "cell.features": 64, "objective.name": "final"}
_CURRICULUM = {key: row for key, row in keys.KEYS.items() if key.startswith("train.curriculum")}

# fmt: off
KEYS: Keys = keys.SHARED | with_defaults(keys.SHARED, _DEFAULTS) | _CURRICULUM | {
    "embedding.window": (int, 3, "at least 1",
        "How many bytes the stem mixes at each place: its own, and those just before it."),
    "halting.max_steps": (int, 32, "at least 1",
        "The cap in testing and in generation."),
    "train.curriculum.N.hops": (int, 4, "at least 0",
        "The most hops in a chain."),
    "train.curriculum.N.variables": (int, 12, f"at least 2, under {len(NAMES) + 1}",
        "How many variables an example sets. It asks for half of them."),
    "train.length": (int, 96, "at least 1",
        "With `train.data`: the bytes in an example."),
    "solve.tokens": (int, 12, "at least 1",
        "How many bytes `solve` adds to a prompt, unless `--tokens` says."),
    "test.hops": (list[int], (1, 2, 3, 4, 8), f"at least 0, under {MOST_HOPS + 1}",
        "The hops of the chains in each test set."),
}
OPTIONS = keys.OPTIONS | {
    ("cell.name", "lookup"): {
        "cell.heads": (int, 1, "at least 1",
            "Heads of the attention. It divides `cell.features`."),
    },
}
# fmt: on
