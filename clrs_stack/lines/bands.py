"""A file's lines in bands of like length, so that a batch has little padding."""

from collections.abc import Sequence
from typing import Any

from clrs_stack.lines.vocabulary import Line

BANDS = 4
LEAST_SEARCHED = 1 / 8  # of the lines


class Bands(Sequence):
    """An item has a short line for the search, and then a line of each band.

    The trainer draws items at random, and a batch takes the same entry of each.
    """

    def __init__(self, lines: Sequence[Line], short: int) -> None:
        self.lines = sorted(lines, key=lambda line: len(line.tokens))
        count, searched = len(lines), sum(len(line.tokens) <= short for line in lines)
        bands = (self.lines[count * i // BANDS : count * (i + 1) // BANDS] for i in range(BANDS))
        shortest = self.lines[: max(searched, int(LEAST_SEARCHED * count), 1)]
        self.bands = [shortest, *filter(None, bands)]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        return [band[index % len(band)] for band in self.bands]
