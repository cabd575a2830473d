"""A labelled picture, and the streams of random numbers from which pictures are drawn."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt8

TRAIN, TEST, BATCH = range(3)  # independent streams; the last is for what a whole batch shares


class Example(NamedTuple):
    image: UInt8[np.ndarray, "rows columns colours"]
    label: Any
    difficulty: int  # the length of the path or the route
    aids: dict[str, np.ndarray] | None = None  # labels for a side loss
    name: str = ""  # of a user's picture
