"""The route task's config keys: (type, default, limits, meaning)."""

from adrnn_jax.presets import Keys
from adrnn_jax.routes.grids import STYLES, TESTED

# fmt: off
KEYS: Keys = {
    "halting.steps_per_block": (float, 1.0, "above 0",
        "The cap in testing is this many steps for each block of the grid, and 8 more."),
    "objective.front_weight": (float, 1.0, "at least 0",
        "The weight of a side loss, by which the halting head's first two channels learn to mark "
        "the wave's front and its arrival at the start."),
    "objective.worst_weight": (float, 0.1, "at least 0",
        "The weight of a grid's worst block, beside the mean of its blocks."),
    "train.styles": (list[str], ("mixed",), STYLES,
        "The kinds of grid to train on, taken in turn."),
    "train.curriculum.N.size": (int, 9, "at least 5",
        "The side of the stage's grids, which is odd."),
    "test.sizes": (list[int], (31, 59), "at least 5",
        "The side of each test set's grids, which is odd."),
    "test.styles": (list[str], TESTED, STYLES,
        "Each size is tested in each of these styles."),
}
# fmt: on
