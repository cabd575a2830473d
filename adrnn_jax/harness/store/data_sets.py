"""`adrnn generate`, and reading what it prepares.

A task's `data_set()` is a module with a TFDS `Builder`, `decode(record)` to turn one of its records
back into an example, and `write_original(builder, split, path)` for the layout without TFDS.
"""

import os
import posixpath
import shutil
from pathlib import Path

from ml_collections import ConfigDict

from adrnn_jax.base.lazy import mapped
from adrnn_jax.base.task import Sets, Task
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store.buckets import Location
from adrnn_jax.harness.task import make_task

try:
    import tensorflow_datasets as tfds
except ImportError as error:
    raise UsageError("TensorFlow Datasets is missing; install the extra adrnn-jax[tfds]") from error

SETS = {"pathfinder": "pathfinder", "mazes": "mazes", "dfs_traces": "recursion"}  # and their tasks


def generate(name: str, location: Location, examples: int | None, original: str | None) -> str:
    """Write the set NAME/CONFIG under `location`, whole or not at all, and return its folder."""
    kind, _, difficulty = name.partition("/")
    if kind not in SETS:
        raise UsageError(f"{name}: no such data set; start with one of {', '.join(SETS)}")
    module = make_task(ConfigDict({"task": SETS[kind]})).data_set()
    if difficulty not in (known := module.Builder.builder_configs):
        raise UsageError(f"{name}: no such difficulty; use {kind}/ and one of {', '.join(known)}")
    with user_input(location), buckets.output(location) as out:
        builder = module.Builder(config=difficulty, data_dir=out, file_format="array_record")
        if examples:
            builder.sizes = {split: min(examples, size) for split, size in builder.sizes.items()}
        folder = out / f"{kind}_{difficulty}_{original}" if original else Path(builder.data_dir)
        named = posixpath.join(os.fspath(location), folder.relative_to(out).as_posix())
        if folder.exists() or buckets.occupied(named):
            raise UsageError(f"{named}: already exists; remove it, or choose another --out")
        if original:
            draft = folder.with_name(f".{folder.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            module.write_original(builder, original, draft)
            draft.rename(folder)
        else:
            offline = tfds.download.DownloadConfig(try_download_gcs=False)
            builder.download_and_prepare(download_config=offline)
    return named


def open_prepared(task: Task, path: Path) -> Sets:
    module, builder = task.data_set(), tfds.builder_from_directory(path)
    if builder.name != module.Builder.name:
        raise UsageError(f"{path}: holds {builder.name}; this task needs {module.Builder.name}")
    names = {"train": "train", "test": "test split"}
    return {x: mapped(module.decode, builder.as_data_source(split)) for split, x in names.items()}
