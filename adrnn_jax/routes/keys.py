"""The route task's config keys."""

from adrnn_jax.base.keys import NON_NEGATIVE, POSITIVE, Bounds, Key, Keys
from adrnn_jax.routes.grids import STYLES, TESTED
from adrnn_jax.supervised.keys import with_side_loss

# fmt: off
SIDE_LOSS: Keys = {
    "front_weight": Key(float, 1.0, NON_NEGATIVE,
        "The weight of a side loss, by which the halting head's first two channels learn to mark "
        "the wave's front and its arrival at the start."),
}
KEYS: Keys = with_side_loss(SIDE_LOSS) | {
    "halting.steps_per_block": Key(float, 1.0, POSITIVE,
        "The cap in testing is this many steps for each block of the grid, and 8 more."),
    "objective.worst_weight": Key(float, 0.1, NON_NEGATIVE,
        "The weight of a grid's worst block, beside the mean of its blocks."),
    "train.styles": Key(list[str], ("mixed",), STYLES,
        "The kinds of grid to train on, taken in turn."),
    "train.curriculum.N.size": Key(int, 9, Bounds(at_least=5),
        "The side of the stage's grids, which is odd."),
    "test.sizes": Key(list[int], (31, 59), Bounds(at_least=5),
        "The side of each test set's grids, which is odd."),
    "test.styles": Key(list[str], TESTED, STYLES,
        "Each size is tested in each of these styles."),
}
# fmt: on
