"""The config keys of the task of a user's own images: (type, default, limits, meaning)."""

from adrnn_jax.presets import Keys
from adrnn_jax.supervised.keys import LABEL_HEAD

# fmt: off
KEYS: Keys = LABEL_HEAD | {
    "images.classes": (list[str], None, None,
        "The classes' names, in the order of the logits. With None, those in `train.data`."),
    "images.shape": (list[int], None, "at least 1, at most 2048",
        "The height and width to which every picture is resized. With None, those of the first "
        "training picture, shrunk to at most 128."),
    "images.levels": (list[float], None, None,
        "The values that stand for black and white in pictures that are not 8-bit. With None, they "
        "are read from the data."),
    "halting.max_steps": (int, 30, "at least 1",
        "The cap in testing."),
    "train.held_out": (float, 0.1, "above 0, under 1",
        "The share of each class that is kept for testing, if `train.data` has no test split."),
}
# fmt: on
