"""A grid with its ends, as a user or a generator gives it."""

from typing import NamedTuple

import numpy as np

from adrnn_jax.mazes.carving import Open
from adrnn_jax.mazes.generator import GREEN, RED
from adrnn_jax.vision.pictures import Rgb

Block = tuple[int, int]


class Problem(NamedTuple):
    """A grid whose open blocks are True, with one start and any number of goals."""

    grid: Open
    start: Block
    goals: tuple[Block, ...]


def paint(problem: Problem) -> Rgb:
    """One pixel a block: black walls, a green start and red goals."""
    blocks = np.uint8(255) * problem.grid[..., None].repeat(3, -1)
    blocks[problem.start], blocks[*np.transpose(problem.goals)] = GREEN, RED
    return blocks
