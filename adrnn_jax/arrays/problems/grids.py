"""Named problems on grids and volumes."""

import itertools
from collections.abc import Callable

import numpy as np
import scipy
from jaxtyping import Int, Num

from adrnn_jax.mazes import carving
from adrnn_jax.mazes.carving import Open
from adrnn_jax.mazes.distances import MOVES, Distances, distances
from adrnn_jax.mazes.problem import Block, Problem

Symbols = Int[np.ndarray, "*positions"]
Pair = tuple[Num[np.ndarray, "*input"], Int[np.ndarray, "*answer"]]

EMPTY, WALL, FIRST, SECOND = range(4)  # the symbols; a grain of sand is a FIRST
NEITHER, NEARER_FIRST, NEARER_SECOND, TIE = range(4)
LAMP, RISING, FALLING = range(2, 5)  # the last two are mirrors, as / and \
CRITICAL = 0.592746  # the share of open sites at which a square lattice percolates
GREYS, LOW, HIGH = 255, 0.5, 0.85  # of `hysteresis`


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


def _joined_to(among: Open, sources: Open) -> Open:
    return scipy.ndimage.binary_propagation(sources & among, mask=among)


def percolation(rng: np.random.Generator, size: int) -> Pair:
    """Does an open path join the top row to the bottom row, at the critical density?

    The share of open blocks says less and less as the grid grows, and often one block decides.
    """
    grid = rng.random((size, size)) < CRITICAL
    wet = _joined_to(grid, np.arange(size)[:, None] == 0)
    return drawn(grid), np.asarray(int(wet[-1].any()))


def lamps(rng: np.random.Generator, size: int) -> Pair:
    """Which blocks are lit? Lamps shine four ways, mirrors turn the light, and walls stop it.

    Spreading light without its direction fails where two beams cross or run side by side.
    """
    wall, lamp, mirror = rng.uniform([0.01, 0.002, 0.01], [0.1, 0.02, 0.1])
    shares = [1 - wall - lamp - 2 * mirror, wall, lamp, mirror, mirror]
    x = rng.choice(len(shares), (size, size), p=shares).astype(np.int8)
    walled, lit = np.pad(x, 1, constant_values=WALL).tolist(), x == LAMP
    for (row, column), (down, right) in itertools.product(np.argwhere(lit).tolist(), MOVES):
        while (met := walled[row + down + 1][column + right + 1]) not in (WALL, LAMP):
            row, column = row + down, column + right
            lit[row, column] = True
            if met != EMPTY:
                down, right = (right, down) if met == FALLING else (-right, -down)
    return x, lit.astype(np.int8)


def life(rng: np.random.Generator, size: int) -> Pair:
    """The board after two steps of Conway's Life. All is dead beyond the edge.

    The answer reads 25 blocks, so a table of the patches that were seen fails on a large board.
    """
    x = y = (rng.random((size, size)) < rng.uniform(0.15, 0.6)).astype(np.int8)
    for _ in range(2):
        alive = scipy.ndimage.correlate(y, np.ones((3, 3), np.int8), mode="constant")
        y = ((alive == 3) | (alive - y == 3)).astype(np.int8)
    return x, y


def hysteresis(rng: np.random.Generator, size: int) -> Pair:
    """Which pixels over a low threshold are joined, through such pixels, to one over a high one?

    The picture is of floats, in 256 greys. A rough threshold fails, since one pixel that is a grey
    too dark cuts a region off.
    """
    field = scipy.ndimage.gaussian_filter(rng.normal(size=(size, size)), rng.uniform(0.5, 1.5))
    x = np.round(GREYS * scipy.special.expit(field / field.std())) / GREYS
    return x[..., None].astype(np.float32), _joined_to(x > LOW, x > HIGH).astype(np.int8)


def pores(rng: np.random.Generator, size: int) -> Pair:
    """Which open blocks of a volume are closed off from the outside?

    Taking small or deep pores to be closed fails on the winding ones near the critical density.
    """
    solid = rng.random((size,) * 3) >= rng.uniform(0.2, 0.5)
    return drawn(~solid), (scipy.ndimage.binary_fill_holes(solid) & ~solid).astype(np.int8)
