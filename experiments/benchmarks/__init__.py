"""The parts of `experiments/benchmark.py`. docs/speed.md explains each figure."""

import functools
from collections.abc import Callable
from typing import Any

from benchmarks import drivers, feeding, halting, jobs, networks, rules, solving, stack, tokens
from benchmarks.timing import Options

Part = Callable[[Options], Any]

PARTS: dict[str, Part] = {
    # First, since a child's peak memory counts its parent's at the time.
    "solve_small": solving.small,
    "solve_routes": solving.routes,
    "solve_graphs": solving.graphs,
    "solve_hubs": solving.hubs,
    "solve_largest": solving.largest,
    "pathfinder": functools.partial(networks.against_torch, "locrnn_pf:paper", 16),
    "mazes": functools.partial(networks.against_torch, "locrnn_mazes:paper", 8),
    "default_shapes": networks.default_shapes,
    "drivers": drivers.drivers,
    "running_examples": networks.running_examples,
    "running_tokens": tokens.training,
    "call_stack": stack.call_stack,
    "tokens": functools.partial(tokens.inference, 8),
    "generation": functools.partial(tokens.generation, 1),
    "batched_generation": functools.partial(tokens.generation, 8),
    "halting": halting.evaluation,
    "others": networks.others,
    "growth": halting.growth,
    "data_wait": feeding.data_wait,
    "batches": feeding.batches,
}
JOBS: dict[str, Part] = {  # whole runs, which take too long to be timed unasked
    "main_job": functools.partial(jobs.whole_run, ""),
    "labels_job": functools.partial(jobs.whole_run, "labels_only_quick"),
    "rules": rules.flood,
    "verdicts": jobs.verdicts,
}
