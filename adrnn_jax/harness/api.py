"""What the command line does, as functions with typed results."""

import base64
import contextlib
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from adrnn_jax.base.task import Solved, Task
from adrnn_jax.harness import devices, evaluation, hosts
from adrnn_jax.harness.config.loading import load_config, split_spec
from adrnn_jax.harness.config.schema import check_values, checked_task, resolve, task_keys
from adrnn_jax.harness.data import sets, splits
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.evaluation.summaries import Number
from adrnn_jax.harness.outcomes import Evaluation, Prediction, Run, Solution
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store.buckets import Location
from adrnn_jax.harness.store.models import Provenance, find_model, load_model, open_model
from adrnn_jax.harness.store.workdir import DATA, own_data
from adrnn_jax.harness.task import given_options, make_task
from adrnn_jax.presets import overwrite

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Model = str | os.PathLike | nnx.Module
Callback = Callable[[int, dict[str, float]], object]


def _evaluation(name: str, summary: dict[str, Any], plain: Collection[str] = ()) -> Evaluation:
    """`plain` names the scores that are no shares, which JSON does not tell from the others."""
    others = {key: Number(x) if key in plain else x for key, x in summary.items()}
    examples, accuracy, steps, capped = map(
        others.pop, ("examples", "accuracy", "mean_steps", "capped")
    )
    return Evaluation(name, examples, accuracy, steps, capped, others)


def solver(
    task: Task, model: Any, max_steps: int | None, **options: Any
) -> Callable[[Any], Solved]:
    given = given_options(task, task.solve_options, options)

    def solve(source: Any) -> Solved:
        with (
            user_input(source if isinstance(source, Path) else "the input"),
            devices.precision(task.config),
        ):
            return task.solve(model, source, max_steps, **given)

    return solve


def summary(
    task: Task, model: Any, data: Location, name: str | None, max_steps: int | None, **options: Any
) -> tuple[str, dict[str, Any]]:
    """The name of the set that was scored, and its scores."""
    given, trained = given_options(task, task.score_options, options), model.provenance.trained
    with user_input(path := sets.find_data(data)):
        found = sets.read(task, path)
        if not trained and path.resolve() == Path(task.config.train.data or os.devnull).resolve():
            split = json.loads(model.provenance.text).get("split")  # of a model with no hashes
            trained = splits.make_splits(found, split and {"facts": {}, "split": split}).trained
        name, examples = splits.set_to_score(found, np.frombuffer(trained, "<u8"), name)
        records = evaluation.score(task, model, examples, max_steps, **given)
    if not records:
        raise UsageError(f"{data}: no example is readable; see the warnings above")
    return name, evaluation.summarise(records, task, len(examples))


def solve(model: Model, problem: Any, *, max_steps: int | None = None, **options: Any) -> Solution:
    """Answer one problem, as `adrnn solve` does.

    Args:
        model: what `load_model` takes, or what it or `build_model` returned.
        problem: a file's path, a Pillow image, an array, a NetworkX or jraph graph, or a list of
            numbers. A picture's values run from 0 to 1 or to 255. For a maze, an array of two axes
            is a table.
        max_steps: the cap, in place of the model's own.
        options: those of the model's task, named as the command's flags are, such as
            `threshold=0.5`, `start=(1, 1)` or `undirected=True`. Any other is refused.
    """
    if isinstance(problem, str | os.PathLike):
        problem = buckets.local(problem)
    elif isinstance(problem, list | jax.Array):
        with user_input("the input"):
            problem = np.asarray(problem) if np.ndim(problem) > 1 else problem
    solutions = solver(*open_model(model), max_steps, **options)(problem)
    if len(solutions) != 1:
        raise UsageError(f"the input holds {len(solutions)} problems; give one at a time")
    ((line, pictures),) = solutions
    steps, halted = line.pop("steps"), line.pop("halted")
    reason, valid = line.pop("reason", "halted" if halted else "cap"), line.pop("valid", None)
    return Solution(steps, halted, reason, valid, line, pictures)


def predict(model: Model, x: Any, *, max_steps: int | None = None, **options: Any) -> Prediction:
    """Answer many inputs at once with a model of `fit`. Nothing is drawn.

    Args:
        model: as for `solve`, as are `max_steps` and `options`.
        x: a batch, or a list of inputs of any sizes.
    """
    task, network = open_model(model)
    given = given_options(task, task.score_options, options)
    with user_input(), devices.precision(task.config):
        return Prediction(**task.predict(network, x, max_steps, **given))


def plot_answer(model: Model, x: Any, *, max_steps: int | None = None) -> "Figure":
    """Draw one input of a model of `fit`, its answer, and the positions that are in doubt.

    The arguments and the result are as for `plot_states`.
    """
    task, network = open_model(model)
    with user_input(), devices.precision(task.config):
        return task.plot_answer(network, x, max_steps)


def plot_states(model: Model, x: Any, *, max_steps: int | None = None) -> "Figure":
    """Draw the hidden channels of a model of `fit` on one input, step by step.

    A grid gets a picture for each channel at several steps, and a row a diagram of space and time.

    Args:
        model: as for `solve`, as are `x` and `max_steps`.

    Returns:
        A Matplotlib figure, which a notebook shows and `.savefig(path)` writes.
    """
    task, network = open_model(model)
    with user_input(), devices.precision(task.config):
        return task.plot_states(network, x, max_steps)


def evaluate(
    model: Model,
    data: str | os.PathLike | tuple[Any, Any] | Callable,
    *,
    set: str | None = None,
    size: int | None = None,
    examples: int | None = None,
    seed: int | None = None,
    max_steps: int | None = None,
    **options: Any,
) -> Evaluation:
    """Score a model on a data set, as `adrnn evaluate` does.

    Args:
        model: as for `solve`, as are `max_steps` and `options`.
        data: a file or a folder. For a model of `fit`, also a pair `(x, y)`, which is scored whole,
            or a function `(rng, size) -> (x, y)`.
        set: the name of one of a file's sets. By default its test sets are scored, or else its
            validation set, or else the examples that the model was not trained on.
        size: at which a function makes its examples.
        examples: how many it makes, in place of the model's `test.examples`.
        seed: seeds them, in place of `test.seed`.
    """
    task, network = open_model(model)
    if callable(data) != (size is not None) or (not callable(data) and {examples, seed} != {None}):
        raise UsageError(
            "size: a function needs one, and other data takes no size, examples or seed"
        )
    if isinstance(data, str | os.PathLike):
        return _evaluation(*summary(task, network, data, set, max_steps, **options))
    if set is not None:
        raise UsageError("set: only a file or a folder has sets; leave it out")
    tests = {
        "test.sizes": None if size is None else [size],
        "test.examples": examples,
        "test.seed": seed,
    }
    config = _config(task.config, {key: x for key, x in tests.items() if x is not None})
    check_values(config := resolve(config))
    given = given_options(task, task.score_options, options)
    with user_input():
        found = task.examples(make_task(config, task.facts).unpack(data), training=False)
        records = evaluation.score(task, network, found, max_steps, **given)
    name = splits.ALL if size is None else f"size_{size}"
    return _evaluation(name, evaluation.summarise(records, task, len(found)))


def _config(
    config: str | os.PathLike | ConfigDict, settings: Mapping[str, Any] | None
) -> ConfigDict:
    if not isinstance(config, ConfigDict):
        return load_config(str(config), list((settings or {}).items()))
    copy, settings = ConfigDict(config.to_dict()), dict(settings or {})
    overwrite(copy, task_keys(settings.get("task", copy.get("task"))), settings)
    return copy


def build_model(
    config: str | os.PathLike | ConfigDict, settings: Mapping[str, Any] | None = None
) -> Any:
    """An untrained network, to train in a loop of your own. The arguments are as for `train`."""
    task = checked_task(_config(config, settings))
    model = task.build(nnx.Rngs(task.config.seed))
    model.provenance = Provenance.of(task)
    return model


def _leaders_model(workdir: Location) -> Any:
    """On every process, though only the first may see the workdir."""

    def read() -> dict[str, str]:
        files = find_model(workdir).glob("[!.]*")
        return {file.name: base64.b64encode(file.read_bytes()).decode() for file in files}

    with tempfile.TemporaryDirectory() as scratch:
        for name, content in hosts.by_leader(read).items():
            Path(scratch, name).write_bytes(base64.b64decode(content))
        return load_model(scratch)


def conclusion(results: dict[str, Any]) -> str:
    """A run's verdict, and its advice."""
    return " ".join(results[key] for key in ("verdict", "advice") if key in results)


def _run(config: ConfigDict, workdir: Location, *arguments: Any) -> Run:
    from adrnn_jax.harness.train.trainer import train_and_evaluate  # Orbax loads slowly

    results = train_and_evaluate(config, workdir, *arguments)
    if "verdict" in results and hosts.leads():
        print(conclusion(results), file=sys.stderr)
    plain = results.get("plain_numbers", ())
    return Run(
        buckets.url_of(workdir) or Path(workdir),
        _leaders_model(workdir),
        {name: _evaluation(name, x, plain) for name, x in results["tests"].items()},
        results.get("held"),
        conclusion(results),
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
    with user_input("runs"):
        Path("runs").mkdir(exist_ok=True)
        for number in itertools.count(1):
            with contextlib.suppress(FileExistsError):  # only one of two that try can make it
                (path := Path("runs", f"{name}-{number}")).mkdir()
                break
    return str(path)


def fit(
    x: Any,
    y: Any = None,
    *,
    val: Any = None,
    answers: str | None = None,
    config: str | os.PathLike | ConfigDict = "locrnn_arrays",
    settings: Mapping[str, Any] | None = None,
    workdir: str | os.PathLike | None = None,
    callback: Callback | None = None,
) -> Run:
    """Train on your own data, and test. With a `workdir`, the same call resumes.

    It ends by saying whether the model passed validation. The arrays are stored in the workdir as
    `data.npz`, which the command line takes too.

    Args:
        x: the inputs, which are rows, grids, volumes or graphs, or a function
            `(rng, size) -> (x, y)` that makes examples.
        y: their answers.
        val: a pair `(x, y)` to validate on, best of harder examples.
        answers: "classes", for each position, node or edge, or for the whole; "numbers", for each
            position or node; or "pointers", from each node to a neighbour or to itself. By
            default, floats are numbers and anything else is classes.
        config: as for `train`, as are `settings` and `callback`.
        workdir: where the run is stored, or else a new folder under `runs/`.
    """
    from adrnn_jax.harness.train.trainer import Given  # Orbax loads slowly

    if "train.data" in (settings := settings or {}):
        raise UsageError("train.data: fit trains on its arguments; leave it out, or call train")
    settings = {**settings, "train.answers": answers} if answers else settings
    check_values(chosen := resolve(_config(config, settings)))
    devices.split_cpu(chosen.train.batch_size // chosen.run.accumulate)
    folder = hosts.by_leader(lambda: _new_workdir(config)) if workdir is None else workdir
    chosen.train.data = own_data(folder)
    fixed = (sets.TRAIN, *["val"] * (val is not None and not callable(val))) if callable(x) else ()
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, DATA)

        def write(task: Task) -> Path:
            with user_input():
                np.savez(file, **dict(sorted(task.pack(x, y, val).items())))  # type: ignore[arg-type]
            if workdir is None:
                print(f"The run is stored in {folder}.", file=sys.stderr)
            return file

        try:
            return _run(chosen, folder, list(settings), callback, Given(write, fixed))
        except UsageError as error:  # the user has never seen that file
            raise UsageError(str(error).replace(str(file), "the data")) from error
        finally:
            if workdir is None and hosts.leads() and not any(Path(folder).iterdir()):
                Path(folder).rmdir()
