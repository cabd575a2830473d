"""Six problems on which nothing of the recipe was chosen. They estimate how it fares on yours."""

import numpy as np
import scipy

from adrnn_jax.arrays.problems import Named
from adrnn_jax.arrays.problems.grids import Pair, drawn
from adrnn_jax.mazes.distances import MOVES

CROSS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])


def bootstrap(rng: np.random.Generator, size: int) -> Pair:
    """Which blocks end up infected, if two infected neighbours of four infect an open block?"""
    infected, wall = rng.uniform([0.03, 0.0], [0.2, 0.15])
    x = rng.choice(3, (size, size), p=[1 - wall - infected, wall, infected])
    y, before = x == 2, np.zeros(0)
    while not np.array_equal(y, before):
        around = scipy.ndimage.correlate(y.astype(int), CROSS, mode="constant")
        before, y = y, y | (x == 0) & (around >= 2)
    return x, y.astype(int)


def bishops(rng: np.random.Generator, size: int) -> Pair:
    """Which empty squares does a bishop attack? Any piece blocks a diagonal."""
    bishop, pawn = rng.uniform([0.003, 0.01], [0.03, 0.15])
    x = rng.choice(3, (size, size), p=[1 - bishop - pawn, pawn, bishop])
    y = np.zeros((size, size), bool)
    for turns in range(4):
        board, ray = np.rot90(x, turns), np.zeros((size, size), bool)
        for row in range(1, size):
            ray[row, 1:] = (ray[row - 1] | (board[row - 1] == 2))[:-1] & (board[row, 1:] == 0)
        y |= np.rot90(ray, -turns)
    return x, y.astype(int)


def arrows(rng: np.random.Generator, size: int) -> Pair:
    """From which blocks do the arrows lead to a sink, and not off the edge or into a loop?"""
    sink = rng.uniform(0.01, 0.1)
    x = rng.choice(5, (size, size), p=[*(1 - sink) * rng.dirichlet([1] * 4), sink])
    y, before = x == 4, np.zeros(0)
    while not np.array_equal(y, before):
        before, padded = y, np.pad(y, 1)
        for arrow, (down, right) in enumerate(MOVES):
            y = y | (x == arrow) & np.roll(padded, (-down, -right), (0, 1))[1:-1, 1:-1]
    return x, y.astype(int)


def loop(rng: np.random.Generator, size: int) -> Pair:
    """Do the open blocks hold a loop? They are a random forest, half of the time with one more."""
    trees, closers = scipy.cluster.hierarchy.DisjointSet(), []
    for row, column in rng.permutation(list(np.ndindex(size, size))).tolist():
        around = [x for v, u in MOVES if (x := (row + v, column + u)) in trees]
        if len({trees[x] for x in around}) < len(around):
            closers.append((row, column))
            continue
        trees.add((row, column))
        for other in around:
            trees.merge((row, column), other)
    grid, y = np.zeros((size, size), bool), rng.integers(2)
    grid[tuple(np.transpose([*trees, *[closers[rng.integers(len(closers))]] * y]))] = True
    return drawn(grid), np.asarray(y)


def compaction(rng: np.random.Generator, size: int) -> Pair:
    """Two kinds of letter slide to the left over the blanks, and keep their order."""
    x = rng.choice(3, size, p=rng.dirichlet([3] * 3))
    return x, x[np.argsort(x == 0, kind="stable")]


def middles(rng: np.random.Generator, size: int) -> Pair:
    """The one or two positions in the middle of each run of zeros."""
    x = (rng.random(size) < rng.uniform(0.02, 0.3)).astype(int)
    y = np.zeros(size, int)
    for (run,) in scipy.ndimage.find_objects(scipy.ndimage.label(x == 0)[0]):
        y[[(run.start + run.stop - 1) // 2, (run.start + run.stop) // 2]] = 1
    return x, y


HELD_OUT = {
    "bootstrap": Named(bootstrap, 16, 128),
    "bishops": Named(bishops, 16, 128),
    "arrows": Named(arrows, 16, 128),
    "loop": Named(loop, 16, 64),
    "compaction": Named(compaction, 32, 256),
    "middles": Named(middles, 32, 512),
}
