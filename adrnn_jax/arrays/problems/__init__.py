"""Named problems. Each is a function `(rng, size) -> (x, y)` that makes one example.

Classical algorithms make the labels. Each docstring names a shortcut, and the inputs that undo it.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from adrnn_jax.arrays.problems import grids, rows

Generator = Callable[[np.random.Generator, int], tuple]


class Named(NamedTuple):
    """A generator, the size to train on with any `smaller` ones, and the size to test at.

    If it is `seeded`, `make` also takes a `seed`, which draws the rule itself.
    """

    make: Callable[..., tuple]
    trained: int
    tested: int
    answers: str = ""
    smaller: tuple[int, ...] = ()
    examples: int = 10_000
    seeded: bool = False

    def generator(self, seed: int) -> Generator:
        """That of a run with this `train.seed`."""
        return functools.partial(self.make, seed=seed) if self.seeded else self.make


PROBLEMS: dict[str, Named] = {
    "flood": Named(grids.flood, 16, 128),
    "curves": Named(grids.curves, 16, 128),
    "sand": Named(grids.sand, 16, 128),
    "nearer_seed": Named(grids.nearer_seed, 16, 128),
    "maze": Named(grids.maze, 15, 127),
    "shortest_route": Named(grids.shortest_route, 15, 127),
    "connected": Named(grids.connected, 16, 64),
    "prefix_sums": Named(rows.prefix_sums, 32, 512),
    "percolation": Named(grids.percolation, 16, 64),
    "brackets": Named(rows.brackets, 32, 512),
    "lamps": Named(grids.lamps, 16, 128),
    "sort": Named(rows.sort, 32, 256),
    "automaton": Named(rows.automaton, 32, 512, seeded=True),
    "life": Named(grids.life, 16, 128),
    "hysteresis": Named(grids.hysteresis, 16, 128),
    "pores": Named(grids.pores, 8, 48),
}
"""The named problems, by `train.problem`."""
