"""Rule a picture of walls and corridors into blocks: block i lies between lines i and i + 1."""

import itertools

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from adrnn_jax.mazes.formats.drawing import Lines, Mask, check_size


def _thinnest(is_open: Mask) -> float:
    """The width of walls or corridors, whichever is less. Ragged corners are too few to count."""
    widths = []
    for mask in (is_open, is_open.T):
        row, change = np.nonzero(mask[:, 1:] != mask[:, :-1])
        widths.append(np.diff(change)[np.diff(row) == 0])
    if not len(runs := np.concatenate(widths)):
        raise ValueError("has no grid; draw dark walls and light corridors")
    return float(np.percentile(runs, 20))


def _lines(is_open: Mask, thinnest: float) -> Lines:
    """The rows at which wall meets corridor along much of a block, and the two edges."""
    speck = 1 + int(thinnest / 6)  # a ragged edge that runs the other way leaves these
    edges = ndimage.grey_opening(is_open[1:] != is_open[:-1], (1, speck))
    changes = np.concatenate([[0], edges.sum(1)])
    reach, lines = int(thinnest / 2 + 0.49), [0, len(is_open)]
    while changes.max() > thinnest / 2:
        lines.append(line := int(changes.argmax()))
        changes[max(0, line - reach + (reach == thinnest)) : line + reach + (reach < thinnest)] = 0
    return np.sort(lines)


def _as_narrow(widths: np.ndarray, width: float) -> Bool[np.ndarray, " bands"]:
    """Which bands are no wider than `width`, allowing for a picture that was resized."""
    return widths <= 1.25 * width + 1


def _narrowest(*axes: Lines) -> float:
    """The usual width of the narrowest kind of inner band."""
    widths = np.concatenate([np.diff(lines)[1:-1] for lines in axes])
    return float(widths[_as_narrow(widths, widths.min())].mean())


def _even_blocks(lines: Lines, block: float) -> Lines:
    bands = itertools.pairwise(lines[1:-1])
    inner = (np.linspace(a, b, max(1, round((b - a) / block)) + 1) for a, b in bands)
    return np.unique(np.concatenate([lines, *inner]).round().astype(int))


def _thin_walls(lines: Lines, wall: float) -> Lines:
    """Corridor, wall, corridor, …, each kind of one width."""
    widths = np.diff(lines)[1:-1]
    wide = widths[~_as_narrow(widths, wall)]
    if not len(wide):
        return lines
    cells = int(np.round(wide / (np.quantile(wide, 0.25, method="lower") + wall)).sum())
    starts = np.linspace(lines[1], lines[-2] + wall, cells + 1)
    ruled = np.stack([starts[:-1], starts[1:] - wall], axis=1).ravel().round().astype(int)
    ruled[abs(ruled - lines[1:-1, None]).argmin(1)] = lines[1:-1]  # a line that was seen is exact
    return np.unique([*lines, *ruled])


def shares(is_open: Mask, rows: Lines, columns: Lines) -> Float[np.ndarray, "rows columns"]:
    """How much of each block is open."""
    counts = np.add.reduceat(np.add.reduceat(is_open, rows[:-1], 0, int), columns[:-1], 1)
    return counts / np.outer(np.diff(rows), np.diff(columns))


def find_lines(is_open: Mask) -> list[Lines]:
    """The lines between rows, and between columns.

    Two like rows of blocks show no line between them. So each way of drawing a maze is tried for
    the lines that it would add, until one leaves every corridor a single block wide.
    """
    thinnest = _thinnest(is_open)
    seen = [_lines(is_open, thinnest), _lines(is_open.T, thinnest)]
    check_size(tuple(len(lines) - 1 for lines in seen))
    if min(map(len, seen)) < 4:
        raise ValueError("has no grid; draw dark walls and light corridors")
    narrowest = _narrowest(*seen)
    for ruled in (
        [_even_blocks(lines, narrowest) for lines in seen],
        [_even_blocks(lines, _narrowest(lines)) for lines in seen],  # stretched
        [_thin_walls(lines, narrowest) for lines in seen],
    ):
        grid = shares(is_open, *ruled) > 0.5
        if not (grid[1:, 1:] & grid[:-1, 1:] & grid[1:, :-1] & grid[:-1, :-1]).any():
            return ruled
    return seen
