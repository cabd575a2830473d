"""The config keys of the masks task: (type, default, limits, meaning)."""

from adrnn_jax.images.keys import KEYS as IMAGES
from adrnn_jax.presets import Keys

# fmt: off
KEYS: Keys = {key: IMAGES[key] for key in ("images.levels", "halting.max_steps")} | {
    "masks.classes": (list[str], None, None,
        "The masks' values or colours, in the order of the logits. They are read from the data."),
    "masks.rarest": (str, None, None,
        "The class that `dice` scores. With None, the one with the fewest pixels in training."),
    "halting.by_position": (bool, True, None,
        "Whether each position halts by itself."),
    "objective.rarest_weight": (float, 1.0, "above 0",
        "The weight in the loss of a pixel of that class, against any other."),
    "train.crop": (int, 96, "at least 1",
        "The side of the squares that are cut from the pictures to train on."),
    "train.flips": (bool, True, None,
        "Whether each is flipped and turned at random, which suits pictures with no up or down."),
    "train.held_out": (float, 0.1, "above 0, under 1",
        "The share of the pictures that is kept for validation, if `train.data` has no `val`."),
}
# fmt: on
