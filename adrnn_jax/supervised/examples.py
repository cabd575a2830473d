"""An input with its answer, and the streams of random numbers from which examples are drawn."""

from typing import Any, NamedTuple

import numpy as np

TRAIN, TEST, BATCH, VALIDATION = range(4)  # independent; BATCH is for what a whole batch shares
UNGRADED = -1  # in place of a class


class Example(NamedTuple):
    """An input and its answer.

    Attributes:
        x: the input, as the stem takes it.
        y: its label, or one for each position.
        difficulty: what the report plots the steps against, such as the length of a route.
        aids: further arrays for the batch: labels for a side loss, or the `mask` of a padded `x`.
        name: of a user's file.
    """

    x: Any
    y: Any
    difficulty: int
    aids: dict[str, np.ndarray] | None = None
    name: str = ""
