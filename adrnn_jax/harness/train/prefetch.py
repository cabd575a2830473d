"""Make batches ahead of the devices. Each depends only on its step, so any worker may make it."""

import collections
import contextlib
import logging
import signal
from collections.abc import Callable, Generator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

import jax
import loky

log = logging.getLogger("adrnn")
MOST_WORKERS = 12  # that are started unasked; each imports JAX
IDLE = 60  # seconds after which a worker leaves, so that none outlives a killed run for long

Make = Callable[[int], Any]
_make: Make  # in a worker


def default_workers() -> int:
    """On a CPU the cores are busy with training."""
    return 0 if jax.default_backend() == "cpu" else min(loky.cpu_count() - 1, MOST_WORKERS)


def _start(make: Make) -> None:
    global _make
    _make = make
    for number in (signal.SIGINT, signal.SIGTERM):  # the trainer decides when to stop
        signal.signal(number, signal.SIG_IGN)


def _in_worker(step: int) -> Any:
    return _make(step)


def _ahead(pool: Executor, make: Make, steps: range, count: int) -> Generator[Any, None, None]:
    pending: collections.deque[Future] = collections.deque()
    with pool:
        for step in steps:
            pending.append(pool.submit(make, step))
            if len(pending) > count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def prefetched(make: Make, steps: range, workers: int = 0) -> Generator[Any, None, None]:
    """`map(make, steps)`, made in so many processes, or on one thread."""
    if workers:
        options = {"initializer": _start, "initargs": (make,), "env": {"JAX_PLATFORMS": "cpu"}}
        pool = loky.ProcessPoolExecutor(workers, timeout=IDLE, **options)
        try:
            with contextlib.closing(_ahead(pool, _in_worker, steps, workers + 2)) as batches:
                for batch in batches:
                    steps = steps[1:]
                    yield batch
        except Exception as error:  # a user's task need not survive pickling
            log.warning("a worker failed (%.200r), so one thread makes the batches", error)
    yield from _ahead(ThreadPoolExecutor(1), make, steps, 3)
