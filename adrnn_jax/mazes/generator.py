"""Mazes as Schwarzschild et al. (2021) draw them, each a pure function of (seed, index)."""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Shaped, UInt8

from adrnn_jax.mazes import carving
from adrnn_jax.mazes.carving import Open

GREEN, RED = (0, 255, 0), (255, 0, 0)


class Maze(NamedTuple):
    """Blocks, with one ring of outer wall: a maze of size n is n + 2 blocks wide."""

    grid: Open
    start: tuple[int, int]
    end: tuple[int, int]


class Style(NamedTuple):
    carve: Callable[[np.random.Generator, Open, int, int], None]
    starts_at_root: bool = False
    marker_pitch: int = 2  # markers lie on cells, or with 1 on any open block


STYLES = {
    "original": Style(carving.depth_first, starts_at_root=True),
    "free_start": Style(carving.depth_first),
    "wilson": Style(carving.wilson),
    "burrow": Style(carving.burrow, marker_pitch=1),
}


def _carve(rng: np.random.Generator, size: int, style: Style) -> Maze:
    grid = np.zeros((size + 2, size + 2), bool)
    root = tuple((1 + 2 * rng.integers(0, (size + 1) // 2, 2)).tolist())
    style.carve(rng, grid, *root)
    pitch = style.marker_pitch
    places = 1 + pitch * np.argwhere(grid[1::pitch, 1::pitch])
    while True:
        start, end = map(tuple, places[rng.integers(0, len(places), 2)].tolist())
        start = root if style.starts_at_root else start
        if start != end:
            return Maze(grid, start, end)


def is_held_out(maze: Maze) -> bool:
    """A quarter of all mazes, told by their content, are kept for testing."""
    return zlib.crc32(maze.grid.tobytes() + str((maze.start, maze.end)).encode()) % 4 == 0


def sample(
    seed: int | tuple[int, ...], index: int, size: int, style: str = "original", *, test: bool
) -> Maze:
    """Maze number `index`. No maze is ever drawn both with `test` and without."""
    if size < 3 or size % 2 == 0:
        raise ValueError(f"a maze's size must be odd and at least 3, not {size}")
    rng = np.random.default_rng([*np.atleast_1d(seed), index])
    while is_held_out(maze := _carve(rng, size, STYLES[style])) != test:
        pass
    return maze


def to_pixels(blocks: Shaped[np.ndarray, "rows columns ..."]) -> np.ndarray:
    """A block is 2 × 2 pixels, and the outer wall is one pixel thicker."""
    pixels = np.zeros(
        (2 * len(blocks) + 2, 2 * blocks.shape[1] + 2, *blocks.shape[2:]), blocks.dtype
    )
    pixels[1:-1, 1:-1] = blocks.repeat(2, 0).repeat(2, 1)
    return pixels


def draw(maze: Maze) -> UInt8[np.ndarray, "height width 3"]:
    blocks = np.uint8(255) * maze.grid[..., None].repeat(3, -1)
    blocks[maze.start], blocks[maze.end] = GREEN, RED
    return to_pixels(blocks)


def solution(maze: Maze) -> Open:
    """The pixels of the route."""
    return to_pixels(carving.route_between(*maze))
