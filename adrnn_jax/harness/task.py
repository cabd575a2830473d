"""All that the harness knows about a task, and the table of them."""

import pkgutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, UInt8
from ml_collections import ConfigDict

from adrnn_jax.harness.errors import UsageError


class Task(Protocol):
    """What training and `evaluate` need. A task reports bad input as a ValueError."""

    config: ConfigDict

    def requirements(self) -> Iterator[tuple[str, bool, str]]:
        """(key, whether its value is usable, what it must be). Checking ends at the first False."""

    def build(self, rngs: nnx.Rngs) -> Any:
        """A fresh model: an NNX module that holds parameters and nothing else."""

    def batch(self, step: int, rows: range, examples: Sequence | None) -> Any:
        """These rows of this step's batch, as NumPy arrays: a pure function of the seed.

        With `train.data`, row i is made from `examples[i]` and not generated.
        """

    def loss(
        self, model: Any, batch: Any, step: Int[Array, ""]
    ) -> tuple[Float[Array, ""], dict[str, Float[Array, ""]]]:
        """The loss and the metrics. Each is a mean over examples, so that a batch can be split."""

    def test_sets(self) -> dict[str, Any]:
        """Sequences of examples by name, for the table that ends a run."""

    def score(self, model: Any, examples: Sequence, max_steps: int | None) -> list[dict[str, Any]]:
        """Numbers for each example: `correct`, `steps`, `halted`, `difficulty`, and any others."""


class Extras(Protocol):
    """What a task may add, each by itself: a command needs its own, and a report shows any."""

    label: str  # the model's name in tables
    difficulty: str  # what a record's `difficulty` measures
    columns: dict[str, tuple[str, list[str]]]  # of the paper's table: a metric and its test sets
    published: dict[str, tuple[float | None, ...]]  # that table's rows, in per cent, by label

    def read(self, path: Path) -> Sequence:
        """The examples in a user's file or folder."""

    def solve(
        self, model: Any, path: Path, max_steps: int | None, undirected: bool
    ) -> list[tuple[dict[str, Any], dict[str, bytes]]]:
        """For each problem in a file: its answer as JSON, and pictures by file suffix."""

    def film(self, model: Any, example: Any) -> list[tuple[str, UInt8[np.ndarray, "h w 3"]]]:
        """Captioned pictures of the network at work."""

    def by_fixed_steps(self, model: Any, examples: Sequence, steps: int) -> dict[int, float]:
        """The accuracy after fixed numbers of steps, up to about `steps`."""

    def program(self, model: Any) -> tuple[Callable[..., dict[str, Array]], tuple]:
        """Inference as a function of arrays, and its arguments' symbolic shapes."""

    def data_set(self) -> Any:
        """The module that stores examples; `generation` says what it holds."""


def _lazy(name: str) -> Callable[[ConfigDict], Task]:
    return lambda config: pkgutil.resolve_name(name)(config)


# Called as TASKS[config.task](config).
TASKS: dict[str, Callable[[ConfigDict], Task]] = {
    "pathfinder": _lazy("adrnn_jax.pathfinder.task:PathFinder"),
    "mazes": _lazy("adrnn_jax.mazes.task:Mazes"),
    "recursion": _lazy("clrs_stack.task:Recursion"),
}


def make_task(config: ConfigDict) -> Task:
    if config.get("task") not in TASKS:
        raise UsageError(
            f"task: {config.get('task')!r} is unknown; use one of {', '.join(TASKS)}, "
            "or --load the file that adds it"
        )
    return TASKS[config.task](config)


def extra(task: Task, name: str) -> Any:
    """One of the `Extras`, for a command that cannot do without it."""
    if not hasattr(task, name):
        raise UsageError(f"task: {task.config.task!r} has no {name} method; add one to use this")
    return getattr(task, name)
