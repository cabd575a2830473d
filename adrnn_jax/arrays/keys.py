"""The config keys of the arrays task: (type, default, limits, meaning)."""

from adrnn_jax.arrays.problems import PROBLEMS
from adrnn_jax.presets import Keys
from adrnn_jax.supervised.heads import LOSSES
from adrnn_jax.supervised.keys import LABEL_HEAD

# fmt: off
KEYS: Keys = LABEL_HEAD | {
    "arrays.axes": (int, None, (1, 2),
        "1 for rows and 2 for grids. Like the other `arrays` keys, it is read from `train.data`."),
    "arrays.symbols": (list[int], None, None,
        "The whole numbers in `x`. With floats, it stays None."),
    "arrays.mean": (list[float], None, None,
        "With floats: each channel's mean, which the stem takes away."),
    "arrays.deviation": (list[float], None, "above 0",
        "What the stem divides by: a channel's deviation, or the root of a symbol's share."),
    "arrays.classes": (list[int], None, "at least 0",
        "The values in `y`, in the order of the logits."),
    "arrays.one_label": (bool, None, None,
        "Whether `y` has one class for each example, and not one for each position."),
    "arrays.padded": (list[int], None, "at least 1",
        "If the training examples differ in size: the size to which all are padded."),
    "arrays.sizes": (list[int], None, "at least 1",
        "The longest side in training, and that in validation."),

    "readout.loss": (str, "cross_entropy", LOSSES,
        "What grades a class. `squared_hinge` asks for a margin of 1, and for no more."),
    "readout.sure_margin": (float, 1.0, "at least 0",
        "An answer is sure only if, at every position, its class's logit leads by this much."),
    "halting.by_position": (bool, False, None,
        "Whether each position halts by itself."),
    "halting.steps_per_side": (float, 4.0, "above 0",
        "The cap in testing, over a row's length, or over a grid's height plus its width."),
    "halting.steps_per_position": (float, 0.0, "at least 0",
        "What each position adds to that cap, since a path may wind through them all."),
    "train.problem": (str, "", ("", *PROBLEMS),
        "A named problem to train on, in place of `train.data`."),
    "train.held_out": (float, 0.1, "above 0, under 1",
        "The share of `x` that is kept for validation, if there is no `x_val`."),
    "train.sizes": (list[int], (16,), "at least 1",
        "For a named problem, or a function given to `fit`: the sizes to train on. It validates at "
        "twice the largest."),
    "train.examples": (int, 10_000, "at least 1",
        "How many examples to make at those sizes, in all."),
    "test.sizes": (list[int], (64,), "at least 1",
        "The sizes at which to test it."),
}
# fmt: on
