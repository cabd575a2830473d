"""The config keys of the task on lines: (type, default, limits, meaning)."""

from clrs_stack.keys import Keys
from clrs_stack.lines.network import READERS
from clrs_stack.lines.problems import PROBLEMS

# fmt: off
KEYS: Keys = {
    "lines.problem": (str, "arithmetic", PROBLEMS,
        "The generator of lines, where there is no `train.data`."),
    "lines.ignored": (list[str], None, None,
        "Tokens that are dropped from every file, and so never reach the network."),
    "lines.tokens": (list[str], None, None,
        "The kinds of token. A run takes them from `train.data`, as it does the next two keys."),
    "lines.answers": (list[str], None, None,
        "The words that an answer may hold."),
    "lines.several": (bool, False, None,
        "Whether an answer may have several words."),

    "model.name": (str, "stack", READERS,
        "The network with a stack, or an LSTM with as many parameters."),
    "model.features": (int, 64, "at least 1",
        "The width of the state, and of a frame."),
    "model.hidden": (int, 256, "at least 1",
        "The width of the hidden layers."),
    "model.noise": (float, 0.5, "at least 0",
        "The standard deviation of the noise on the state in training."),

    "search.steps": (int, 1500, "at least 0",
        "The first so many updates learn the operations, on a soft stack. Then they are fixed."),
    "search.length": (int, 16, "at least 1",
        "The most tokens in a line during the search. Of `train.data`, it takes at least the "
        "shortest eighth."),
    "search.depth": (int, 8, "at least 1",
        "Frames in the soft stack."),
    "search.balance": (float, 0.3, "at least 0",
        "The weight of the loss on pushes that no pop matches, and the reverse."),
    "search.idleness": (float, 0.1, "at least 0",
        "The first weight of the loss on tokens that neither push nor pop. It falls to zero "
        "half-way through the search."),

    "train.lengths": (list[int], (8, 16, 24, 40), "at least 1",
        "Each generated batch takes one of these at random, and has lines up to that length and "
        "over the next shorter."),
    "train.longest": (int, 256, "at least 1",
        "Lines of `train.data` with more tokens are tested on, and not trained on."),
    "test.lengths": (list[int], (40, 500), "at least 1",
        "The tokens in the generated lines of each test set."),
    "test.examples": (int, 1000, "at least 1",
        "The most lines in a test set."),
}
# fmt: on
