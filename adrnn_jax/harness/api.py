"""What the command line does, as functions with typed results."""

import dataclasses
import itertools
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from adrnn_jax.harness import devices, evaluation, hosts
from adrnn_jax.harness.config.loading import load_config, split_spec
from adrnn_jax.harness.config.schema import check_values, checked_task, resolve
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store.buckets import Location
from adrnn_jax.harness.store.models import load_model, open_model, with_config
from adrnn_jax.harness.store.workdir import DATA, own_data
from adrnn_jax.harness.task import Task, extra, with_options
from adrnn_jax.harness.train import feed
from adrnn_jax.presets import merge

Model = str | os.PathLike | nnx.Module
Block = tuple[int, int]
Callback = Callable[[int, dict[str, float]], object]


@dataclasses.dataclass(frozen=True)
class Solution:
    """One answer. Each key of `answer` is an attribute too, as in `solution.route`.

    Attributes:
        steps: how many the network took.
        halted: whether it stopped by itself.
        reason: why it stopped: "halted", "cap", "nan" or "overflow".
        valid: whether the answer passed an independent check, or None if there is none.
        answer: the other keys that `adrnn solve --json` prints for this model, and any arrays.
        pictures: the files that it would write, by the end of their names.
    """

    steps: int
    halted: bool
    reason: str
    valid: bool | None
    answer: dict[str, Any]
    pictures: dict[str, bytes] = dataclasses.field(repr=False)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("answer", ()):
            raise AttributeError(f"this answer has no {name!r}")
        return self.answer[name]


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """A model's score on a set of examples.

    Attributes:
        examples: how many were scored.
        accuracy: the share that are wholly right.
        mean_steps: the mean halting step.
        capped: how many did not halt by themselves.
        others: whatever else `adrnn evaluate --json` prints for this model.
    """

    examples: int
    accuracy: float
    mean_steps: float
    capped: int
    others: dict[str, float]


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished run.

    Attributes:
        workdir: where it is stored.
        model: the trained network: the last, or with `validation.keep="best"` the best.
        tests: an `Evaluation` for each of its test sets, by name.
        held: whether the model held on the validation set, or None without `validation.target`.
    """

    workdir: Path | str
    model: Any = dataclasses.field(repr=False)
    tests: dict[str, Evaluation]
    held: bool | None = None


def _evaluation(summary: dict[str, Any]) -> Evaluation:
    others = dict(summary)
    examples, accuracy, steps, capped = map(
        others.pop, ("examples", "accuracy", "mean_steps", "capped")
    )
    return Evaluation(examples, accuracy, steps, capped, others)


def solver(
    task: Task, model: Any, max_steps: int | None, **options: Any
) -> Callable[[Any], list[tuple[dict[str, Any], dict[str, bytes]]]]:
    method = with_options(task, "solve", **options)

    def solve(source: Any) -> list:
        with (
            user_input(source if isinstance(source, Path) else "the input"),
            devices.precision(task.config),
        ):
            return method(model, source, max_steps=max_steps)

    return solve


def summary(
    task: Task, model: Any, data: Location, max_steps: int | None, threshold: float | None
) -> dict[str, Any]:
    examples = feed.open_data(task, feed.find_data(data), "test")
    records = evaluation.score(task, model, examples, max_steps, threshold=threshold)
    if not records:
        raise UsageError(f"{data}: no example is readable; see the warnings above")
    skipped = len(examples) - len(records)
    return evaluation.summarise(records, task) | ({"skipped": skipped} if skipped else {})


def solve(
    model: Model,
    problem: Any,
    *,
    max_steps: int | None = None,
    threshold: float | None = None,
    start: Block | None = None,
    end: Block | Sequence[Block] | None = None,
    pixels: bool = False,
    undirected: bool = False,
    column: str | None = None,
    tokens: int | None = None,
) -> Solution:
    """Answer one problem, as `adrnn solve` does. An option that the model's task lacks is refused.

    Args:
        model: what `load_model` takes, or what it or `build_model` returned.
        problem: a file's path, a Pillow image, an array, a NetworkX or jraph graph, or a list of
            numbers. A picture's values run from 0 to 1 or to 255. For a maze, an array of two axes
            is a table.
        max_steps: the cap, in place of the model's own.
        threshold: the halting threshold, in place of the model's own. A lower one halts sooner.
        start: a maze's start, as (row, column).
        end: its end, or a list of them.
        pixels: whether each pixel of a maze's picture is one block.
        undirected: whether to follow a graph's edges both ways.
        column: the name of the column of a table that holds the numbers to sort.
        tokens: how many to generate.
    """
    if isinstance(problem, str | os.PathLike):
        problem = buckets.local(problem)
    elif isinstance(problem, list | jax.Array) and np.ndim(problem) > 1:
        problem = np.asarray(problem)
    ends = None if end is None else [(y, x) for y, x in np.reshape(end, (-1, 2)).tolist()]
    solutions = solver(
        *open_model(model),
        max_steps,
        threshold=threshold,
        start=start,
        ends=ends,
        pixels=pixels,
        undirected=undirected,
        column=column,
        tokens=tokens,
    )(problem)
    if len(solutions) != 1:
        raise UsageError(f"the input holds {len(solutions)} problems; give one at a time")
    ((line, pictures),) = solutions
    steps, halted = line.pop("steps"), line.pop("halted")
    reason, valid = line.pop("reason", "halted" if halted else "cap"), line.pop("valid", None)
    return Solution(steps, halted, reason, valid, line, pictures)


def evaluate(
    model: Model,
    data: str | os.PathLike,
    *,
    max_steps: int | None = None,
    threshold: float | None = None,
) -> Evaluation:
    """Score a model on a data set, as `adrnn evaluate` does. The arguments are as for `solve`."""
    return _evaluation(summary(*open_model(model), data, max_steps, threshold))


def _config(
    config: str | os.PathLike | ConfigDict, settings: Mapping[str, Any] | None
) -> ConfigDict:
    if isinstance(config, ConfigDict):
        return merge(ConfigDict(), config.to_dict(), settings or {})
    return load_config(str(config), list((settings or {}).items()))


def build_model(
    config: str | os.PathLike | ConfigDict, settings: Mapping[str, Any] | None = None
) -> Any:
    """An untrained network, to train in a loop of your own. The arguments are as for `train`."""
    task = checked_task(_config(config, settings))
    return with_config(task.build(nnx.Rngs(task.config.seed)), task.config)


def _run(config: ConfigDict, workdir: Location, *arguments: Any) -> Run:
    from adrnn_jax.harness.train.trainer import train_and_evaluate  # Orbax loads slowly

    results = train_and_evaluate(config, workdir, *arguments)
    if "verdict" in results and hosts.leads():
        print(results["verdict"], file=sys.stderr)
    return Run(
        buckets.url_of(workdir) or Path(workdir),
        load_model(workdir),
        {name: _evaluation(summary) for name, summary in results["tests"].items()},
        results.get("held"),
    )


def train(
    config: str | os.PathLike | ConfigDict,
    workdir: str | os.PathLike,
    settings: Mapping[str, Any] | None = None,
    *,
    callback: Callback | None = None,
) -> Run:
    """Train, or resume, and then test, as `adrnn train` does.

    If JAX has made no array yet, each core of a CPU becomes a device, which trains faster.

    Args:
        config: "NAME[:PRESET]" or a path, as for `--config`, or a `ConfigDict`.
        workdir: where the run is stored.
        settings: values to change, by dotted key.
        callback: called as `callback(step, metrics)` with each line of `metrics.jsonl`, on the
            first process. Validation scores are under keys such as "validation/val/accuracy".
    """
    return _run(_config(config, settings), workdir, list(settings or ()), callback)


def _new_workdir(config: str | os.PathLike | ConfigDict) -> str:
    name = config.task if isinstance(config, ConfigDict) else split_spec(str(config))[0].stem
    paths = (Path("runs", f"{name}-{number}") for number in itertools.count(1))
    return str(next(path for path in paths if not path.exists()))


def fit(
    x: Any,
    y: Any = None,
    *,
    val: Any = None,
    config: str | os.PathLike | ConfigDict = "locrnn_arrays",
    settings: Mapping[str, Any] | None = None,
    workdir: str | os.PathLike | None = None,
    callback: Callback | None = None,
) -> Run:
    """Train on your own arrays, and test. With a `workdir`, the same call resumes.

    It ends by saying whether the model held on `val`. The arrays are stored in the workdir as
    `data.npz`, which the command line takes too.

    Args:
        x: the inputs, or a function `(rng, size) -> (x, y)` that makes examples.
        y: a class for each position, or one for each example.
        val: a pair `(x, y)` to validate on, best of harder examples.
        config: as for `train`, as are `settings` and `callback`.
        workdir: where the run is stored, or else a new folder under `runs/`.
    """
    if "train.data" in (settings := settings or {}):
        raise UsageError("train.data: fit trains on its arguments; leave it out, or call train")
    check_values(chosen := resolve(_config(config, settings)))
    devices.split_cpu(chosen.train.batch_size // chosen.run.accumulate)
    folder = hosts.by_leader(lambda: _new_workdir(config)) if workdir is None else workdir
    chosen.train.data = own_data(folder)
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, DATA)
        with user_input():
            arrays = extra(checked_task(chosen), "pack")(x, y, val)
            np.savez(data, **dict(sorted(arrays.items())))
        if workdir is None:
            print(f"The run is stored in {folder}.", file=sys.stderr)
        try:
            return _run(chosen, folder, list(settings), callback, data)
        except UsageError as error:  # the user has never seen that file
            raise UsageError(str(error).replace(str(data), "the data")) from error
