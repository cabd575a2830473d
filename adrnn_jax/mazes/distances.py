"""Breadth-first search, which makes labels and checks answers, and never gives one."""

import itertools
from typing import Any

import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

from adrnn_jax.compiled import Compiled
from adrnn_jax.mazes.carving import Open
from adrnn_jax.mazes.problem import Block, Problem

Distances = Int[np.ndarray, "rows columns"]  # −1 where no goal can be reached

# Down, right, up, left: each is the one before, turned, as the tied channels are.
MOVES = ((1, 0), (0, 1), (-1, 0), (0, -1))
FEW_BLOCKS = 50_000  # which Python searches in less time than Numba takes to load


@Compiled
def _spread(grid: Open, distance: Distances) -> None:
    queue = [(place[0], place[1]) for place in np.argwhere(distance == 0)]
    for y, x in queue:
        for dy, dx in MOVES:
            v, u = y + dy, x + dx
            if 0 <= v < len(grid) and 0 <= u < grid.shape[1] and grid[v, u] and distance[v, u] < 0:
                distance[v, u] = distance[y, x] + 1
                queue.append((v, u))


def distances(problem: Problem, once: bool = False) -> Distances:
    """Moves to the nearest goal. `once` says that this is no label, with thousands to follow."""
    distance = np.full(problem.grid.shape, -1, np.int32)
    distance[*np.transpose(problem.goals)] = 0
    spread = _spread.interpreted if once and distance.size < FEW_BLOCKS else _spread
    spread(np.ascontiguousarray(problem.grid), distance)
    return distance


def fault(route: list[Block], start: Block, distance: Distances) -> str | None:
    """Why this is not a shortest route, or, if it is empty, why there is one."""
    if not route:
        return None if distance[start] < 0 else "the network found no route, but one exists"
    if distance[start] < 0:
        return "the network gave a route, but none exists"
    pairs = itertools.pairwise(route)
    if route[0] != start or any(abs(y - v) + abs(x - u) != 1 for (y, x), (v, u) in pairs):
        return "the blocks are not one chain from the start"
    if ((np.array(route) < 0) | (np.array(route) >= distance.shape)).any():
        return "the route leaves the grid"
    left = distance[*np.transpose(route)]
    if (left < 0).any():
        return "the route passes through a wall"
    if left[-1]:
        return "the route stops short of a goal"
    return None if len(route) == left[0] + 1 else f"a shortest route has {left[0] + 1} blocks"


def in_order(marked: Open, start: Block) -> list[Block]:
    """Marked blocks, outward from the start, and then any that do not join it. None is dropped."""
    distance = distances(Problem(marked, start, (start,)), once=True)[marked]
    order = np.argsort(np.where(distance < 0, marked.size, distance), kind="stable")
    return [(y, x) for y, x in np.argwhere(marked)[order].tolist()]


def report(route: list[Block], problem: Problem, origin: ArrayLike) -> dict[str, Any]:
    """A route as `solve` prints it, with the check's verdict."""
    why = fault(route, problem.start, distances(problem, once=True))
    blocks = (np.array(route, int).reshape(-1, 2) - origin).tolist()
    return {"route": blocks, "valid": not why} | ({"fault": why} if why else {})


def nan_fault(stop: dict[str, Any]) -> dict[str, Any]:
    """NaN marks nothing, which must not pass for the answer that there is no route."""
    return {"valid": False, "fault": "the network gave NaN"} if stop["reason"] == "nan" else {}
