"""What every reader returns, and how the ends of the maze are settled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Bool, Int

from adrnn_jax.base.files import listed
from adrnn_jax.mazes.problem import Block, Problem
from adrnn_jax.vision.pictures import Rgb

LONGEST_SIDE = 2003  # in blocks, with the outer wall

Mask = Bool[np.ndarray, "height width"]
Lines = Int[np.ndarray, " lines"]


class Drawing(NamedTuple):
    """A maze as its file has it.

    Attributes:
        grid: True for an open block.
        starts, goals: every block that is marked as one.
        names: what the file's marks of a start and a goal are called, for messages.
        own_coordinates: whether [0, 0] is the file's first block or pixel, whatever its outer wall.
        table: the values of a file that leaves it unsaid which of its two is a wall.
        picture: the user's, in which block i lies between `lines` i and i + 1.
    """

    grid: Mask
    starts: Sequence[Block] = ()
    goals: Sequence[Block] = ()
    names: tuple[str, str] = ("start", "end")
    own_coordinates: bool = False
    table: np.ndarray | None = None
    picture: Rgb | None = None
    lines: Sequence[Lines] = ()

    @property
    def origin(self) -> Int[np.ndarray, "2"]:
        """The row and column in `grid` of the block that answers and flags call [0, 0]."""
        if self.own_coordinates:
            return -np.array([axis[0] for axis in self.lines] or [0, 0])
        return np.full(2, int(has_outer_wall(self.grid)))


def check_size(shape: tuple[int, ...], longest: int = LONGEST_SIDE) -> None:
    if max(shape) > longest:
        raise ValueError(f"has no grid of up to {longest:,} blocks a side; give a smaller maze")


def where(mask: Mask) -> list[Block]:
    return [(y, x) for y, x in np.argwhere(mask).tolist()]


def _ring(grid: Mask) -> np.ndarray:
    return np.concatenate([grid[0], grid[-1], grid[:, 0], grid[:, -1]])


def has_outer_wall(grid: Mask) -> bool:
    return bool(_ring(grid).mean() < 0.5)


def gaps(grid: Mask) -> list[list[Block]]:
    """The blocks of each opening in the outer wall, in reading order."""
    ring = grid & has_outer_wall(grid)
    ring[1:-1, 1:-1] = False
    if not ring.any():  # as is usual, and then SciPy need not load
        return []
    corners = np.ix_([0, -1], [0, -1])  # a missing corner leads nowhere
    ring[corners] &= scipy.ndimage.binary_dilation(ring, [[0, 1, 0], [1, 0, 1], [0, 1, 0]])[corners]
    places = scipy.ndimage.value_indices(scipy.ndimage.label(ring)[0], ignore_value=0).values()
    return [list(zip(y.tolist(), x.tolist(), strict=True)) for y, x in places]


def _named(drawing: Drawing, block: Sequence[int]) -> str:
    return ",".join(map(str, block - drawing.origin))


def _given(drawing: Drawing, flag: str, block: Block) -> Block:
    y, x = (int(at) + int(origin) for at, origin in zip(block, drawing.origin, strict=True))
    rows, columns = drawing.grid.shape
    if not (0 <= y < rows and 0 <= x < columns):
        span = f"{_named(drawing, (0, 0))} to {_named(drawing, (rows - 1, columns - 1))}"
        raise ValueError(f"has no block {block[0]},{block[1]} for {flag}; choose from {span}")
    return y, x


def _wall_value(table: np.ndarray, start: Block) -> float:
    """Whichever value the start does not have."""
    value = float(0 if table[start] else table.flat[np.argmax(table != 0)] or 1)
    return int(value) if value.is_integer() else value


def pose(drawing: Drawing, start: Block | None, ends: Sequence[Block]) -> Problem:
    """The ends are those given, or else those marked, or else the gaps in the outer wall."""
    starts = list(drawing.starts) if start is None else [_given(drawing, "--start", start)]
    goals = [_given(drawing, "--end", end) for end in ends] or list(drawing.goals)
    grid = drawing.grid
    unsettled = ""
    if not drawing.own_coordinates or drawing.picture is not None:
        free = [gap[len(gap) // 2] for gap in gaps(grid) if not {*starts, *goals} & set(gap)]
        if len(free) == (needed := (not starts) + (not goals)):
            starts, goals = starts or free[:1], goals or free[-1:]
        elif needed and (free or needed == 2):
            places = f" ({listed(f'[{_named(drawing, x)}]' for x in free)})" * bool(free)
            unsettled = f", and the gaps in its outer wall are {len(free)}{places}, not {needed}"
    crop = "crop whatever covers a gap, " * bool(unsettled and drawing.picture is not None)
    remedy = f"{unsettled}; {crop}mark the ends, or give --start ROW,COL and --end ROW,COL"
    if len(starts) != 1:
        raise ValueError(f"has {len(starts) or 'no'} {drawing.names[0]} markers{remedy}")
    if not goals:
        raise ValueError(f"has no {drawing.names[1]} markers{remedy}")
    remedy = "give --start and --end on open blocks"
    if drawing.table is not None:
        grid, wall = grid == grid[starts[0]], _wall_value(drawing.table, starts[0])
        remedy = f"give two ends of one value, since the other ({wall}) is taken for a wall"
    for block in (block for block in starts + goals if not grid[block]):
        raise ValueError(f"has a wall at {_named(drawing, block)}; {remedy}")
    if starts[0] in goals:
        raise ValueError("has its start on an end; give two different blocks")
    return Problem(grid, starts[0], tuple(goals))


def as_read(drawing: Drawing, problem: Problem) -> dict[str, float]:
    """What an answer says of its file, so that the user can tell a misreading."""
    rows, columns = problem.grid.shape
    if drawing.own_coordinates and drawing.picture is not None:
        rows, columns, _ = drawing.picture.shape
    wall = {} if drawing.table is None else {"wall": _wall_value(drawing.table, problem.start)}
    return {"rows": rows, "columns": columns} | wall
