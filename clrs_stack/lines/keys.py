"""The config keys of the task on lines."""

import functools

from adrnn_jax.base.keys import COUNT, NON_NEGATIVE, Key, Keys, keys_of
from clrs_stack.lines.network import READERS
from clrs_stack.lines.problems import PROBLEMS

# fmt: off
KEYS: Keys = {
    "lines.problem": Key(str, "arithmetic", PROBLEMS,
        "The generator of lines, where there is no `train.data`."),
    "lines.ignored": Key(list[str], None, None,
        "Tokens that are dropped from every file, and so never reach the network."),

    "model.name": Key(str, "stack", READERS,
        "The network with a stack, or an LSTM with as many parameters.",
        functools.partial(keys_of, given=("vocabulary",))),

    "search.steps": Key(int, 1500, NON_NEGATIVE,
        "The first so many updates learn the operations, on a soft stack. Then they are fixed."),
    "search.length": Key(int, 16, COUNT,
        "The most tokens in a line during the search. Of `train.data`, it takes at least the "
        "shortest eighth."),
    "search.depth": Key(int, 8, COUNT,
        "Frames in the soft stack."),
    "search.balance": Key(float, 0.3, NON_NEGATIVE,
        "The weight of the loss on pushes that no pop matches, and the reverse."),
    "search.idleness": Key(float, 0.1, NON_NEGATIVE,
        "The first weight of the loss on tokens that neither push nor pop. It falls to zero "
        "half-way through the search."),

    "train.lengths": Key(list[int], (8, 16, 24, 40), COUNT,
        "Each generated batch takes one of these at random, and has lines up to that length and "
        "over the next shorter."),
    "train.longest": Key(int, 256, COUNT,
        "Lines of `train.data` with more tokens are tested on, and not trained on."),
    "test.lengths": Key(list[int], (40, 500), COUNT,
        "The tokens in the generated lines of each test set."),
    "test.examples": Key(int, 1000, COUNT,
        "Lines in each generated test set, and in the sample of a stored one."),
}
# fmt: on
