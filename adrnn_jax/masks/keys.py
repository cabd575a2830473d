"""The config keys of the masks task."""

from adrnn_jax.base.keys import COUNT, POSITIVE, Bounds, Key, Keys
from adrnn_jax.images.keys import KEYS as IMAGES

# fmt: off
_SHARED = "images.levels", "halting.max_steps", "train.held_out"
KEYS: Keys = {key: IMAGES[key] for key in _SHARED} | {
    "masks.images": Key(str, None, None,
        "The folder of the pictures, inside `train.data` or inside each of its splits. With None, "
        "it is found by its name."),
    "masks.masks": Key(str, None, None,
        "The same for the masks."),
    "masks.kind": Key(str, None, ("semantic", "binary", "instance"),
        "With `semantic`, every value in the masks is a class. With `binary`, each is taken for "
        "the nearer of two. With `instance`, they number objects, and all but 0 are one class. "
        "With None, the masks are examined."),
    "masks.void": Key(str, "auto", None,
        "The value or the colour, as `#e0e0c0`, of pixels that are not graded, or `none`. With "
        "`auto`, it is 255 if the classes are small indices."),
    "masks.exif": Key(str, None, ("apply", "ignore"),
        "Whether the masks were drawn on pictures that were turned as their EXIF tags say. With "
        "None, their sizes must tell."),
    "masks.channels": Key(int, None, Bounds(at_least=3),
        "With 3, a fourth band is transparency. With more, every band is a measurement. With None, "
        "the pictures are examined."),
    "masks.rarest": Key(str, None, None,
        "The class that `dice` scores. With None, the one with the fewest pixels in training, "
        "unless it is a few specks."),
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
