"""The config keys of the task on text."""

from adrnn_jax.base.keys import COUNT, NON_NEGATIVE, Bounds, Key, Keys
from adrnn_jax.presets import with_defaults
from adrnn_jax.supervised import keys
from adrnn_jax.text.chains import MOST_HOPS, NAMES

_DEFAULTS = {"cell.name": "lookup", "cell.features": 64, "objective.name": "final"}
_CURRICULUM = {key: row for key, row in keys.KEYS.items() if key.startswith("train.curriculum")}

# fmt: off
KEYS: Keys = keys.SHARED | with_defaults(keys.SHARED, _DEFAULTS) | _CURRICULUM | {
    "embedding.window": Key(int, 3, COUNT,
        "How many bytes the stem mixes at each place: its own, and those just before it."),
    "halting.max_steps": Key(int, 32, COUNT,
        "The cap in testing and in generation."),
    "train.curriculum.N.hops": Key(int, 4, NON_NEGATIVE,
        "The most hops in a chain."),
    "train.curriculum.N.variables": Key(int, 12, Bounds(at_least=2, under=len(NAMES) + 1),
        "How many variables an example sets. It asks for half of them."),
    "train.length": Key(int, 96, COUNT,
        "With `train.data`: the bytes in an example."),
    "solve.tokens": Key(int, 12, COUNT,
        "How many bytes `solve` adds to a prompt, unless `--tokens` says."),
    "test.hops": Key(list[int], (1, 2, 3, 4, 8), Bounds(at_least=0, under=MOST_HOPS + 1),
        "The hops of the chains in each test set."),
}
# fmt: on
