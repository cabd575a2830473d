"""Data parallelism over every device of every process."""

import contextlib
import ctypes
import os
import platform
from typing import Any

import jax
import platformdirs
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from ml_collections import ConfigDict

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


def cache_programs() -> None:
    """Keep compiled programs between commands, unless JAX has been told where, or not to."""
    options = jax.config.values
    if not options["jax_compilation_cache_dir"] and options["jax_enable_compilation_cache"]:
        with contextlib.suppress(OSError):  # a read-only home only makes commands slower
            folder = platformdirs.user_cache_dir("adrnn-jax", ensure_exists=True)
            jax.config.update("jax_compilation_cache_dir", folder)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def split_cpu(batch_size: int) -> None:
    """Make a device of each core, as far as they divide the batch. Call it before any array exists.

    XLA spreads one small operation over cores poorly; a share of the batch each scales well.
    """
    chosen = (
        "device_count" in os.environ.get("XLA_FLAGS", "") or "JAX_NUM_CPU_DEVICES" in os.environ
    )
    if not chosen and not jax.distributed.is_initialized():
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        fits = [n for n in range(1, (cores or 1) + 1) if batch_size % n == 0]
        jax.config.update("jax_num_cpu_devices", max(fits))


def precision(config: ConfigDict) -> contextlib.AbstractContextManager:
    """Of the matrix products that this thread traces."""
    name = config.precision
    return contextlib.nullcontext() if name == "default" else jax.default_matmul_precision(name)


def make_mesh(batch_size: int, accumulate: int) -> Mesh:
    count = jax.device_count()
    if batch_size % (count * accumulate):
        raise UsageError(
            f"train.batch_size: {batch_size} does not divide among {count} devices in "
            f"{accumulate} parts (run.accumulate); use a multiple of {count * accumulate}"
        )
    return Mesh(jax.devices(), (BATCH,), axis_types=(AxisType.Auto,))


def own_rows(batch_size: int) -> range:
    """The rows of each batch that this process makes."""
    share = batch_size // jax.process_count()
    return range(jax.process_index() * share, (jax.process_index() + 1) * share)


def shard(mesh: Mesh, rows: Any) -> Any:
    return jax.make_array_from_process_local_data(NamedSharding(mesh, PartitionSpec(BATCH)), rows)


def replicate(mesh: Mesh, tree: Any) -> Any:
    everywhere = NamedSharding(mesh, PartitionSpec())
    return jax.make_array_from_process_local_data(everywhere, jax.device_get(tree))
