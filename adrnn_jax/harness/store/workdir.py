"""A run's folder: one run at a time, and only with the config that it was started with."""

import contextlib
import filecmp
import json
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from adrnn_jax.harness.config.schema import flatten, resolve, schema
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store.buckets import Location
from adrnn_jax.harness.store.files import read_json, write_json, write_whole
from adrnn_jax.harness.store.models import find_model

DATA = "data.npz"  # what `fit` was given
_MAY_CHANGE = ("train.steps", "run.", "test.", "validation.", "restarts.times")
_NEVER_HELD = ("run.", "test.")  # at an older run's value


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


def write_config(folder: Path, config: ConfigDict, newer: Collection[str] = ()) -> None:
    """`newer` are the keys from `newer_keys`, which the next resuming must know again."""
    write_json(folder / "config.json", {"config": config.to_dict(), "newer": sorted(newer)})


def newer_keys(name: Location, config: ConfigDict, by_hand: Collection[str]) -> dict[str, Any]:
    """The keys that did not exist when the run there began, each with what it did then.

    Those set `by_hand` are not among them: such a value stands, or is refused by `claim`.
    """
    file = buckets.local(name, "config.json".__eq__) / "config.json"
    content = read_json(file, "config") if file.is_file() else {"config": {}}
    if (stored := content["config"]).get("task") != config.task:
        return {}
    then, now = flatten(_as_begun(stored).to_dict()), flatten(config.to_dict())
    absent = (then.keys() - flatten(stored).keys()) | set(content.get("newer", ()))
    free = (*_NEVER_HELD, *(f"{key}." for key in by_hand))
    return {
        key: then[key]
        for key in sorted(absent & then.keys() & now.keys())
        if _as_stored(then[key]) != _as_stored(now[key]) and not f"{key}.".startswith(free)
    }


def _as_stored(value: Any) -> Any:
    return json.loads(json.dumps(value))


def _changes(folder: Path, config: ConfigDict) -> dict[str, tuple[Any, Any]]:
    """The stored and the new value of each key in which `config` differs from the run's."""
    stored = read_json(folder / "config.json", "config")["config"]
    if stored.get("task") == config.task:  # another task may not even be loaded
        stored = _as_begun(stored).to_dict()
    old, new = (flatten(_as_stored(c)) for c in (stored, config.to_dict()))
    pairs = {key: (old.get(key), new.get(key)) for key in sorted(old.keys() | new.keys())}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def is_finished(name: Location, config: ConfigDict, by_hand: Collection[str]) -> bool:
    """Whether training there with this config would have nothing left to do."""
    needed = "config.json", "results.json", "report.html"
    folder = buckets.local(name, needed.__contains__)
    if not all((folder / file).is_file() for file in needed):
        return False
    settled = set(newer_keys(folder, config, by_hand))
    if config.train.data:  # which may have filled in any key that was left to its default
        keys = schema(settings := flatten(config.to_dict())).items()
        settled |= {k for k, row in keys if k not in by_hand and settings.get(k) == row.default}
    changed = [key for key in _changes(folder, config).keys() - settled if key[:4] != "run."]
    return (
        not changed and read_json(folder / "results.json", "tests")["steps"] == config.train.steps
    )


def _check_config(
    name: Location, folder: Path, config: ConfigDict, derived: Collection[str]
) -> None:
    stored = flatten(read_json(folder / "config.json", "config")["config"])
    for key, (old, new) in _changes(folder, config).items():
        harmless = (
            key.startswith(_MAY_CHANGE)
            or (key in derived and key not in stored)
            or (key == "train.init_from" and _moved(old or ""))
            or (key == "train.data" and new == own_data(name) and (folder / DATA).is_file())
        )
        if not harmless:
            raise UsageError(
                f"{name}: holds a run with {key}={old!r}, not {new!r}; "
                "repeat its config, or choose another --workdir"
            )


def own_data(name: Location) -> str:
    """Where `fit` stores its data, as `train.data` names it."""
    return f"{url}/{DATA}" if (url := buckets.url_of(name)) else str(Path(name, DATA))


@contextlib.contextmanager
def claim(
    name: Location,
    config: ConfigDict,
    before_a_first_step: Callable[[], None],
    derived: Collection[str] = (),
    data: Path | None = None,
) -> Iterator[tuple[Path, Callable[[], None]]]:
    """Yields a local folder, and a function that makes what has been written there last.

    Nothing is written until every check has passed, the caller's for a new run included.

    Args:
        derived: the keys that follow from the data. A run that is older than one takes it on.
        data: a file to store there, unless it is there already.
    """
    mirror = buckets.Mirror(url) if (url := buckets.url_of(name)) else None
    folder = mirror.path if mirror else Path(name)
    if mirror and "config.json" in mirror.names():
        mirror.pull()
    if (folder / "config.json").exists():
        if data and (folder / DATA).exists() and not filecmp.cmp(folder / DATA, data, False):
            raise UsageError(f"{name}: holds a run on other data; choose another workdir")
        _check_config(name, folder, config, derived)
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
            write_config(folder, config)
        if data and not (folder / DATA).exists():
            write_whole(folder / DATA, data.read_bytes())
        yield folder, mirror.push if mirror else lambda: None
