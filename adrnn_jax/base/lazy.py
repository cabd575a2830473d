"""A sequence that takes no memory, for data sets of any size."""

from collections.abc import Callable, Sequence
from typing import Any


class Lazy(Sequence):
    """Item i is `make(i)`, made each time that it is asked for."""

    def __init__(self, size: int, make: Callable[[int], Any]) -> None:
        self.size, self.make = size, make

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> Any:
        return self.make(range(self.size)[index])
