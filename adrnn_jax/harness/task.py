"""All that the harness knows about a task, and the table of them."""

import dataclasses
import functools
import inspect
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, UInt8
from ml_collections import ConfigDict

from adrnn_jax.harness.errors import UsageError
from adrnn_jax.presets import Keys, Settings


class Task(Protocol):
    """What training and `evaluate` need: six methods, and the config that it was made from.

    Any class that has them will do, and need not inherit from this one. A task reports a user's
    bad input as a ValueError, which the command line prints as one line.
    """

    config: ConfigDict

    def requirements(self) -> Iterator[tuple[str, bool, str]]:
        """(key, whether its value is usable, what it must be), where keys depend on each other.

        Checking ends at the first False.
        """

    def build(self, rngs: nnx.Rngs) -> Any:
        """A fresh model: an NNX module that holds parameters, and perhaps random streams."""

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
        """For each example: `correct`, `steps`, `halted`, `difficulty`, and any other values.

        The summary has the mean of each other number, unless its key starts with "_". That of a
        truth value, or under a key that ends in `_accuracy`, is a share, and is shown in per cent.
        An answer whose `_clear` is False counts against `validation.target`, even if it is right.
        With a further argument `threshold`, it can be scored at another halting threshold.
        """


class Extras(Protocol):
    """What a task may add, each by itself: a command needs its own, and a report shows any.

    Attributes:
        config_keys: on the class: `{"dotted.key": (type, default, limits, meaning)}`.
            Limits are None, the allowed values, or bounds such as "at least 0, under 1".
        config_options: on the class, keys that exist under one choice: `{(key, value): keys}`.
        label: the model's name in tables.
        adaptive: whether the model chooses its own number of steps. The trainer then warns of a
            collapse, or of the cap, from the metrics `steps` and `capped` and from the tests.
        difficulty: what a record's `difficulty` measures.
        metric: the key of a summary by which the best model is chosen, if not `accuracy`. Higher
            is better.
        thresholds: the halting thresholds of the report's curve, which are passed to `score`.
        columns: of a paper's table, each a metric and the test sets to average it over.
        published: that table's rows, in per cent, by label.
    """

    config_keys: Keys
    config_options: dict[tuple[str, str], Keys]
    label: str
    adaptive: bool
    difficulty: str
    metric: str
    thresholds: Sequence[float]
    columns: dict[str, tuple[str, list[str]]]
    published: dict[str, tuple[float | None, ...]]

    def read(self, path: Path) -> Sequence:
        """The examples in a user's file or folder."""

    def split(self, path: Path) -> tuple[Settings, Sequence, dict[str, Sequence]]:
        """Of `train.data`: the settings that follow from it, its training set and its test sets.

        A test set named "val" or "validation" is scored during the run too.
        """

    def own_split(self) -> tuple[Settings, Sequence, dict[str, Sequence]] | None:
        """The same without `train.data`, if the task makes a whole data set at the start."""

    def describe(self, examples: Sequence, sets: dict[str, Sequence]) -> str:
        """What was read from `train.data`, which a run prints as it starts."""

    def check_training(self, examples: Sequence | None) -> None:
        """Raise a ValueError if a new run could not learn. `examples` are those of `train.data`."""

    def projected(self, model: Any) -> Any:
        """The model after an update, with its weights brought back to those that are allowed."""

    def pack(self, x: Any, y: Any, val: Any) -> dict[str, np.ndarray]:
        """The arguments of `fit`, as the arrays of an `.npz` that will be `train.data`."""

    def validation_sets(self) -> dict[str, Sequence]:
        """Examples to score during the run, if the data has none. They are in no test set."""

    def summarise(self, records: Sequence[dict[str, Any]]) -> dict[str, float]:
        """The scores of a set that are no means over its records."""

    def thumbnail(self, example: Any) -> tuple[str, UInt8[np.ndarray, "h w 3"]]:
        """A caption and a small picture, with which a report shows what took longest."""

    def solve(
        self, model: Any, path: Path, max_steps: int | None
    ) -> list[tuple[dict[str, Any], dict[str, bytes]]]:
        """For each problem in a file: its answer, and files to write, by the end of their names.

        The answer holds JSON values, and NumPy arrays, which only Python callers get. The options
        that the method names among its arguments are passed to it, and the others are refused:
        `threshold`, `start`, `ends`, `pixels`, `undirected`, `column` and `tokens`.
        """

    def film(self, model: Any, example: Any) -> list[tuple[str, UInt8[np.ndarray, "h w 3"]]]:
        """Captioned pictures of the network at work."""

    def by_fixed_steps(self, model: Any, examples: Sequence, steps: int) -> dict[int, float]:
        """The accuracy after fixed numbers of steps, up to about `steps`, or none if too dear."""

    def program(self, model: Any) -> tuple[Callable[..., dict[str, Array]], tuple]:
        """Inference as a function of arrays, and its arguments' symbolic shapes."""

    def data_set(self) -> Any:
        """The module that stores examples; `store/data_sets.py` says what it holds."""


@dataclasses.dataclass(frozen=True)
class _Shipped:
    """Where one of our own tasks is, so that it is imported only when it is used."""

    name: str

    def __call__(self, config: ConfigDict) -> Task:
        return pkgutil.resolve_name(self.name)(config)

    def __getattr__(self, attribute: str) -> Any:
        return getattr(pkgutil.resolve_name(self.name), attribute)


TASKS: dict[str, Callable[[ConfigDict], Task]] = {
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
"""The tasks, by the config's `task`. Each is made as `TASKS[name](config)`, and is a `Task`."""


def task_class(name: Any) -> Callable[[ConfigDict], Task]:
    if name not in TASKS:
        raise UsageError(
            f"task: {name!r} is unknown; use one of {', '.join(TASKS)}, "
            "or --load the file that adds it"
        )
    return TASKS[name]


def make_task(config: ConfigDict) -> Task:
    return task_class(config.get("task"))(config)


def extra(task: Task, name: str) -> Any:
    """One of the `Extras`, for a command that cannot do without it."""
    if not hasattr(task, name):
        raise UsageError(f"task: {task.config.task!r} has no {name} method; add one to use this")
    return getattr(task, name)


def with_options(task: Task, name: str, **options: Any) -> Callable:
    """A method of the task, with those options that were given, each of which it must name."""
    method = extra(task, name)
    named = inspect.signature(method).parameters
    given = {key: x for key, x in options.items() if x is not None and x is not False}
    if "undirected" in options:  # any task accepts it, and one that names it may have no default
        given.pop("undirected", None)
        if "undirected" in named or any(p.kind is p.VAR_KEYWORD for p in named.values()):
            method = functools.partial(method, undirected=options["undirected"])
    if unknown := [key for key in given if key not in named]:
        flag = "--end" if unknown[0] == "ends" else f"--{unknown[0]}"
        raise UsageError(f"{flag}: the task {task.config.task!r} has no such option; leave it out")
    if not 0 < given.get("threshold", 1) <= 1:
        raise UsageError(f"--threshold: cannot use {given['threshold']}; it is above 0, at most 1")
    return functools.partial(method, **given)
