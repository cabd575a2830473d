"""The maze task's config keys: (type, default, limits, meaning)."""

from adrnn_jax.mazes.generator import STYLES
from adrnn_jax.presets import Keys

# fmt: off
KEYS: Keys = {
    "stem.pitch": (int, 2, (1, 2),
        "Whether the network has a position for each pixel (1) or for each block (2)."),
    "halting.steps_per_block": (float, 1.0, "above 0",
        "The cap in testing, over the picture's area in blocks."),
    "objective.margin": (float, 3.0, "at least 0",
        "The margin of the hinge loss, or 0 for cross-entropy."),
    "objective.route_weight": (float, 20.0, "at least 0",
        "The weight of a block on the route, against any other."),
    "train.styles": (list[str], ("original", "free_start", "wilson", "burrow"), STYLES,
        "The ways in which the training mazes are carved."),
    "train.curriculum.N.sizes": (list[int], (9,), "at least 3",
        "The stage's sizes, which are odd. Each batch has one of them."),
    "test.sizes": (list[int], (9, 15, 19, 25), "at least 3",
        "The size of each test set, which is odd."),
    "test.styles": (list[str], ("original",), STYLES,
        "Each size is tested in each of these styles."),
}
# fmt: on
