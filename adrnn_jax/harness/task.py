"""All that the harness knows about a task, and the table of them."""

import pkgutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

from flax import nnx
from jaxtyping import Array, Float, Int
from ml_collections import ConfigDict

from adrnn_jax.harness.errors import UsageError


class Task(Protocol):
    """A task is made from a config. It reports bad input as a ValueError."""

    config: ConfigDict

    def requirements(self) -> Iterator[tuple[str, bool, str]]:
        """(key, whether its value is usable, what it must be). Checking ends at the first False."""

    def build(self, rngs: nnx.Rngs) -> Any:
        """A fresh model: an NNX module that holds parameters and nothing else."""

    def batch(self, step: int, rows: range) -> Any:
        """These rows of this step's batch, as NumPy arrays: a pure function of the seed."""

    def loss(
        self, model: Any, batch: Any, step: Int[Array, ""]
    ) -> tuple[Float[Array, ""], dict[str, Float[Array, ""]]]:
        """The loss and the metrics. Each is a mean over examples, so that a batch can be split."""

    def test_sets(self) -> dict[str, Any]:
        """Sequences of examples by name, for the table that ends a run."""

    def read(self, path: Path) -> Sequence:
        """The examples in a user's file or folder."""

    def score(self, model: Any, examples: Sequence, max_steps: int | None) -> list[dict[str, Any]]:
        """Numbers for each example: `correct`, `steps`, `halted`, `difficulty`, and any others."""


def _lazy(name: str) -> Callable[[ConfigDict], Task]:
    return lambda config: pkgutil.resolve_name(name)(config)


TASKS: dict[str, Callable[[ConfigDict], Task]] = {
    "pathfinder": _lazy("adrnn_jax.pathfinder.task:PathFinder"),
    "mazes": _lazy("adrnn_jax.mazes.task:Mazes"),
    "recursion": _lazy("clrs_stack.task:Recursion"),
}


def make_task(config: ConfigDict) -> Task:
    if config.task not in TASKS:
        raise UsageError(f"task: {config.task!r} is unknown; it must be one of {', '.join(TASKS)}")
    return TASKS[config.task](config)
