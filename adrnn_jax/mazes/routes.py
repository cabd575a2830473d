"""Put the blocks that a network marked in order, and check them. Nothing here adds or drops one."""

import collections
import itertools

import numpy as np

from adrnn_jax.mazes.carving import MOVES, Open
from adrnn_jax.mazes.generator import Maze

Block = tuple[int, int]


def _distances(blocks: Open, start: Block) -> dict[Block, int]:
    """Breadth-first from `start`, nearest first."""
    free = set(map(tuple, np.argwhere(blocks).tolist()))
    found = {start: 0} if start in free else {}
    frontier = collections.deque(found)
    while frontier:
        y, x = here = frontier.popleft()
        for there in ((y + dy, x + dx) for dy, dx in MOVES):
            if there in free and there not in found:
                found[there] = found[here] + 1
                frontier.append(there)
    return found


def in_order(marked: Open, start: Block) -> list[Block]:
    """Outward from the start, and then any that do not join it."""
    joined = _distances(marked, start)
    return [*joined, *((y, x) for y, x in np.argwhere(marked).tolist() if (y, x) not in joined)]


def is_shortest_route(route: list[Block], maze: Maze) -> bool:
    distances = _distances(maze.grid, maze.start)
    return (
        route[-1:] == [maze.end]
        and [distances.get(block) for block in route] == list(range(len(route)))
        and all(abs(y - v) + abs(x - u) == 1 for (y, x), (v, u) in itertools.pairwise(route))
    )
