"""The config keys of the masks task."""

from adrnn_jax.base.keys import COUNT, POSITIVE, Key, Keys
from adrnn_jax.images.keys import KEYS as IMAGES

# fmt: off
_SHARED = "images.levels", "halting.max_steps", "train.held_out"
KEYS: Keys = {key: IMAGES[key] for key in _SHARED} | {
    "masks.rarest": Key(str, None, None,
        "The class that `dice` scores. With None, the one with the fewest pixels in training."),
    "halting.by_position": Key(bool, True, None,
        "Whether each position halts by itself."),
    "objective.rarest_weight": Key(float, 1.0, POSITIVE,
        "The weight in the loss of a pixel of that class, against any other."),
    "train.crop": Key(int, 96, COUNT,
        "The side of the squares that are cut from the pictures to train on. It shrinks to "
        "fit the smallest picture."),
    "train.flips": Key(bool, True, None,
        "Whether each is flipped and turned at random, which suits pictures with no up or down."),
}
# fmt: on
