"""The parts of `experiments/benchmark.py`. docs/speed.md explains each figure."""

import functools
from collections.abc import Callable
from typing import Any

from benchmarks import drivers, halting, jobs, limits, networks, rules, solving, stack, tokens
from benchmarks.timing import Options

Part = Callable[[Options], Any]

PARTS: dict[str, Part] = {
    # First, since a child's peak memory counts its parent's at the time.
    "solve_small": solving.small,
    "solve_routes": solving.routes,
    "solve_graphs": solving.graphs,
    "main_job": jobs.main_job,
    "rules": rules.flood,
    "hubs": solving.hubs,
    "lines": solving.lines,
    "pathfinder": functools.partial(networks.against_torch, "locrnn_pf:paper", 16),
    "mazes": functools.partial(networks.against_torch, "locrnn_mazes:paper", 8),
    "running_examples": networks.running_examples,
    "call_stack": stack.call_stack,
    "tokens": functools.partial(tokens.inference, 8),
    "generation": functools.partial(tokens.generation, 8),
    "drivers": drivers.drivers,
    "halting": halting.evaluation,
    "growth": halting.growth,
}
UNASKED = tuple(PARTS)
PARTS["limits"] = limits.limits  # a check that they can be reached, and no race
