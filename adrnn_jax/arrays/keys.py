"""The config keys of the arrays task."""

from adrnn_jax.arrays.links.problems import NAMED
from adrnn_jax.base.keys import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    SEED,
    SHARE,
    Bounds,
    Key,
    Keys,
)
from adrnn_jax.supervised.heads import LOSSES
from adrnn_jax.supervised.keys import LABEL_HEAD

# fmt: off
KEYS: Keys = LABEL_HEAD | {
    "readout.loss": Key(str, "cross_entropy", LOSSES,
        "What grades a class. `squared_hinge` asks for a margin of 1, and for no more."),
    "readout.sure_margin": Key(float, 1.0, NON_NEGATIVE,
        "An answer is sure only if its class's logit leads by this much at every graded position."),
    "readout.tolerance": Key(float, 1e-3, POSITIVE,
        "A number is right within this share of the truth or, near 0, of the smaller of 1 and a "
        "typical answer."),
    "readout.initial_scale": Key(float, 1.0, NON_NEGATIVE,
        "A factor on the first weights of the layer that gives the logits."),
    "stem.layers": Key(list[list[int]], None, COUNT,
        "The layers that come before the cell, if any, each as (1, kernel size, features)."),
    "stem.bins": Key(int, 0, NON_NEGATIVE,
        "Into how many ramps each float of a row, a grid or a volume is also cut."),
    "stem.derived": Key(bool, False, None,
        "For graphs and numbers: whether a link also has the logarithms and the ratios of its "
        "edge's amounts, and the differences between its ends' amounts."),
    "restarts.for_graphs": Key(list[str], None, None,
        "For classes on graphs: what each attempt changes, the first too, in place of "
        "`restarts.settings`."),
    "restarts.for_numbers": Key(list[str], None, None,
        "The same for numbers and for pointers."),
    "restarts.for_moving": Key(list[str], None, None,
        "Further attempts, which come first if the data bears out that its symbols only move. "
        "`cell.features` is then one more than the symbols."),
    "restarts.for_cancelling": Key(list[str], None, None,
        "The same for rows of symbols with one label. These come second."),
    "restarts.for_isotropic": Key(list[str], None, None,
        "Further attempts, which come last if the data bears out all reflections."),
    "adapt.directed": Key(str, "", None,
        "What every other attempt changes, unless the data bears out all reflections."),
    "adapt.rows": Key(str, "", None,
        "What it changes for rows."),
    "adapt.one_label": Key(str, "", None,
        "What it changes if an example has one label."),
    "train.symmetries": Key(bool, False, None,
        "Whether training examples are drawn under the symmetries that the data bears out."),
    "halting.by_position": Key(bool, False, None,
        "Whether each position halts by itself."),
    "halting.steps_per_side": Key(float, 4.0, POSITIVE,
        "The cap in testing, over a row's length, or over a grid's height plus its width."),
    "halting.steps_per_position": Key(float, 0.0, NON_NEGATIVE,
        "What each position adds to that cap, since a path may wind through them all."),
    "train.problem": Key(str, "", ("", *NAMED),
        "A named problem to train on, in place of `train.data`."),
    "train.answers": Key(str, "", ("", "classes", "numbers", "pointers"),
        "What `y` holds. By default, floats are numbers unless all are 0, 1 or −1, and anything "
        "else is classes."),
    "train.axes": Key(int, 0, Bounds(at_least=0, at_most=3),
        "The axes of positions in `x`: 1 for rows, 2 for grids, 3 for volumes, or 0 to go by its "
        "shape. One further axis is of channels, and comes last."),
    "train.held_out": Key(float, 0.1, SHARE,
        "The share of `x` that is held out for validation, if there is no `x_val`."),
    "train.seed": Key(int, 0, SEED,
        "For a named problem, or a function given to `fit`: seeds its training and validation."),
    "train.sizes": Key(list[int], (16,), COUNT,
        "The sizes at which those make training examples. They validate at twice the largest, "
        "plus one if that is odd."),
    "train.examples": Key(int, 10_000, COUNT,
        "How many examples to make at those sizes, in all."),
    "validation.reach": Key(int, 0, NON_NEGATIVE,
        "Unless it is 0, they make enough validation examples for answers to be sure at "
        "`test.sizes`, and with up to this many times the positions of the trained size."),
    "test.sizes": Key(list[int], (64,), COUNT,
        "The sizes at which to test it."),
}
# fmt: on
