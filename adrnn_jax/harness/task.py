"""The table of tasks."""

import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from adrnn_jax.base.task import Facts, Options, Task
from adrnn_jax.base.verdict import Verdict
from adrnn_jax.harness.errors import UsageError


@dataclasses.dataclass(frozen=True)
class _Shipped:
    """Where one of our own tasks is, so that it is imported only when it is used."""

    name: str

    def __call__(self, config: ConfigDict) -> Task:
        return pkgutil.resolve_name(self.name)(config)


TASKS: dict[str, type[Task] | _Shipped] = {
    "pathfinder": _Shipped("adrnn_jax.pathfinder.task:PathFinder"),
    "mazes": _Shipped("adrnn_jax.mazes.task:Mazes"),
    "routes": _Shipped("adrnn_jax.routes.task:Routes"),
    "images": _Shipped("adrnn_jax.images.task:Images"),
    "parity": _Shipped("adrnn_jax.sequences.task:Parity"),
    "prefix_sums": _Shipped("adrnn_jax.sequences.task:PrefixSums"),
    "arrays": _Shipped("adrnn_jax.arrays.task:Arrays"),
    "masks": _Shipped("adrnn_jax.masks.task:Masks"),
    "text": _Shipped("adrnn_jax.text.task:Text"),
    "recursion": _Shipped("clrs_stack.task:Recursion"),
    "lines": _Shipped("clrs_stack.lines.task:Lines"),
}
"""The tasks, by the config's `task`. Each is a `Task`, made as `TASKS[name](config)`."""


def task_class(name: Any) -> type[Task]:
    if name not in TASKS:
        raise UsageError(
            f"task: {name!r} is unknown; use one of {', '.join(TASKS)}, "
            "or --load the file that adds it"
        )
    entry = TASKS[name]
    kind = pkgutil.resolve_name(entry.name) if isinstance(entry, _Shipped) else entry
    if not (isinstance(kind, type) and issubclass(kind, Task)):
        raise UsageError(f"task: {name!r} is no Task; make its class inherit from adrnn_jax.Task")
    return kind


def make_task(
    config: ConfigDict, facts: Facts | None = None, verdict: Verdict | None = None
) -> Task:
    task = task_class(config.get("task")).for_facts(facts or {})(config)
    task.facts, task.verdict = facts or {}, verdict
    return task


def given_options(task: Task, declared: Options, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were given, each of which must be among those that the task declares."""
    given = {name: x for name, x in options.items() if x is not None and x is not False}
    if unknown := [name for name in given if name not in declared]:
        raise UsageError(
            f"--{unknown[0]}: the task {task.config.task!r} has no such option; leave it out"
        )
    if not 0 < given.get("threshold", 1) <= 1:
        raise UsageError(f"--threshold: cannot use {given['threshold']}; it is above 0, at most 1")
    return given
