"""The maze task's config keys."""

from adrnn_jax.base.keys import NON_NEGATIVE, POSITIVE, Bounds, Key, Keys
from adrnn_jax.mazes.generator import STYLES

# fmt: off
KEYS: Keys = {
    "stem.pitch": Key(int, 2, (1, 2),
        "Whether the network has a position for each pixel (1) or for each block (2)."),
    "halting.steps_per_block": Key(float, 1.0, POSITIVE,
        "The cap in testing, over the picture's area in blocks."),
    "objective.margin": Key(float, 3.0, NON_NEGATIVE,
        "The margin of the hinge loss, or 0 for cross-entropy."),
    "objective.route_weight": Key(float, 20.0, NON_NEGATIVE,
        "The weight of a block on the route, against any other."),
    "train.styles": Key(list[str], ("original", "free_start", "wilson", "burrow"), STYLES,
        "The ways in which the training mazes are carved."),
    "train.curriculum.N.sizes": Key(list[int], (9,), Bounds(at_least=3),
        "The stage's sizes, which are odd. Each batch has one of them."),
    "test.sizes": Key(list[int], (9, 15, 19, 25), Bounds(at_least=3),
        "The size of each test set, which is odd."),
    "test.styles": Key(list[str], ("original",), STYLES,
        "Each size is tested in each of these styles."),
}
# fmt: on
