"""Tables of 0 and 1, as text or as an array. Whichever value the start has is open."""

import functools
import math
import re

import numpy as np

from adrnn_jax.mazes.formats.drawing import Drawing, check_size

SEPARATORS = re.compile(r"""[\s,;|"'\[\]]+""")
ROOM_FOR_CAPTIONS = 100  # as so many further rows and columns


def from_array(values: np.ndarray) -> Drawing:
    if (
        values.dtype.kind not in "biuf"
        or not values.size
        or not np.isfinite(values).all()
        or len(np.unique(values[values != 0])) > 1
    ):
        raise ValueError("is not a table of 0 and 1; give one value for walls and one for the rest")
    return Drawing(np.asarray(values) == 0, own_coordinates=True, table=values)


@functools.lru_cache(64)
def _bit(word: str) -> bool | None:
    try:
        return {0: False, 1: True}.get(float({"FALSE": "0", "TRUE": "1"}.get(word, word)))  # type: ignore[call-overload]
    except ValueError:
        return None


def read(lines: list[str]) -> Drawing | None:
    rows, count = [], 0
    for n, line in enumerate(lines, 1):
        if words := list(filter(None, SEPARATORS.split(line))):
            rows.append((n, words))
            count += len(words) if len(words) > 1 else len(words[0])
            check_size((math.isqrt(count) - ROOM_FOR_CAPTIONS,))
    # pandas writes the numbers of the columns above, and perhaps each row's number before it.
    counted = [words[0] for _, words in rows[1:]] == list(map(str, range(len(rows) - 1)))
    if len(rows) > 2 and counted and len(rows[0][1]) == len(rows[1][1]) - 1:
        rows = [(n, words[1:]) for n, words in rows[1:]]
    bits = {n: [_bit(x) for x in (words if len(words) != 1 else words[0])] for n, words in rows}
    whole = [n for n, row in bits.items() if None not in row]
    if not whole or 3 * len(whole) < len(rows) or max(len(bits[n]) for n in whole) < 2:
        return None
    width = len(bits[whole[-1]])
    check_size((len(whole), width))
    numbers = list(map(str, range(width)))
    for (n, words), row in zip(rows, bits.values(), strict=True):
        # Above and below the table, only a line that is mostly not 0 and 1 is a caption.
        heading = n < whole[0] and words == numbers
        inside = whole[0] <= n <= whole[-1] or (2 * row.count(None) < len(row) >= width)
        if inside and not heading and (None in row or len(row) != width):
            raise ValueError(f"line {n} is not {width} values of 0 or 1, as the table's last is")
    return from_array(np.array([bits[n] for n in whole]))
