"""Batches for the trainer: from the task's generator, or streamed from `train.data`."""

import contextlib
import functools
import hashlib
import itertools
import logging
import math
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from adrnn_jax.base.lazy import Lazy
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store.buckets import Location
from adrnn_jax.harness.task import Task, extra
from adrnn_jax.presets import Settings

log = logging.getLogger("adrnn")
MOST_SKIPS = 100  # unreadable examples in a row
GOLDEN = (1 + 5**0.5) / 2


def find_data(location: Location) -> Path:
    if not (path := buckets.local(location)).exists():
        raise UsageError(f"{location}: no such file or folder; check the path")
    return path


def fingerprint(path: Path, skip: Path) -> str:
    """Of the names and the contents of the files there, apart from those under `skip`."""
    digest, skip = hashlib.sha256(), skip.resolve()
    folders: Any = (
        os.walk(path.resolve(), followlinks=True)
        if path.is_dir()
        else [(path.parent, [], [path.name])]
    )
    for folder, inner, names in folders:
        inner[:] = sorted(x for x in inner if x[0] != "." and Path(folder, x) != skip)
        for name in sorted(x for x in names if x[0] != "."):
            with contextlib.suppress(OSError), Path(folder, name).open("rb") as file:
                digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _is_prepared(path: Path) -> bool:
    return (path / "dataset_info.json").exists()


def open_data(task: Task, path: Path, split: str) -> Sequence:
    """The examples in a file or folder, or in this split of a prepared TFDS set."""
    with user_input(path):
        if not _is_prepared(path):
            return extra(task, "read")(path)
        from adrnn_jax.harness.store.data_sets import open_prepared  # TFDS loads slowly

        records, decode = open_prepared(task, path, split)
        return Lazy(len(records), lambda i: decode(records[i]))


@functools.lru_cache(4)
def _shuffle(seed: int, epoch: int, size: int) -> tuple[int, int]:
    """The stride and offset of an order that visits each example once, and takes no memory."""
    rng = np.random.default_rng([seed, epoch])
    while math.gcd(stride := int(rng.integers(1, size + 1)), size) != 1:
        pass
    return stride, int(rng.integers(size))


def _draw(source: Sequence, seed: int, first: int, row: int) -> Any:
    epoch, place = divmod(first + row, len(source))
    stride, offset = _shuffle(seed, epoch, len(source))
    for skips in range(min(MOST_SKIPS, len(source))):
        try:
            return source[(stride * place + offset + skips) % len(source)]
        except ValueError as error:
            log.warning("skipped %s", error)
    raise UsageError("train.data: its examples are not readable; see the warnings above")


def _scattered(source: Sequence, places: range) -> Lazy:
    """These places of a fixed order, in which any stretch is spread evenly over the set."""
    size = len(source)
    stride = next(n for n in itertools.count(round(size / GOLDEN)) if math.gcd(n, size) == 1)
    return Lazy(len(places), lambda i: source[stride * places[i] % size])


def split(task: Task, path: Path | None) -> tuple[Settings, Sequence | None, dict[str, Sequence]]:
    """As `Extras.split`, for any task, with or without `train.data`."""
    if path is None:
        with user_input():
            return getattr(task, "own_split", lambda: None)() or ({}, None, {})
    if hasattr(task, "split"):
        with user_input(path):
            return task.split(path)
    source, config = open_data(task, path, "train"), task.config
    most = int(np.max(config.test.get("examples", sys.maxsize)))
    if _is_prepared(path):
        tests = open_data(task, path, "test")
        return {}, source, {"test split": Lazy(min(len(tests), most), tests.__getitem__)}
    if not config.train.held_out or (size := len(source)) < 2:
        return {}, source, {}
    held = min(max(1, round(config.train.held_out * size)), size - 1)
    tests = _scattered(source, range(min(held, most)))
    return {}, _scattered(source, range(held, size)), {"held out": tests}


def batch_maker(task: Task, rows: range, source: Sequence | None = None) -> Callable[[int], Any]:
    """step -> these rows of its batch. Bad data is refused here, before a run has begun."""
    config, size = task.config, task.config.train.batch_size
    if source is None:
        with user_input():  # a task may have no generator
            task.batch(0, rows, None)
        return lambda step: task.batch(step, rows, None)

    def make(step: int) -> Any:
        examples = Lazy(size, functools.partial(_draw, source, config.seed, step * size))
        with user_input(config.train.data):
            return task.batch(step, rows, examples)

    make(config.train.steps - 1)  # the first steps may be on generated examples
    return make
