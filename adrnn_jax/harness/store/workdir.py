"""Claim a workdir: one run at a time, and only with the config that it was started with."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

import filelock
from ml_collections import ConfigDict

from adrnn_jax.harness.config.schema import flatten, resolve
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.store.files import read_json, write_json

_MAY_CHANGE = ("train.steps", "run.", "test.")


def check_config(workdir: Path, config: ConfigDict) -> None:
    """Refuse a folder that holds another run, or someone's files. Writes nothing."""
    if not (workdir / "config.json").exists():
        if workdir.is_file() or any(workdir.glob("[!.]*")):
            raise UsageError(f"{workdir}: holds other files; choose a new or empty --workdir")
        return
    stored = read_json(workdir / "config.json", "config")["config"]
    if stored.get("task") == config.task:  # another task may not even be loaded
        stored = resolve(stored).to_dict()
    old, new = (flatten(json.loads(json.dumps(c))) for c in (stored, config.to_dict()))
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key) and not key.startswith(_MAY_CHANGE):
            raise UsageError(
                f"{workdir}: holds a run with {key}={old.get(key)!r}, not {new.get(key)!r}; "
                "repeat its config, or choose another --workdir"
            )


@contextlib.contextmanager
def lock(workdir: Path, config: ConfigDict) -> Iterator[None]:
    """Hold the workdir's lock, which the system frees however the process ends."""
    with user_input(workdir):
        workdir.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(workdir / ".lock").acquire(blocking=False)
        except filelock.Timeout as error:
            message = f"{workdir}: another run is using it; stop that, or choose another --workdir"
            raise UsageError(message) from error
    with held:
        if not (workdir / "config.json").exists():  # first, so that no kill leaves a nameless run
            write_json(workdir / "config.json", {"config": config.to_dict()})
        yield
