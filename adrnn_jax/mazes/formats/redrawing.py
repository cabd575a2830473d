"""The check on a picture's grid: drawn again, it must be the picture."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from adrnn_jax.mazes.formats.drawing import Lines, Mask

MOST_ASTRAY = 0.12  # of a block's pixels, on average, since edges are blurred
SPECK = 12  # pixels
RIMMED = 3  # pixels across the narrowest band that has an inside apart from its rim
BARS_A_CORRIDOR, LEAST_WALL = 0.8, 0.5  # how much of a block's width a line of ink covers

Shares = Float[np.ndarray, "rows columns"]


def _sums(values: np.ndarray, lines: Lines) -> np.ndarray:
    """Of the rows between each line and the next."""
    return np.add.reduceat(np.pad(values, [(0, 1), (0, 0)]), lines, 0, np.float32)[:-1]


def shares(mask: Mask, rows: Lines, columns: Lines) -> Shares:
    """How much of each block the mask covers."""
    return _sums(_sums(mask, rows).T, columns).T / np.outer(np.diff(rows), np.diff(columns))


def _insides(lines: Lines) -> Lines:
    """Where each band starts and stops, in turn, without the pixels that may be a neighbour's."""
    rim = np.diff(lines) >= RIMMED
    return np.stack([lines[:-1] + rim, lines[1:] - rim], 1).ravel()


def _barriers(ink: Mask, rows: Lines, columns: Lines) -> Shares:
    """From the centre of each block to the next on its right, the most of the way that is inked."""
    across = _sums(ink, inner := _insides(rows))[::2] / np.diff(inner)[::2, None]
    centres = (columns[:-1] + columns[1:]) // 2
    return np.maximum(np.maximum.reduceat(across, centres, 1)[:, :-1], across[:, centres[1:]])


def matches(openness: Shares, lines: Sequence[Lines], surely: Mask, perhaps: Mask) -> bool:
    """Whether the grid that is open where `openness` is over a half is the picture's.

    The blocks must be mostly of one kind. None may hold as much of the other kind as a stripe
    along it, a quarter as wide as the narrowest. And just the moves into a wall must meet ink.
    `surely` and `perhaps` are the pixels that are a wall's, and those that may be.
    """
    grid = openness > 0.5
    if abs(openness - grid).mean() > MOST_ASTRAY:
        return False
    heights, widths = map(np.diff, lines)
    drawn = grid.repeat(heights, 0).repeat(widths, 1)
    rows, columns = map(_insides, lines)
    astray = _sums(_sums(np.where(drawn, surely, ~perhaps), rows)[::2].T, columns)[::2]
    narrowest = min(heights.min(), widths.min())
    if (astray >= np.maximum(SPECK, np.maximum.outer(widths, heights) * narrowest / 4)).any():
        return False
    for turn, axes in (np.asarray, lines), (np.transpose, lines[::-1]):
        left, right = turn(grid)[:, :-1], turn(grid)[:, 1:]
        missed = left & right & (_barriers(turn(surely), *axes) > BARS_A_CORRIDOR)
        invented = (left != right) & (_barriers(turn(perhaps), *axes) < LEAST_WALL)
        if missed.any() or invented[np.diff(axes[0]) >= RIMMED].any():
            return False
    return True
