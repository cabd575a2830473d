"""Mazes drawn with posts and walls, as for Micromouse: `o---o` or `+--+`, and `|`."""

import itertools
import re
import textwrap

import numpy as np

from adrnn_jax.mazes.formats.drawing import Drawing, check_size, where

POST_ROW = re.compile(r"\s*[O+.][-O+. SAEGBF]*[O+.]")
STARTS, GOALS = "SA", "EGBF"


def _spans(posts: list[int]) -> list[slice]:
    """A block for each post, and one for what lies between two."""
    pairs = ((slice(a, a + 1), slice(a + 1, b)) for a, b in itertools.pairwise(posts))
    return [*itertools.chain(*pairs), slice(posts[-1], posts[-1] + 1)]


def read(lines: list[str]) -> Drawing | None:
    ruled = [i for i, line in enumerate(lines) if "-" in line and POST_ROW.fullmatch(line)]
    if len(ruled) < 2 or not any("|" in line for line in lines[ruled[0] : ruled[-1]]):
        return None
    lines = textwrap.dedent("\n".join(lines[ruled[0] : ruled[-1] + 1])).splitlines()
    if odd := set("".join(lines)) - set(f"O+.-| {STARTS}{GOALS}"):
        raise ValueError(f"has {min(odd)!r} among its posts and walls; mark only S and G")
    rows = [i for i, line in enumerate(lines) if POST_ROW.fullmatch(line)]
    columns = sorted({post.start() for i in rows for post in re.finditer("[O+.]", lines[i])})
    check_size((2 * len(rows) - 1, 2 * len(columns) - 1))
    if any(bar.start() not in columns for line in lines for bar in re.finditer(r"\|", line)):
        raise ValueError("has a | that is not in line with its posts; use a fixed-width layout")
    across = _spans(columns)
    blocks = [["".join(line[x] for line in lines[y]) for x in across] for y in _spans(rows)]

    def holding(marks: str) -> np.ndarray:
        return np.array([[not set(marks).isdisjoint(block) for block in row] for row in blocks])

    grid = ~holding("-|")
    grid[::2, ::2] &= ~holding("O+.")[::2, ::2]
    return Drawing(grid, where(holding(STARTS)), where(holding(GOALS)), ("S (start)", "G (goal)"))
