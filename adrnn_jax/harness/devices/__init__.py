"""Data parallelism over every device of every process."""

import contextlib
import ctypes
import os
import platform
from typing import Any

import jax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from ml_collections import ConfigDict

from adrnn_jax.harness.devices.cache import cache_programs as cache_programs
from adrnn_jax.harness.errors import UsageError

BATCH = "batch"


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. XLA:CPU frees its scratch memory after every call, and taking
    it back from the kernel, page by page, can cost a quarter of a training step.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8  # from <malloc.h>
        for option, value in [(trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1)]:
            ctypes.CDLL(None).mallopt(option, value)


def _most_dividing(count: int, most: int) -> int:
    return max(n for n in range(1, most + 1) if count % n == 0)


def split_cpu(batch_size: int) -> None:
    """Make a device of each core, as far as they divide the batch, unless JAX has started.

    XLA spreads one small operation over cores poorly; a share of the batch each scales well.
    """
    flags, number = os.environ.get("XLA_FLAGS", ""), jax.config.values["jax_num_cpu_devices"]
    if "device_count" not in flags and number < 0 and not jax.distributed.is_initialized():
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with contextlib.suppress(RuntimeError):  # it has started
            jax.config.update("jax_num_cpu_devices", _most_dividing(batch_size, cores or 1))


def precision(config: ConfigDict) -> contextlib.AbstractContextManager:
    """Of the matrix products that this thread traces."""
    name = config.precision
    return contextlib.nullcontext() if name == "default" else jax.default_matmul_precision(name)


def make_mesh(batch_size: int, accumulate: int) -> Mesh:
    count = jax.device_count()
    if jax.default_backend() == "cpu" and jax.process_count() == 1:
        count = _most_dividing(batch_size // accumulate or 1, count)  # split for an earlier run
    if batch_size % (count * accumulate):
        raise UsageError(
            f"train.batch_size: {batch_size} does not divide among {count} devices in "
            f"{accumulate} parts (run.accumulate); use a multiple of {count * accumulate}"
        )
    return Mesh(jax.devices()[:count], (BATCH,), axis_types=(AxisType.Auto,))


def own_rows(batch_size: int) -> range:
    """The rows of each batch that this process makes."""
    share = batch_size // jax.process_count()
    return range(jax.process_index() * share, (jax.process_index() + 1) * share)


def shard(mesh: Mesh, rows: Any) -> Any:
    """This process's rows, on its devices. It waits for no other, so any thread may call it."""
    by_rows = NamedSharding(mesh, PartitionSpec(BATCH))
    return jax.block_until_ready(jax.make_array_from_process_local_data(by_rows, rows))


def replicate(mesh: Mesh, tree: Any) -> Any:
    everywhere = NamedSharding(mesh, PartitionSpec())
    return jax.make_array_from_process_local_data(everywhere, jax.device_get(tree))
