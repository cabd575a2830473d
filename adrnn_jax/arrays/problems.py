"""Named problems. Each is a function `(rng, size) -> (x, y)` that makes one example.

Classical algorithms make the labels. Each docstring names a shortcut, and the inputs that undo it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Int

from adrnn_jax.mazes import carving
from adrnn_jax.mazes.carving import Open
from adrnn_jax.mazes.distances import MOVES, Distances, distances
from adrnn_jax.mazes.problem import Block, Problem

Symbols = Int[np.ndarray, "*positions"]
Pair = tuple[Symbols, Int[np.ndarray, "*answer"]]

EMPTY, WALL, FIRST, SECOND = range(4)  # the symbols; a grain of sand is a FIRST
NEITHER, NEARER_FIRST, NEARER_SECOND, TIE = range(4)


def _carved(rng: np.random.Generator, size: int, carve: Callable) -> Open:
    grid = np.zeros((size + 2, size + 2), bool)
    carve(rng, grid, *(1 + 2 * rng.integers((size + 1) // 2, size=2)))
    return grid[1:-1, 1:-1]


def terrain(rng: np.random.Generator, size: int) -> Open:
    """Scattered walls or, one time in three, winding corridors with a few blocks changed."""
    if rng.random() < 2 / 3:
        return rng.random((size, size)) >= rng.uniform(0.1, 0.45)
    return _carved(rng, size, carving.burrow) ^ (rng.random((size, size)) < rng.uniform(0, 0.03))


def _blocks(rng: np.random.Generator, among: Open, count: int) -> list[Block]:
    return [(y, x) for y, x in rng.choice(np.argwhere(among), count, replace=False).tolist()]


def from_block(grid: Open, block: Block) -> Distances:
    return distances(Problem(grid, block, (block,)))


def drawn(grid: Open, *marks: Block) -> Symbols:
    x = np.where(grid, EMPTY, WALL).astype(np.int8)
    for symbol, mark in enumerate(marks, FIRST):
        x[mark] = symbol
    return x


def _joined(rng: np.random.Generator, size: int, apart: int) -> tuple[Open, Block, Block]:
    """Terrain, and two blocks with a route of at least so many moves between them."""
    while True:
        (first,) = _blocks(rng, grid := terrain(rng, size), 1)
        if (far := from_block(grid, first) >= apart).any():
            return grid, first, _blocks(rng, far, 1)[0]


def _route(grid: Open, start: Block, end: Block) -> Symbols:
    """Of the shortest routes, that which at each block prefers down, right, up, and then left."""
    left, route = (
        np.pad(from_block(grid, end), 1, constant_values=-1),
        np.zeros(grid.shape, np.int8),
    )
    y, x = start
    for moves in reversed(range(left[y + 1, x + 1])):
        route[y, x] = 1
        y, x = next((y + v, x + u) for v, u in MOVES if left[y + v + 1, x + u + 1] == moves)
    route[end] = 1
    return route


def flood(rng: np.random.Generator, size: int) -> Pair:
    """Which blocks can be reached from the seed, round walls?

    Filling all but the small pockets fails where one block cuts a long corridor.
    """
    (seed,) = _blocks(rng, grid := terrain(rng, size), 1)
    return drawn(grid, seed), (from_block(grid, seed) >= 0).astype(np.int8)


def _heights(rng: np.random.Generator, shape: tuple[int, int]) -> Symbols:
    """Hills that are 0 at the edge, and whose contours neither touch nor cross."""
    hills = np.where(rng.random(shape) < rng.uniform(0, 0.3) ** 2, rng.integers(3, size=shape), 999)
    hills, before = np.pad(hills[1:-1, 1:-1], 1), np.empty(0)
    while not np.array_equal(hills, before):
        before, hills = hills, np.minimum(hills, scipy.ndimage.minimum_filter(hills, 3) + 1)
        if np.array_equal(hills, before):
            a, b, c, d = hills[:-1, :-1], hills[:-1, 1:], hills[1:, :-1], hills[1:, 1:]
            saddle, low = (a == d) & (b == c) & (a != b), np.minimum(a, b)
            a[saddle] = b[saddle] = low[saddle]
    return hills


def curves(rng: np.random.Generator, size: int) -> Pair:
    """Which blocks lie inside an odd number of closed curves?

    Telling the outermost region from the rest fails on curves in curves, which nest deeper as the
    grid grows.
    """

    def lines() -> np.ndarray:
        places = np.cumsum(rng.integers(2, rng.integers(3, 6), size)) - 1
        return places[places < size - 1]

    rows, columns, places = lines(), lines(), np.arange(size)
    hills = _heights(rng, (len(rows) + 1, len(columns) + 1))
    sides = [
        hills[np.ix_(np.searchsorted(rows, places, up), np.searchsorted(columns, places, back))]
        for up in ("left", "right")
        for back in ("left", "right")
    ]
    curve = np.ptp(sides, axis=0) > 0
    return drawn(~curve), (sides[0] % 2 * ~curve).astype(np.int8)


def sand(rng: np.random.Generator, size: int) -> Pair:
    """Where do grains come to rest, when they fall straight down on to ledges and the floor?

    Counting grains up to the most that training shows fails on the tall piles of a large grid.
    """
    ledges = scipy.ndimage.maximum_filter1d(rng.random((size, size)) < rng.uniform(0, 0.25) ** 2, 3)
    grains = ~ledges & (rng.random((size, size)) < rng.uniform(0.05, 0.7))
    x, y = np.where(grains, FIRST, drawn(~ledges)), np.zeros((size, size), np.int8)
    for column in range(size):
        for drop in np.split(np.arange(size), np.flatnonzero(ledges[:, column])):
            y[drop, column] = np.sort(grains[drop, column])
    return x, y


def nearer_seed(rng: np.random.Generator, size: int) -> Pair:
    """Which of two seeds is nearer to each block, round walls: the first, the second, or a tie?

    The straight distance fails behind walls, and a rough one at the ties.
    """
    seeds = _blocks(rng, grid := terrain(rng, size), 2)
    first, second = (np.where((far := from_block(grid, seed)) < 0, np.inf, far) for seed in seeds)
    cases = [first < second, second < first, np.isfinite(first)]
    y = np.select(cases, [NEARER_FIRST, NEARER_SECOND, TIE], NEITHER)
    return drawn(grid, *seeds), y.astype(np.int8)


def maze(rng: np.random.Generator, size: int) -> Pair:
    """The route between two marks in a maze without loops.

    A guess from the look of a fork fails on long dead ends, and the marks may stand anywhere.
    """
    carve, spare = (carving.depth_first, carving.wilson)[rng.integers(2)], 1 - size % 2
    grid = np.pad(_carved(rng, size - spare, carve), (0, spare))  # a maze's side is odd
    ends = _blocks(rng, grid, 2)
    return drawn(grid, *ends), _route(grid, *ends)


def shortest_route(rng: np.random.Generator, size: int) -> Pair:
    """A shortest route from the first mark to the second, in a grid with loops.

    Filling dead ends fails, since it leaves every loop.
    """
    grid, *ends = _joined(rng, size, 1)
    return drawn(grid, *ends), _route(grid, *ends)


def connected(rng: np.random.Generator, size: int) -> Pair:
    """Does one region hold both marks?

    Their distance and the look of the walls say nothing: half of the grids have a barrier between
    the marks, and the answer is whether it has a gap of one block.
    """
    y = rng.integers(2)
    if rng.random() < 0.5:
        grid, first, second = _joined(rng, size, 2)
        far = from_block(grid, first)
        barrier = far == rng.integers(1, far[second])
        gap = barrier & (_route(grid, first, second) > 0)
        return drawn(grid & ~barrier | gap & bool(y), first, second), np.asarray(y)
    while True:
        marks = _blocks(rng, grid := terrain(rng, size), 2)
        if (from_block(grid, marks[0])[marks[1]] >= 0) == y:
            return drawn(grid, *marks), np.asarray(y)


def prefix_sums(rng: np.random.Generator, size: int) -> Pair:
    """The sum of the bits so far, modulo 2. No window of bounded width decides it."""
    bits = (rng.random(size) < rng.uniform(0.1, 0.9)).astype(np.int8)
    return bits, (bits.cumsum() % 2).astype(np.int8)


class Named(NamedTuple):
    """A generator, the size to train on with any `smaller` ones, and the size to test at."""

    make: Callable[[np.random.Generator, int], tuple]
    trained: int
    tested: int
    answers: str = ""
    smaller: tuple[int, ...] = ()
    examples: int = 10_000


PROBLEMS: dict[str, Named] = {
    "flood": Named(flood, 16, 128),
    "curves": Named(curves, 16, 128),
    "sand": Named(sand, 16, 128),
    "nearer_seed": Named(nearer_seed, 16, 128),
    "maze": Named(maze, 15, 127),
    "shortest_route": Named(shortest_route, 15, 127),
    "connected": Named(connected, 16, 64),
    "prefix_sums": Named(prefix_sums, 32, 512),
}
"""The named problems, by `train.problem`."""
