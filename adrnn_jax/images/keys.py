"""The config keys of the task of a user's own images."""

from adrnn_jax.base.keys import COUNT, SHARE, Bounds, Key, Keys
from adrnn_jax.supervised.keys import LABEL_HEAD

# fmt: off
KEYS: Keys = LABEL_HEAD | {
    "images.classes": Key(list[str], None, None,
        "The classes' names, in the order of the logits. With None, those in `train.data`."),
    "images.shape": Key(list[int], None, Bounds(at_least=1, at_most=2048),
        "The height and width to which every picture is resized. With None, the commonest in "
        "a sample of the training pictures, shrunk to at most 128."),
    "images.levels": Key(list[float], None, None,
        "The values that stand for black and white in pictures that are not 8-bit. With None, they "
        "are read from the data."),
    "halting.max_steps": Key(int, 30, COUNT,
        "The cap in testing."),
    "train.held_out": Key(float, 0.1, SHARE,
        "The share of the pictures that is held out, if `train.data` has no splits."),
}
# fmt: on
