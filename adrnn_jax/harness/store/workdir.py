"""A run's folder: one run at a time, and only with the config that it was started with."""

import contextlib
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import filelock
from ml_collections import ConfigDict

from adrnn_jax.harness.config.schema import as_stored, resolve
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.store import buckets, migrations
from adrnn_jax.harness.store.buckets import Location
from adrnn_jax.harness.store.files import read_json, write_json, write_whole
from adrnn_jax.harness.store.logs import read_metrics
from adrnn_jax.harness.store.models import FILES, find_model
from adrnn_jax.presets import Settings

DATA = "data.npz"  # what `fit` was given
MAY_CHANGE = ("train.steps", "run.", "test.", "validation.", "restarts.times")
_RECORDS = re.compile(r"\w+\.json|report\.html|checkpoints/\d+/(notes/metadata|_CHECK\w+)")


class Stored(NamedTuple):
    """What a workdir says of its run, in today's format.

    Attributes:
        config: what the user asked for.
        pinned: the keys that a migration gave their values, which stand unless set by hand.
        data: the content of `data.json`: the sets' digests, the facts, and how it was split.
        kept: the number of the attempt whose model is the run's.
        results: the content of `results.json`, if the tests have been run.
        reported: whether there is a report.
        format: that of the files.
    """

    config: dict[str, Any]
    pinned: list[str]
    data: dict[str, Any] | None
    kept: int
    results: dict[str, Any] | None
    reported: bool
    format: int


def read_config(folder: Path) -> dict[str, Any]:
    content = read_json(folder / "config.json", "config")
    return content | migrations.config(content) if content["format"] == 1 else content


def read(name: Location, task: str | None = None) -> Stored | None:
    """None if no run has begun there. One of another `task` is refused."""
    folder = buckets.local(name, lambda file: bool(_RECORDS.fullmatch(file)))
    if not (folder / "config.json").is_file():
        return None

    def optional(file: str, key: str, kind: type = dict) -> Any:
        return read_json(folder / file, key, kind) if (folder / file).is_file() else None

    raw = read_json(folder / "config.json", "config")
    if task not in (None, stored_task := raw["config"].get("task")):
        raise _other_run(name, "task", stored_task, task)
    content, results = read_config(folder), optional("results.json", "tests")
    if results and results.pop("format") == 1:
        results = migrations.results(results, content["config"])
    if raw["format"] == 1:
        data, kept = migrations.data(raw, folder), (results or {}).get("kept_restart", 0)
    else:
        data = optional("data.json", "facts")
        kept = (optional("kept.json", "attempt", int) or {}).get("attempt", 0)
    reported = (folder / "report.html").is_file()
    return Stored(
        content["config"], content["pinned"], data, kept, results, reported, raw["format"]
    )


def kept_metrics(folder: Path, stored: Stored) -> list[dict[str, float]]:
    return read_metrics(
        migrations.attempt_folder(folder, stored.kept) if stored.format == 1 else folder
    )


def pinned_values(stored: Stored, config: ConfigDict, by_hand: Collection[str]) -> Settings:
    """The stored values that stand in place of this config's."""
    then, now = as_stored(resolve(stored.config)), as_stored(config)
    return {
        key: then[key]
        for key in stored.pinned
        if key in then and key in now and then[key] != now[key]
        if key not in by_hand or migrations.was_found(key, then[key], now[key])
    }


def _moved(model: str) -> bool:
    try:
        return not find_model(model)
    except UsageError:
        return bool(model)


def changes(stored: dict[str, Any], config: ConfigDict) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each key that differs, and bears on the results.

    The place of the data does not, since its content is checked.
    """
    old, new = as_stored(resolve(stored)), as_stored(config)
    pairs = {key: (old.get(key), new.get(key)) for key in sorted(old.keys() | new.keys())}
    return {
        key: (then, now)
        for key, (then, now) in pairs.items()
        if then != now
        and not key.startswith("run.")
        and not (key == "train.data" and then and now)
        and not (key == "train.init_from" and _moved(then or ""))
    }


def is_finished(stored: Stored | None, config: ConfigDict) -> bool:
    """Whether training there with this config would have nothing left to do."""
    if not (stored and stored.results and stored.reported):
        return False
    return not changes(stored.results["config"], config) and not changes(stored.config, config)


def _other_run(name: Location, key: str, old: Any, new: Any) -> UsageError:
    return UsageError(
        f"{name}: holds a run with {key}={old!r}, not {new!r}; "
        "repeat its config, or choose another --workdir"
    )


def check_config(name: Location, stored: Stored, config: ConfigDict) -> None:
    for key, (old, new) in changes(stored.config, config).items():
        if not key.startswith(MAY_CHANGE):
            raise _other_run(name, key, old, new)
    old, new = stored.config["train"]["data"], config.train.data
    if old != new and not (stored.data or {}).get("digests") and new != own_data(name):
        raise _other_run(name, "train.data", old, new)  # its content cannot be checked


def own_data(name: Location) -> str:
    """Where `fit` stores its data, as `train.data` names it."""
    return f"{url}/{DATA}" if (url := buckets.url_of(name)) else str(Path(name, DATA))


def attempt_folder(folder: Path, number: int) -> Path:
    return folder / "attempts" / str(number)


def _has_checkpoint(folder: Path) -> bool:
    return any(path.name.isdecimal() for path in folder.glob("checkpoints/*"))


def _check_resumable(name: Location, folder: Path, stored: Stored | None) -> bool:
    """Whether the run has a checkpoint. One whose model would be lost without it is refused."""
    first = folder if stored and stored.format == 1 else attempt_folder(folder, 0)
    trained = [x.parent for x in folder.glob("*/[0-9]*/model")]
    trained += [first] * ((folder / "model").exists() or (folder / "results.json").exists())
    if not all(map(_has_checkpoint, trained)):
        raise UsageError(
            f"{name}: holds a trained model, but no checkpoint to resume from; to train it "
            f"further, choose another --workdir and add --config.train.init_from={name}"
        )
    return _has_checkpoint(first)


class Claimed(NamedTuple):
    """A local folder, the run that it held, and a function that makes what is written last."""

    folder: Path
    stored: Stored | None
    persist: Callable[[], None]


@contextlib.contextmanager
def claim(
    name: Location, config: ConfigDict, before_a_first_step: Callable[[], object]
) -> Iterator[Claimed]:
    """Nothing is written until every check has passed, the caller's for a new run included."""
    mirror = buckets.Mirror(url) if (url := buckets.url_of(name)) else None
    folder = mirror.path if mirror else Path(name)
    if mirror and "config.json" in mirror.names():
        mirror.pull()
    if not (stored := read(folder)) and buckets.occupied(name):
        raise UsageError(f"{name}: holds other files; choose a new or empty --workdir")
    if not _check_resumable(name, folder, stored):
        before_a_first_step()
    with user_input(name):
        folder.mkdir(parents=True, exist_ok=True)
        try:  # the system frees it however the process ends
            held = filelock.FileLock(folder / ".lock").acquire(blocking=False)
        except filelock.Timeout as error:
            message = f"{name}: another run is using it; stop that, or choose another --workdir"
            raise UsageError(message) from error
    with held:
        if stored := read(folder, config.task):  # again, since another may have just ended
            check_config(name, stored, config)
        if mirror:
            mirror.claim()
        yield Claimed(folder, stored, mirror.push if mirror else lambda: None)


def write_config(folder: Path, config: dict[str, Any], pinned: Collection[str] = ()) -> None:
    write_json(folder / "config.json", {"config": config, "pinned": sorted(pinned)})


def write_kept(folder: Path, number: int) -> None:
    write_json(folder / "kept.json", {"attempt": number})


def copy_file(source: Path, target: Path) -> None:
    """Unless it is the same already."""
    content = source.read_bytes()
    if not target.exists() or target.read_bytes() != content:
        target.parent.mkdir(exist_ok=True)
        write_whole(target, content)


def publish(folder: Path, number: int) -> None:
    """Copy this attempt's models and learning curves to the top of the workdir."""
    attempt = attempt_folder(folder, number)
    for name in ("metrics.jsonl", *(f"{x}/{file}" for x in ("best", "model") for file in FILES)):
        if (attempt / name).exists():
            copy_file(attempt / name, folder / name)
    if not (attempt / "best").exists():
        shutil.rmtree(folder / "best", ignore_errors=True)
