"""A run's folder: one run at a time, and only with the config that it was started with."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from adrnn_jax.harness.config.schema import flatten, resolve
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store.buckets import Location
from adrnn_jax.harness.store.files import read_json, write_json
from adrnn_jax.harness.store.models import find_model

_MAY_CHANGE = ("train.steps", "run.", "test.")


def _as_begun(stored: dict[str, Any]) -> ConfigDict:
    """A stored config, with what its run did about each key that did not exist then."""
    config = resolve(stored)
    # The one default that mends a fault. The optimiser's stored state fits only the old way.
    if config.optimizer.name == "muon" and "matrices" not in stored["optimizer"]:
        config.optimizer.matrices = "all"
    return config


def has_checkpoint(folder: Path) -> bool:
    return any(path.name.isdecimal() for path in folder.glob("checkpoints/*"))


def _moved(model: str) -> bool:
    try:
        return not find_model(model)
    except UsageError:
        return bool(model)


def newer_keys(name: Location, config: ConfigDict) -> dict[str, Any]:
    """The keys that did not exist when the run there began, each with what it did then."""
    file = buckets.local(name, "config.json".__eq__) / "config.json"
    stored = read_json(file, "config")["config"] if file.is_file() else {}
    if stored.get("task") != config.task:
        return {}
    then, now = flatten(_as_begun(stored).to_dict()), flatten(config.to_dict())
    absent = then.keys() & now.keys() - flatten(stored).keys()
    return {
        key: then[key]
        for key in absent
        if then[key] != now[key] and not key.startswith(_MAY_CHANGE)
    }


def _check_config(name: Location, folder: Path, config: ConfigDict) -> None:
    stored = read_json(folder / "config.json", "config")["config"]
    if stored.get("task") == config.task:  # another task may not even be loaded
        stored = _as_begun(stored).to_dict()
    old, new = (flatten(json.loads(json.dumps(c))) for c in (stored, config.to_dict()))
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) == new.get(key) or key.startswith(_MAY_CHANGE):
            continue
        if key != "train.init_from" or not _moved(old.get(key, "")):
            raise UsageError(
                f"{name}: holds a run with {key}={old.get(key)!r}, not {new.get(key)!r}; "
                "repeat its config, or choose another --workdir"
            )


@contextlib.contextmanager
def claim(
    name: Location, config: ConfigDict, before_a_first_step: Callable[[], None]
) -> Iterator[tuple[Path, Callable[[], None]]]:
    """Yields a local folder, and a function that makes what has been written there last.

    Nothing is written until every check has passed, the caller's for a new run included.
    """
    mirror = buckets.Mirror(url) if (url := buckets.url_of(name)) else None
    folder = mirror.path if mirror else Path(name)
    if mirror and "config.json" in mirror.names():
        mirror.pull()
    if (folder / "config.json").exists():
        _check_config(name, folder, config)
    elif buckets.occupied(name):
        raise UsageError(f"{name}: holds other files; choose a new or empty --workdir")
    if not has_checkpoint(folder):
        if (folder / "model").exists() or (folder / "results.json").exists():
            raise UsageError(
                f"{name}: holds a trained model, but no checkpoint to resume from; to train it "
                f"further, choose another --workdir and add --config.train.init_from={name}"
            )
        before_a_first_step()
    with user_input(name):
        folder.mkdir(parents=True, exist_ok=True)
        try:  # the system frees it however the process ends
            held = filelock.FileLock(folder / ".lock").acquire(blocking=False)
        except filelock.Timeout as error:
            message = f"{name}: another run is using it; stop that, or choose another --workdir"
            raise UsageError(message) from error
    with held:
        if mirror:
            mirror.claim()
        if not (folder / "config.json").exists():  # first, so that no kill leaves a nameless run
            write_json(folder / "config.json", {"config": config.to_dict()})
        yield folder, mirror.push if mirror else lambda: None
