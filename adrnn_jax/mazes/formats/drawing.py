"""What every reader returns: a maze, with the picture that it came from."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from adrnn_jax.mazes.generator import Maze
from adrnn_jax.vision.pictures import Rgb

LONGEST_SIDE = 503  # in blocks, with the outer wall

Mask = Bool[np.ndarray, "height width"]
Lines = Int[np.ndarray, " lines"]


def check_size(shape: tuple[int, ...]) -> None:
    if max(shape) > LONGEST_SIDE:
        raise ValueError(f"has no grid of up to {LONGEST_SIDE} blocks a side; give a smaller maze")


class Drawing(NamedTuple):
    """A maze and the picture that it came from. Block i lies between lines i and i + 1."""

    maze: Maze
    picture: Rgb
    rows: Lines
    columns: Lines
    origin: int  # the index in `maze.grid` of the first block inside the outer wall


def _ring(grid: Mask) -> np.ndarray:
    return np.concatenate([grid[0], grid[-1], grid[:, 0], grid[:, -1]])


def has_outer_wall(grid: Mask) -> bool:
    return bool(_ring(grid).mean() < 0.5)


def enclosed(
    grid: Mask, start: tuple, end: tuple, picture: Rgb, rows: Lines, columns: Lines
) -> Drawing:
    """The network needs a closed outer wall, so one is added around a maze with gaps or none."""
    if not _ring(grid).any():
        return Drawing(Maze(grid, start, end), picture, rows, columns, 1)
    maze = Maze(np.pad(grid, 1), (start[0] + 1, start[1] + 1), (end[0] + 1, end[1] + 1))
    rows, columns = np.pad(rows, 1, "edge"), np.pad(columns, 1, "edge")
    return Drawing(maze, picture, rows, columns, 2 if has_outer_wall(grid) else 1)


def only(places: list, name: str) -> tuple:
    if len(places) != 1:
        raise ValueError(f"has {len(places) or 'no'} {name} markers; mark exactly one")
    return tuple(places[0])
