"""A problem as the network's picture, with one pixel a block, and its labels."""

import numpy as np

from adrnn_jax.mazes.carving import Open
from adrnn_jax.mazes.distances import distances
from adrnn_jax.mazes.formats.drawing import where
from adrnn_jax.mazes.generator import GREEN, RED
from adrnn_jax.mazes.problem import Block, Problem, paint
from adrnn_jax.routes.arrows import follow, true_arrows
from adrnn_jax.supervised.examples import Example


def blocks_of(route: list[Block], shape: tuple[int, ...]) -> Open:
    marked = np.zeros(shape[:2], bool)
    marked[*np.array(route, int).reshape(-1, 2).T] = True
    return marked


def start_of(image: np.ndarray) -> Block:
    y, x = np.argwhere((image == GREEN).all(-1))[0].tolist()
    return y, x


def example(problem: Problem, route: Open | None = None) -> Example:
    """Unless a data set gives its own `route`, the label is the one that the true arrows give."""
    distance = distances(problem)
    if route is None:
        arrows = true_arrows(distance[None], np)[0]
        route = blocks_of(follow(arrows, problem.start), distance.shape)
    return Example(paint(problem), route, int(distance[problem.start]) + 1, {"distance": distance})


def from_maze_set(maze: Example) -> Example:
    """One of the paper's mazes, in which a block is 2 × 2 pixels."""
    image, route = (pixels[1:-1:2, 1:-1:2] for pixels in (maze.x, maze.y))
    starts, goals = (where((image == colour).all(-1)) for colour in (GREEN, RED))
    if len(starts) != 1 or not goals:
        raise ValueError("a maze that lacks one green start and a red end")
    return example(Problem(image.max(-1) > 0, starts[0], tuple(goals)), route)
