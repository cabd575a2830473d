"""A `model/` folder: `model.json`, `weights.npz` with arrays by path, and `trained.npy`."""

import dataclasses
import io
import json
import os
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from flax import nnx

from adrnn_jax.base.task import Task
from adrnn_jax.base.verdict import Verdict
from adrnn_jax.harness.config.schema import resolve
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.store import buckets, dropout, migrations
from adrnn_jax.harness.store.buckets import Location
from adrnn_jax.harness.store.files import read_json, write_json, write_whole
from adrnn_jax.harness.task import make_task

SHIPPED = Path(__file__).parents[2] / "weights"
CELL = re.compile(r"^layer/(cell/)+")  # a cell may be inside one that rounds its state
PARTS = {"cell": "layer/cell/", "all_but_rule": "layer/cell/|(?!layer/)"}  # how their names start


FILES = "weights.npz", "trained.npy", "model.json"  # in the order of writing


@dataclasses.dataclass(frozen=True)
class Provenance:
    """All that a model carries beside its weights. It is static, and so survives `jit` and `grad`.

    Attributes:
        text: the content of `model.json`: the config, the facts of the data, the verdict, and
            the precision that the config's "default" stood for, if it was not the device's.
        trained: the 64-bit hash of each input in the training set.
    """

    text: str = dataclasses.field(repr=False)
    trained: bytes = dataclasses.field(default=b"", repr=False)

    @classmethod
    def of(cls, task: Task, trained: bytes = b"") -> Self:
        verdict = task.verdict and task.verdict._asdict()
        content = {"config": task.config.to_dict(), "facts": task.facts, "verdict": verdict}
        if jax.default_backend() == "cpu":  # it rounds no product, so its model never met any
            content["precision"] = "highest"
        return cls(json.dumps(content, sort_keys=True), trained)

    def task(self) -> Task:
        content = json.loads(self.text)
        verdict = content["verdict"] and Verdict(**content["verdict"])
        config = resolve(content["config"])
        if config.precision == "default":
            config.precision = content.get("precision", "default")
        return make_task(config, content["facts"], verdict)


WEIGHTS_ALONE = Provenance('{"config": {}}')


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/").removesuffix("/value")


def _by_name(weights: nnx.State) -> dict[str, Any]:
    return {_name(path): x for path, x in jax.tree.leaves_with_path(weights)}


def write_model(folder: Path, provenance: Provenance, params: nnx.State) -> None:
    arrays: dict[str, Any] = {name: np.asarray(x) for name, x in _by_name(params).items()}
    packed = io.BytesIO()
    np.savez(packed, **arrays)
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / "weights.npz", packed.getvalue())
    if provenance.trained:
        np.save(packed := io.BytesIO(), np.frombuffer(provenance.trained, "<u8"))
        write_whole(folder / "trained.npy", packed.getvalue())
    write_json(folder / "model.json", json.loads(provenance.text))


def save_model(model: nnx.Module, folder: str | os.PathLike) -> None:
    """Write a model folder, which `load_model` and the command line read.

    Args:
        model: one from `load_model` or `build_model`, which carries its config however trained.
            Any other Flax NNX module is saved as weights alone, and loaded with `like`.
        folder: a new or empty folder. No stored model is ever overwritten.
    """
    if buckets.occupied(folder):
        raise UsageError(f"{folder}: holds other files; choose a new or empty folder")
    with user_input(folder), buckets.output(folder) as path:
        write_model(
            path, getattr(model, "provenance", WEIGHTS_ALONE), nnx.state(model, dropout.WEIGHTS)
        )


def find_model(name: Location) -> Path:
    wanted = [folder + file for folder in ("", "model/") for file in FILES]
    path = buckets.local(name, wanted.__contains__)
    for folder in (path, path / "model", SHIPPED / name):
        if (folder / "model.json").is_file():
            return folder
    shipped = ", ".join(sorted(path.parent.name for path in SHIPPED.glob("*/model.json")))
    raise UsageError(f"{name}: no model there; give a workdir, a model folder or one of {shipped}")


def rule_folder(workdir: Location) -> str:
    """Where `extract` stores a run's rule, as a model folder."""
    return f"{buckets.url_of(workdir) or os.fspath(workdir)}/rule"


def _read_arrays(file: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(file) as stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UsageError(f"{file}: not readable ({error}); restore it or train again") from error


def _misfit(ours: Mapping[str, Any], stored: Mapping[str, Any]) -> str | None:
    """The first name that only one has, or whose shapes differ."""
    first, second = ({(name, x.shape) for name, x in side.items()} for side in (ours, stored))
    return min(first ^ second)[0] if first != second else None


def read_weights(folder: Path, like: nnx.State) -> nnx.State:
    """The folder's weights, which must have the names and shapes of `like`."""
    arrays = _read_arrays(file := folder / "weights.npz")
    if odd := _misfit(_by_name(like), arrays):
        raise UsageError(f"{file}: {odd} does not fit; use the config it was trained with")
    return jax.device_put(jax.tree.map_with_path(lambda path, _: arrays[_name(path)], like))


def read_part(folder: Path, weights: nnx.State, part: str) -> nnx.State:
    """`weights`, with the folder's in place of their own in one of the `PARTS`."""

    def place(name: str) -> str | None:
        return CELL.sub("cell/", name) if re.match(PARTS[part], name) else None

    def of_part(arrays: Mapping[str, Any]) -> dict[str, Any]:
        return {placed: x for name, x in arrays.items() if (placed := place(name))}

    ours, stored = of_part(_by_name(weights)), of_part(_read_arrays(folder / "weights.npz"))
    for whose, side in ("this config's model", ours), (folder, stored):
        if not any(name.startswith("cell/") for name in side):
            raise UsageError(f"train.init_part: {whose} has no cell; take all of a model")
    if odd := _misfit(ours, stored):
        there, here = (x[odd].shape if odd in x else "absent" for x in (stored, ours))
        owner, _, weight = odd.partition("/")
        raise UsageError(
            f"{folder}: its {owner}'s {weight} is {there}, and here {here}; use its cell.* keys, "
            "and a stem whose last layer is as wide"
        )
    return jax.tree.map_with_path(
        lambda path, own: stored.get(place(_name(path)) or "", own), weights
    )


def read_provenance(folder: Path) -> Provenance:
    if not (content := read_json(folder / "model.json", "config"))["config"]:
        raise UsageError(
            f"{folder}: holds weights alone; read it with load_model(folder, like=...)"
        )
    if content.pop("format") == 1:
        content = migrations.model(content)
    with user_input(file := folder / "trained.npy"):
        trained = np.load(file).astype("<u8").tobytes() if file.exists() else b""
    return Provenance(json.dumps(content, sort_keys=True), trained)


def open_model(name: str | os.PathLike | nnx.Module) -> tuple[Task, Any]:
    """The task, and the network with dropout off, of a stored model or one with its config."""
    if isinstance(name, nnx.Module):
        if not hasattr(name, "provenance"):
            raise UsageError("this model has no config; make it with load_model or build_model")
        return name.provenance.task(), dropout.for_inference(*dropout.take_apart(name))
    folder = find_model(name)
    task = (provenance := read_provenance(folder)).task()
    try:
        graph, shapes, streams = dropout.take_apart(nnx.eval_shape(lambda: task.build(nnx.Rngs(0))))
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        message = f"{folder}: cannot build its model ({error!r}); --load the file that adds it"
        raise UsageError(message) from error
    if streams:
        streams = dropout.reseeded(streams, jax.random.key(np.uint32(task.config.seed)))
    model = dropout.for_inference(graph, read_weights(folder, shapes), streams)
    model.provenance, model.precision = provenance, task.config.precision
    return task, model


def load_model(name: str | os.PathLike, like: nnx.Module | None = None) -> Any:
    """Read a trained network.

    Args:
        name: a shipped model's name, a workdir or a model folder.
        like: a module of the same structure, for a model that was saved without a config. It is
            left as it is, and the result has its mode. Any other model comes with dropout off.

    Returns:
        The Flax module. A picture model is called as `model(images, max_steps=N)`, on values from
        0 to 255 or from 0 to 1, and returns a `Pondered` whose output is the logits.
    """
    if like is None:
        return open_model(name)[1]
    weights = read_weights(find_model(name), nnx.state(like, dropout.WEIGHTS))
    nnx.update(model := nnx.clone(like), weights)
    return model
