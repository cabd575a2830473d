"""Rule a picture of walls and corridors into blocks: block i lies between lines i and i + 1.

Two like rows of blocks show no line between them. So the lines that show are found first, and each
way of drawing a maze then proposes the lines that it would add.
"""

import itertools
from collections.abc import Iterator

import numpy as np
import scipy

from adrnn_jax.mazes.formats.drawing import Lines, Mask, check_size, has_outer_wall
from adrnn_jax.mazes.formats.redrawing import shares

MOST_STRETCH = 3  # a block's longer side, over its shorter
RAGGED = 0.25  # a border with more of it open is not a straight wall with a gap or two

Ruling = list[Lines]  # between rows, and between columns


def _thinnest(is_open: Mask) -> float:
    """The width of walls or corridors, whichever is less. Ragged corners are too few to count."""
    widths = []
    for mask in (is_open, is_open.T):
        row, change = np.nonzero(mask[:, 1:] != mask[:, :-1])
        widths.append(np.diff(change)[np.diff(row) == 0])
    runs = np.concatenate(widths)
    return float(np.percentile(runs, 20)) if len(runs) else np.inf


def _lines(is_open: Mask, thinnest: float) -> Lines:
    """The rows at which wall meets corridor along much of a block, and the two edges."""
    speck = 1 + int(thinnest / 6)  # a ragged edge that runs the other way leaves these
    edges = scipy.ndimage.grey_opening(is_open[1:] != is_open[:-1], (1, speck))
    changes = np.concatenate([[0], edges.sum(1)])
    reach, lines = int(thinnest / 2 + 0.49), [0, len(is_open)]
    if thinnest >= 4:  # so close to the border, a line is only the outer wall's ragged edge
        rim = max(1, int(thinnest / 3)) if is_open[[0, -1]].mean() > RAGGED else 1
        changes[1 : rim + 1] = changes[-rim:] = 0
    while changes.max() > thinnest / 2:
        lines.append(line := int(changes.argmax()))
        changes[max(0, line - reach + (reach == thinnest)) : line + reach + (reach < thinnest)] = 0
    return np.sort(lines)


def _exact_lines(is_open: Mask) -> Lines:
    return np.array([0, *1 + np.flatnonzero((is_open[1:] != is_open[:-1]).any(1)), len(is_open)])


def lines_seen(is_open: Mask, crisp: bool) -> list[Ruling]:
    """Two sets of the lines that show, the likelier first. A `crisp` picture has no blur."""
    if (thinnest := _thinnest(is_open)) == np.inf:
        return []
    turns = is_open, is_open.T
    plain = [_lines(x, thinnest) for x in turns]
    check_size(tuple(len(lines) - 1 for lines in plain))
    if crisp:
        found = [[_exact_lines(x) for x in turns], plain]
    else:
        slight = max(1, min(thinnest / 2, plain[0][1]))
        found = [plain, [_lines(x, slight) for x in turns]]
        if thinnest > MOST_STRETCH * plain[0][1]:  # a field so bare that `thinnest` is a room's
            found.reverse()
    return [seen for seen in found if min(map(len, seen)) >= 4]


def _as_narrow(widths: np.ndarray | float, width: float) -> np.ndarray:
    """Which bands are no wider than `width`, allowing for a picture that was resized."""
    return np.less_equal(widths, 1.25 * width + 1)


def _inner_widths(*axes: Lines) -> np.ndarray:
    return np.concatenate([np.diff(lines)[1:-1] for lines in axes])


def _narrowest(*axes: Lines) -> float:
    """The usual width of the narrowest kind of inner band."""
    widths = _inner_widths(*axes)
    return float(widths[_as_narrow(widths, widths.min())].mean())


def _best_count(axes: Ruling, span: float, least: float, most: float) -> int:
    """Into how many equal parts, each from `least` to `most` wide, the lines best cut `span`."""
    counts = np.arange(max(1, int(span / most)), max(1, int(span / least)) + 1)
    phases = (np.exp(2j * np.pi * np.outer(counts, lines) / span) for lines in axes)
    return int(counts[np.argmax(sum(abs(phase.sum(1)) for phase in phases))])


def _block_width(seen: Ruling) -> float:
    """It is within a pixel of the narrowest band's."""
    widths = _inner_widths(*seen)
    if len(widths) == 2:  # an empty field shows a block only in its outer wall
        widths = np.append(widths, seen[0][1])
    if not (widths % (least := int(widths.min()))).any():
        return least
    span = seen[0][-2] - seen[0][1]
    return span / _best_count(seen, span, max(least - 1, 2), least + 1)


def _even_blocks(lines: Lines, block: float) -> Lines:
    bands = itertools.pairwise(lines[1:-1])
    inner = (np.linspace(a, b, max(1, round((b - a) / block)) + 1) for a, b in bands)
    return np.unique(np.concatenate([lines, *inner]).round().astype(int))


def _thin_walls(lines: Lines, wall: float) -> Lines:
    """Corridor, wall, corridor, …, each kind of one width."""
    inner, widths = lines[1:-1], _inner_widths(lines)
    wide = widths[~_as_narrow(widths, wall)]
    if not len(wide):
        return lines
    cell, span = np.quantile(wide, 0.25, method="lower") + wall, inner[-1] + wall - inner[0]
    count = _best_count([inner], span, 0.8 * cell, 1.5 * cell)
    starts = np.linspace(inner[0], inner[-1] + wall, count + 1)
    ruled = np.stack([starts[:-1], starts[1:] - wall], axis=1).ravel()
    seen, nearest = scipy.optimize.linear_sum_assignment(np.square(ruled - inner[:, None]))
    ruled[nearest] = inner[seen]  # a line that was seen is exact
    return np.unique([lines[0], *ruled.round().astype(int), lines[-1]])


def is_lattice(grid: Mask, ruled: Ruling) -> bool:
    """Whether it has open cells of much the same size, and a post wherever a wall ends."""
    if any(len(lines) % 2 for lines in ruled) or not grid[1::2, 1::2].all():
        return False
    cells = np.concatenate([np.diff(lines)[1::2] for lines in ruled])
    wall_ends = scipy.ndimage.binary_dilation(~grid)[2:-1:2, 2:-1:2]
    return bool(cells.max() <= 2 * cells.min() + 1 and not (wall_ends & grid[2:-1:2, 2:-1:2]).any())


def as_corridors(is_open: Mask, seen: Ruling, marker: float | None) -> Iterator[Ruling]:
    """The rulings that leave every corridor a single block wide. `marker` is a marker's width."""
    narrowest, each = _narrowest(*seen), [_narrowest(lines) for lines in seen]
    widths = [[narrowest] * 2] + [each] * (max(each) <= MOST_STRETCH * min(each))
    even = [list(map(_even_blocks, seen, pair)) for pair in widths]
    thin = [[_thin_walls(lines, wall) for lines in seen] for wall in (narrowest, narrowest + 1)]
    for i, ruled in enumerate([*even, *thin, seen]):
        grid = shares(is_open, *ruled) > 0.5
        if (grid[1:, 1:] & grid[:-1, 1:] & grid[1:, :-1] & grid[:-1, :-1]).any():
            continue
        # A cell or two across are rather rooms, of blocks that are the size of the marker.
        fewest = 7 if marker and _as_narrow(marker, narrowest) else 5 if marker else 0
        if min(grid.shape) >= fewest and (i < len(even) or is_lattice(grid, ruled)):
            yield ruled


def as_rooms(is_open: Mask, seen: Ruling, marker: float | None) -> Iterator[Ruling]:
    """The rulings for wide corridors, in which a band is as many blocks as it is long."""
    block = _block_width(seen)
    if not marker or not _as_narrow(marker, block):
        thin = [_thin_walls(lines, _narrowest(*seen)) for lines in seen]
        cells = np.concatenate([np.diff(lines)[1::2] for lines in thin])
        alike = _as_narrow(cells, cells.min()).all() and not _as_narrow(cells, block).any()
        if alike and is_lattice(shares(is_open, *thin) > 0.5, thin):
            yield thin
    if not marker or marker <= 2 * block + 1:
        # An outer wall is one block, however thick. Without one, the outermost bands are split too.
        walled = has_outer_wall(shares(is_open, *seen) > 0.5)
        yield [_even_blocks(lines if walled else np.pad(lines, 1, "edge"), block) for lines in seen]
