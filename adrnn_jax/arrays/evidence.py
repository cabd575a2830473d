"""What validation has shown of a model, and to which inputs that reaches.

Errors happen at positions, so evidence is counted in positions as well as in examples.
"""

import bisect
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

FEWEST = 50  # examples, for any answer to be sure
PLENTY = 200  # examples of an input's own size, which make a second run needless
LARGER = 1.5  # than the trained size: what examples must be, to say anything of other sizes
TIMES = 10  # as many positions as an input has must have been validated


def validated_size(trained: int) -> int:
    """Twice as large, and odd if that is: a maze, for one, has an odd side."""
    return 2 * trained + trained % 2


def examples_needed(positions: int, each: int) -> int:
    """How many validation examples of `each` positions reach an input of so many `positions`."""
    return max(FEWEST, math.ceil(TIMES * positions / each))


class Evidence(NamedTuple):
    """The size of an example is its longest side.

    Attributes:
        trained: the largest size in training.
        sizes: for each shape that was validated, its size, its examples and their positions.
        wrong: how many of those examples were wrong, as a target under 1 allows.
        floors: for each symbol, the lead under which a position counts as not graded.
        mirrors: the axes along which a mirrored input gave the mirrored answer.
        spread: the relative noise on the cell's weights in a second run.
    """

    trained: int = 0
    sizes: Sequence[Sequence[int]] = ()
    wrong: int = 0
    floors: Sequence[float] = (0.0,)
    mirrors: Sequence[int] = ()
    spread: float = 0.0

    def _from(self, size: float) -> tuple[float, float]:
        """The examples of at least this size, and their positions, for each error among them."""
        rows = [row for row in self.sizes if row[0] >= size]
        examples, positions = (sum(row[i] for row in rows) / (1 + self.wrong) for i in (1, 2))
        return examples, positions

    def size_of(self, examples: int) -> int:
        """The largest size that so many validation examples have, or exceed."""
        return max((size for size, *_ in self.sizes if self._from(size)[0] >= examples), default=0)

    def most_positions(self, size: float) -> int:
        examples, positions = self._from(size)
        return int(positions / TIMES) if examples >= FEWEST else 0

    def reaches(self, size: Any, positions: Any) -> Any:
        """Whether it bears on such an input. In an export, the arguments are arrays."""
        within = size <= max(self.trained, self.size_of(FEWEST))
        near, far = (float(self.most_positions(x)) for x in (0, LARGER * self.trained))
        return (within & (positions <= near)) | (positions <= far)

    def largest(self, axes: int) -> int:
        """The largest row or square that it reaches, or 0."""
        sides = range(1, self.most_positions(0) + 1)
        return bisect.bisect(sides, False, key=lambda side: not self.reaches(side, side**axes))

    def wanted(self, sides: Sequence[int]) -> str:
        """A validation set that would reach an input of these sides."""
        size = self.trained if max(sides) <= self.trained else validated_size(self.trained)
        count = (1 + self.wrong) * examples_needed(math.prod(sides), size ** len(sides))
        return f"{count:,} examples of size {size}"
