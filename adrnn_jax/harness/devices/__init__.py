"""Data parallelism over every device of every process."""

import contextlib
import ctypes
import importlib
import logging
import math
import os
import platform
from typing import Any

import jax
import numpy as np
import threadpoolctl
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Int
from ml_collections import ConfigDict

from adrnn_jax.harness.devices.cache import cache_programs as cache_programs
from adrnn_jax.harness.errors import UsageError

log = logging.getLogger("adrnn")
BATCH = "batch"


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. XLA:CPU frees its scratch memory after every call, and taking
    it back from the kernel, page by page, can cost a quarter of a training step.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8  # from <malloc.h>
        for option, value in [(trim_threshold, -1), (mmap_max, 0), (arena_max, 1)]:
            ctypes.CDLL(None).mallopt(option, value)


def one_blas_thread() -> contextlib.AbstractContextManager:
    """After each call of LAPACK, such as SOAP makes, the other threads of OpenBLAS spin. They take
    cores from XLA, which can double the time of a small update.
    """
    importlib.import_module("scipy.linalg")  # JAX would load its LAPACK only after the limit is set
    return threadpoolctl.threadpool_limits(1, "blas")


def _most_dividing(count: int, most: int) -> int:
    return max(n for n in range(1, most + 1) if count % n == 0)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def split_cpu(batch_size: int) -> None:
    """Make a device of each core, as far as they divide the batch, unless JAX has started.

    XLA spreads one small operation over cores poorly; a share of the batch each scales well.
    """
    flags, number = os.environ.get("XLA_FLAGS", ""), jax.config.values["jax_num_cpu_devices"]
    if "device_count" not in flags and number < 0 and not jax.distributed.is_initialized():
        with contextlib.suppress(RuntimeError):  # it has started
            jax.config.update("jax_num_cpu_devices", _most_dividing(batch_size, _cores()))


def compiler_options(mesh: Mesh) -> dict[str, Any]:
    """For training. LLVM's higher levels make compiling longer, and a step no shorter."""
    if jax.default_backend() != "cpu":
        return {}
    options: dict[str, Any] = {"xla_backend_optimization_level": 1}
    if mesh.size >= _cores():  # no core is free to take a part of an operation
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    return options


def precision(config: ConfigDict) -> contextlib.AbstractContextManager:
    """Of the matrix products that this thread traces."""
    name = config.precision
    return contextlib.nullcontext() if name == "default" else jax.default_matmul_precision(name)


def _shares(batch_size: int, accumulate: int) -> int:
    """Into how many shares, one for a device, a batch is divided."""
    if batch_size % accumulate:
        raise UsageError(
            f"train.batch_size: {batch_size} does not divide into {accumulate} parts "
            f"(run.accumulate); use a multiple of {accumulate}"
        )
    divide = _most_dividing if jax.process_count() == 1 else math.gcd
    return divide(batch_size // accumulate, jax.device_count())


def make_mesh(batch_size: int, accumulate: int) -> Mesh:
    """One process leaves out the devices that get no share. Several must all take part."""
    shares, count = _shares(batch_size, accumulate), jax.device_count()
    alone = jax.process_count() == 1
    if (
        shares < count
        and not (alone and jax.default_backend() == "cpu")
        and not jax.process_index()
    ):
        log.warning(
            f"a batch of {batch_size} is divided among {shares} of the {count} devices; for all "
            f"to help, make train.batch_size a multiple of {count * accumulate}"
        )
    return Mesh(jax.devices()[: shares if alone else count], (BATCH,), axis_types=(AxisType.Auto,))


def own_rows(batch_size: int, accumulate: int) -> Int[np.ndarray, " rows"]:
    """The rows of each batch that this process's devices get, in their order.

    With fewer shares than devices, each goes to equally many, which leaves the mean as it is.
    """
    shares = np.arange(batch_size).reshape(_shares(batch_size, accumulate), -1)
    copies = 1 if jax.process_count() == 1 else jax.device_count() // len(shares)
    return shares.repeat(copies, 0).reshape(jax.process_count(), -1)[jax.process_index()]


def shard(mesh: Mesh, rows: Any) -> Any:
    """This process's rows, on its devices. It waits for no other, so any thread may call it."""
    by_rows = NamedSharding(mesh, PartitionSpec(BATCH))
    return jax.block_until_ready(jax.make_array_from_process_local_data(by_rows, rows))


def replicate(mesh: Mesh, tree: Any) -> Any:
    everywhere = NamedSharding(mesh, PartitionSpec())
    return jax.make_array_from_process_local_data(everywhere, jax.device_get(tree))
