"""Grids of every kind, each a pure function of (seed, index)."""

from collections.abc import Callable

import numpy as np
import scipy

from adrnn_jax.mazes import carving
from adrnn_jax.mazes.carving import Open
from adrnn_jax.mazes.distances import MOVES, Distances, distances
from adrnn_jax.mazes.problem import Problem

Rng = np.random.Generator
CARVERS = carving.depth_first, carving.wilson, carving.burrow


def _perfect(rng: Rng, size: int) -> Open:
    grid = np.zeros((size + 2, size + 2), bool)
    root = (1 + 2 * rng.integers(0, (size + 1) // 2, 2)).tolist()
    CARVERS[rng.integers(len(CARVERS))](rng, grid, *root)
    return grid[1:-1, 1:-1]


def _rooms(rng: Rng, size: int) -> Open:
    """Split each room along its longer side, by a wall with two doors, which may coincide."""
    rooms = [grid := np.ones((size, size), bool)]
    while rooms:
        room = rooms.pop()
        room = room if len(room) >= room.shape[1] else room.T
        if len(room) >= rng.integers(5, 12 + size // 8):
            room[wall := rng.integers(2, len(room) - 2)] = False
            for door in rng.integers(room.shape[1], size=2):
                room[wall, door : door + rng.integers(1, 3)] = True
            rooms += [room[:wall], room[wall + 1 :]]
    return grid


def _caves(rng: Rng, size: int) -> Open:
    height = scipy.ndimage.gaussian_filter(rng.normal(size=(size, size)), rng.uniform(0.8, 2))
    return height > np.quantile(height, rng.uniform(0.25, 0.45))


TERRAINS: dict[str, Callable[[Rng, int], Open]] = {
    "perfect": _perfect,
    "loops": lambda rng, size: (
        _perfect(rng, size) | (rng.random((size, size)) < rng.uniform(0.02, 0.25))
    ),
    "scattered": lambda rng, size: rng.random((size, size)) > rng.uniform(0.05, 0.45),
    "rooms": _rooms,
    "caves": _caves,
    "empty": lambda rng, size: np.ones((size, size), bool),
}


def _any_terrain(rng: Rng, size: int) -> Open:
    return list(TERRAINS.values())[rng.integers(len(TERRAINS))](rng, size)


def _with_ends(rng: Rng, grid: Open, allowed: Open, goals: int | np.integer) -> Problem | None:
    places = np.argwhere(allowed)
    if len(places) <= goals:
        return None
    start, *ends = map(tuple, places[rng.choice(len(places), 1 + goals, replace=False)].tolist())
    return Problem(grid, start, tuple(ends))


def _joined(rng: Rng, grid: Open, goals: int | np.integer = 1) -> Problem | None:
    """With its ends in the largest open region."""
    regions, _ = scipy.ndimage.label(grid)
    return _with_ends(
        rng, grid, grid & (regions == np.bincount(regions[grid], minlength=1).argmax()), goals
    )


def _parted(rng: Rng, size: int) -> Problem | None:
    """Walled off at some distance from the goal, short of the start."""
    if problem := _joined(rng, _any_terrain(rng, size)):
        distance = distances(problem)
        if (far := distance[problem.start]) > 1:
            return problem._replace(grid=problem.grid & (distance != rng.integers(1, far)))
    return None


def _mixed(rng: Rng, size: int) -> Problem | None:
    """For training: any terrain, sometimes with more walls or more goals, and ends anywhere."""
    grid = _any_terrain(rng, size)
    if rng.random() < 0.25:
        grid &= rng.random(grid.shape) > rng.uniform(0, 0.4)
    return _with_ends(rng, grid, grid, rng.integers(2, 8) if rng.random() < 0.4 else 1)


def _random(rng: Rng, size: int) -> Problem | None:
    """From no walls to 60%, scattered at random, with 1 to 15 goals, and ends anywhere."""
    grid = rng.random((size, size)) >= rng.uniform(0, 0.6)
    return _with_ends(rng, grid, grid, rng.integers(1, 16))


def _start_on(choose: Callable[[Distances], Open]) -> Callable[[Rng, int], Problem | None]:
    """Mixed and random grids, with the start moved to one of the open blocks chosen."""

    def style(rng: Rng, size: int) -> Problem | None:
        if not (problem := (_mixed if rng.random() < 0.5 else _random)(rng, size)):
            return None
        places = np.argwhere(problem.grid & choose(distances(problem))).tolist()
        if not places:
            return None
        row, column = places[rng.integers(len(places))]
        return problem._replace(start=(row, column))

    return style


def _tied(distance: Distances) -> Open:
    """Blocks as far from a goal as a neighbour is. Two waves meet there, side by side."""
    padded = np.pad(distance, 1, constant_values=-1)
    neighbours = [np.roll(padded, move, (0, 1))[1:-1, 1:-1] for move in MOVES]
    return (distance > 0) & (distance == neighbours).any(0)


def _of(terrain: Callable[[Rng, int], Open]) -> Callable[[Rng, int], Problem | None]:
    return lambda rng, size: _joined(rng, terrain(rng, size))


STYLES: dict[str, Callable[[Rng, int], Problem | None]] = {
    **{name: _of(terrain) for name, terrain in TERRAINS.items()},
    "several_goals": lambda rng, size: _joined(rng, _any_terrain(rng, size), rng.integers(2, 6)),
    "no_route": _parted,
    "mixed": _mixed,
    "random": _random,
    "waves_meet": _start_on(_tied),
    "cut_off": _start_on(lambda distance: distance < 0),
}
TESTED = *TERRAINS, "several_goals", "no_route"  # unless a config says otherwise


def sample(seed: tuple[int, ...], index: int, size: int, style: str) -> Problem:
    rng = np.random.default_rng([*seed, index])
    while (problem := STYLES[style](rng, size)) is None:
        pass
    return problem
