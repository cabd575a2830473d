"""Rule a picture of walls and corridors into blocks: block i lies between lines i and i + 1."""

import itertools

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from adrnn_jax.mazes.formats.drawing import Lines, Mask, check_size, has_outer_wall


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


def _exact_lines(is_open: Mask) -> Lines:
    return np.array([0, *1 + np.flatnonzero((is_open[1:] != is_open[:-1]).any(1)), len(is_open)])


def _walls_are_thin(is_open: Mask, lines: list[Lines]) -> bool:
    """Whether bands of wall and of corridor alternate, each of one width, with no solid cell."""
    corridors = np.concatenate([np.diff(axis)[1::2] for axis in lines])
    walls = np.concatenate([np.diff(axis)[2:-1:2] for axis in lines])
    even = _as_narrow(corridors, corridors.min()).all() and not any(len(axis) % 2 for axis in lines)
    wider = not _as_narrow(corridors, walls.max(initial=0)).any()
    return bool(even and wider and (shares(is_open, *lines)[1::2, 1::2] > 0.5).all())


def _with_rooms(is_open: Mask, seen: list[Lines], marker: float | None) -> list[Lines]:
    """Where corridors may be wide, so that a band must be as many blocks as it is long."""
    widths = np.concatenate([np.diff(lines)[1:-1] for lines in seen])
    block = _narrowest(*seen) if (widths % widths.min()).any() else float(widths.min())
    if len(widths) == 2:  # an empty field shows a block only in its outer wall
        block = float(seen[0][1])
    thin = [_thin_walls(lines, block) for lines in seen]
    if (marker is None or marker > 1.25 * block + 1) and _walls_are_thin(is_open, thin):
        return thin
    if marker and marker > 2 * block + 1:
        raise ValueError("has no grid; its walls must be straight, level and upright")
    # An outer wall is one block, however thick. Without one, the outermost bands are split too.
    walled = has_outer_wall(shares(is_open, *seen) > 0.5)
    return [_even_blocks(lines if walled else np.pad(lines, 1, "edge"), block) for lines in seen]


def _fit(ruled: list[Lines], marker: float | None) -> bool:
    """Whether there is a maze at all: a lone cell is rather a room of a marker's blocks."""
    return marker is None or max(map(len, ruled)) > 4


def find_lines(is_open: Mask, crisp: bool, marker: float | None) -> list[Lines]:
    """The lines between rows, and between columns, given the width of a marker if there is one.

    Two like rows of blocks show no line between them. So each way of drawing a maze is tried for
    the lines that it would add, until one leaves every corridor a single block wide.
    """
    thinnest = _thinnest(is_open)
    seen = [_lines(is_open, thinnest), _lines(is_open.T, thinnest)]
    check_size(tuple(len(lines) - 1 for lines in seen))
    if min(map(len, seen)) >= 4:
        narrowest = _narrowest(*seen)
        for ruled in (
            [_even_blocks(lines, narrowest) for lines in seen],
            [_even_blocks(lines, _narrowest(lines)) for lines in seen],  # stretched
            [_thin_walls(lines, narrowest) for lines in seen],
        ):
            grid = (openness := shares(is_open, *ruled)) > 0.5
            rooms = (grid[1:, 1:] & grid[:-1, 1:] & grid[1:, :-1] & grid[:-1, :-1]).any()
            if (
                not rooms
                and not (crisp and (abs(openness - grid) > 0.4).any())
                and _fit(ruled, marker)
            ):
                return ruled
    if crisp:
        seen = [_exact_lines(is_open), _exact_lines(is_open.T)]
    if min(map(len, seen)) < 4:
        raise ValueError("has no grid; draw dark walls and light corridors")
    return _with_rooms(is_open, seen, marker)
