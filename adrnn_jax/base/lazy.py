"""Sequences that take no memory, for data sets of any size."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int


class Lazy(Sequence):
    """Item i is `make(i)`, made each time that it is asked for."""

    def __init__(self, size: int, make: Callable[[int], Any]) -> None:
        self.size, self.make = size, make

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> Any:
        return self.make(range(self.size)[index])


def mapped(function: Callable[[Any], Any], items: Sequence) -> Lazy:
    return Lazy(len(items), lambda i: function(items[i]))


def taken(items: Sequence, indices: Sequence[int] | Int[np.ndarray, " count"]) -> Lazy:
    return Lazy(len(indices), lambda i: items[int(indices[i])])


def joined(parts: Sequence[Sequence]) -> Lazy:
    """One part after another."""
    starts = np.cumsum([0, *map(len, parts)])

    def item(index: int) -> Any:
        part = int(np.searchsorted(starts, index, "right")) - 1
        return parts[part][index - int(starts[part])]

    return Lazy(int(starts[-1]), item)


def sample(items: Sequence, most: int, seed: int = 0) -> Lazy:
    """At most so many, drawn at random and in random order, so that any first few are a sample."""
    return taken(items, np.random.default_rng(seed).permutation(len(items))[:most])
