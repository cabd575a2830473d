"""The sets in a user's file or folder, with a hash of each example."""

import contextlib
import dataclasses
import functools
import hashlib
import os
import pickle
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import UInt64

from adrnn_jax.base.files import is_workdir
from adrnn_jax.base.lazy import joined
from adrnn_jax.base.task import UNNAMED, Sets, Task
from adrnn_jax.harness import signals
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store.buckets import Location

TRAIN = "train"
UNREADABLE = 2**64 - 1  # in place of a hash. It is never held out, and is skipped where it is used
CHUNK = 1024  # items between two looks for a signal

Hashes = UInt64[np.ndarray, " items"]


def find_data(location: Location) -> Path:
    if not (path := buckets.local(location)).exists():
        raise UsageError(f"{location}: no such file or folder; check the path")
    return path


def is_validation(name: str) -> bool:
    return name.lower() in ("val", "validation")


def _hash(tree: Any) -> int:
    digest = hashlib.blake2b(digest_size=8)
    for array in map(np.asarray, jax.tree.leaves(tree)):
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(pickle.dumps(array.tolist(), 5) if array.dtype == object else array.tobytes())
    return int.from_bytes(digest.digest())


def hashes(task: Task, items: Sequence) -> UInt64[np.ndarray, "2 items"]:
    """Of each item's input, and of its answer."""

    def chunk(start: int) -> list[tuple[int, ...]]:
        found = []
        for index in range(start, min(start + CHUNK, len(items))) if not signals.caught else ():
            try:
                found.append(tuple(map(_hash, task.identity(items[index]))))
            except (ValueError, OSError):
                found.append((UNREADABLE, UNREADABLE))
        return found

    with ThreadPoolExecutor(os.cpu_count()) as pool:  # decoding frees the interpreter's lock
        pairs = [pair for part in pool.map(chunk, range(0, len(items), CHUNK)) for pair in part]
    return np.array(pairs, "<u8").reshape(-1, 2).T


def digest_of_files(path: Path) -> str:
    """Of the names and the contents of the files there, apart from those of workdirs."""
    digest = hashlib.sha256()
    folders: Any = (
        os.walk(path.resolve(), followlinks=True)
        if path.is_dir()
        else [(path.parent, [], [path.name])]
    )
    for folder, inner, names in folders:
        inner[:] = sorted(x for x in inner if x[0] != "." and not is_workdir(Path(folder, x)))
        for name in sorted(x for x in names if x[0] != "."):
            with contextlib.suppress(OSError), Path(folder, name).open("rb") as file:
                digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@dataclasses.dataclass
class Data:
    """A task's items, as the user arranged them.

    Attributes:
        sets: by name. Items that belong to no set have joined `TRAIN`.
        named: whether the user made the training set, by naming it beside another.
        path: None if the task made them.
        from_tfds: whether they are a prepared TFDS set, whose items are examples already.
    """

    task: Task
    sets: Sets
    named: bool
    path: Path | None
    from_tfds: bool = False

    @functools.cached_property
    def hashes(self) -> dict[str, UInt64[np.ndarray, "2 items"]]:
        return {name: hashes(self.task, items) for name, items in self.sets.items()}

    @functools.cached_property
    def file_digests(self) -> dict[str, str]:
        return {"files": digest_of_files(self.path)} if self.path else {}

    def digests(self) -> dict[str, str]:
        """Of each set's inputs and answers, in their order, however the files hold them."""
        if self.path is None:  # the config says all
            return {}
        if self.from_tfds:
            return self.file_digests
        found = self.hashes.items()
        return {f"set {name}": hashlib.sha256(x.tobytes()).hexdigest() for name, x in found}


def _arranged(task: Task, found: Sequence | Sets, path: Path | None) -> Data:
    sets = dict(found) if isinstance(found, dict) else {UNNAMED: found}
    named = UNNAMED not in sets and len(sets) > 1
    if parts := [sets.pop(name) for name in list(sets) if name in (TRAIN, UNNAMED)]:
        sets = {TRAIN: joined(parts), **sets}
    return Data(task, sets, named, path)


def read(task: Task, path: Path) -> Data:
    if (path / "dataset_info.json").exists():
        from adrnn_jax.harness.store.data_sets import open_prepared  # TFDS loads slowly

        return Data(task, open_prepared(task, path), True, path, from_tfds=True)
    return _arranged(task, task.read(path), path)


def generated(task: Task) -> Data | None:
    """None if the task generates each batch."""
    return None if (found := task.own_data()) is None else _arranged(task, found, None)
