"""Ways to carve a maze without loops. Each opens blocks of a solid grid, in place, from a root.

Cells are the blocks whose row and column are both odd. The outermost blocks stay wall.
"""

import numpy as np
from jaxtyping import Bool

from adrnn_jax.compiled import Compiled

Open = Bool[np.ndarray, "rows columns"]

MOVES = ((0, 1), (1, 0), (0, -1), (-1, 0))


@Compiled
def _inside(grid: Open, y: int, x: int) -> bool:
    return 0 < y < grid.shape[0] - 1 and 0 < x < grid.shape[1] - 1


@Compiled
def depth_first(rng: np.random.Generator, grid: Open, y: int, x: int) -> None:
    """Walk to a random unvisited cell, and back up when there is none. The root is a dead end."""
    grid[y, x] = True
    trail = [(y, x)]
    while trail:
        y, x = trail[-1]
        ways = [
            (dy, dx)
            for dy, dx in MOVES
            if _inside(grid, y + 2 * dy, x + 2 * dx) and not grid[y + 2 * dy, x + 2 * dx]
        ]
        if not ways:
            trail.pop()
            continue
        dy, dx = ways[rng.integers(0, len(ways))]
        grid[y + dy, x + dx] = grid[y + 2 * dy, x + 2 * dx] = True
        trail.append((y + 2 * dy, x + 2 * dx))


@Compiled
def wilson(rng: np.random.Generator, grid: Open, y: int, x: int) -> None:
    """Join each cell by a loop-erased random walk (Wilson, 1996): every maze is equally likely."""
    grid[y, x] = True
    last_exit = np.zeros(grid.shape, np.int64)
    for row in range(1, grid.shape[0], 2):
        for column in range(1, grid.shape[1], 2):
            y, x = row, column
            while not grid[y, x]:
                last_exit[y, x] = rng.integers(0, 4)
                dy, dx = MOVES[last_exit[y, x]]
                if _inside(grid, y + 2 * dy, x + 2 * dx):
                    y, x = y + 2 * dy, x + 2 * dx
            y, x = row, column
            while not grid[y, x]:
                dy, dx = MOVES[last_exit[y, x]]
                grid[y, x] = grid[y + dy, x + dx] = True
                y, x = y + 2 * dy, x + 2 * dx


@Compiled
def burrow(rng: np.random.Generator, grid: Open, y: int, x: int) -> None:
    """Dig block by block, as people draw: corridors keep to no lattice, and may touch corners."""
    grid[y, x] = True
    trail = [(y, x)]
    while trail:
        place = len(trail) - 1 if rng.random() < 0.9 else rng.integers(0, len(trail))
        y, x = trail[place]
        ways = [
            (v, u)
            for v, u in [(y + dy, x + dx) for dy, dx in MOVES]
            if _inside(grid, v, u)
            and not grid[v, u]
            and grid[v - 1 : v + 2, u].sum() + grid[v, u - 1 : u + 2].sum() == 1
        ]
        if not ways:
            trail.pop(place)
            continue
        trail.append(ways[rng.integers(0, len(ways))])
        grid[trail[-1]] = True


@Compiled
def route_between(grid: Open, start: tuple[int, int], end: tuple[int, int]) -> Open:
    """The label: the blocks of the one route, both ends included."""
    came_by = np.full(grid.shape, -1)
    frontier = [start]
    while frontier:
        y, x = frontier.pop()
        for way, (dy, dx) in enumerate(MOVES):
            if grid[y + dy, x + dx] and came_by[y + dy, x + dx] < 0 and (y + dy, x + dx) != start:
                came_by[y + dy, x + dx] = way
                frontier.append((y + dy, x + dx))
    route = np.zeros_like(grid)
    route[start] = True
    while end != start:
        route[end] = True
        dy, dx = MOVES[came_by[end]]
        end = end[0] - dy, end[1] - dx
    return route
