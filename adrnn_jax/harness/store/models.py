"""A `model/` folder: `model.json` with the config, and `weights.npz` with arrays by path."""

import io
import zipfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from adrnn_jax.harness.config.schema import resolve
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.store.files import read_json, write_json, write_whole
from adrnn_jax.harness.task import Task, make_task

SHIPPED = Path(__file__).parents[2] / "weights"


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/").removesuffix("/value")


def save_model(folder: Path, config: ConfigDict, params: nnx.State) -> None:
    arrays: dict[str, Any] = {_name(p): np.asarray(x) for p, x in jax.tree.leaves_with_path(params)}
    packed = io.BytesIO()
    np.savez(packed, **arrays)
    folder.mkdir(exist_ok=True)
    write_whole(folder / "weights.npz", packed.getvalue())
    write_json(folder / "model.json", {"config": config.to_dict()})


def find_model(name: str | Path) -> Path:
    for folder in (Path(name), Path(name, "model"), SHIPPED / name):
        if (folder / "model.json").is_file():
            return folder
    shipped = ", ".join(sorted(path.parent.name for path in SHIPPED.glob("*/model.json")))
    raise UsageError(f"{name}: no model there; give a workdir, a model folder or one of {shipped}")


def read_weights(folder: Path, like: nnx.State) -> nnx.State:
    """The folder's weights, which must have the names and shapes of `like`."""
    file = folder / "weights.npz"
    try:
        with np.load(file) as stored:
            arrays = dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UsageError(f"{file}: not readable ({error}); restore it or train again") from error
    wanted = {(_name(path), x.shape) for path, x in jax.tree.leaves_with_path(like)}
    if odd := wanted ^ {(name, x.shape) for name, x in arrays.items()}:
        raise UsageError(f"{file}: {min(odd)[0]} does not fit; use the config it was trained with")
    return jax.tree.map_with_path(lambda path, _: jnp.asarray(arrays[_name(path)]), like)


def open_model(name: str | Path) -> tuple[Task, Any]:
    folder = find_model(name)
    task = make_task(resolve(read_json(folder / "model.json", "config")["config"]))
    try:
        graph, shapes = nnx.split(nnx.eval_shape(lambda: task.build(nnx.Rngs(0))))
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        message = f"{folder}: cannot build its model ({error!r}); --load the file that adds it"
        raise UsageError(message) from error
    return task, nnx.merge(graph, read_weights(folder, shapes))


def load_model(name: str | Path) -> Any:
    """Read a trained network.

    Args:
        name: a shipped model's name, a workdir or a `model/` folder.

    Returns:
        The Flax module. A picture model is called as `model(images, max_steps=N)` on `uint8`
        pictures, and returns a `Pondered` whose output is the logits.
    """
    return open_model(name)[1]
