"""Make batches ahead of the devices. Each depends only on its step, so any worker may make it."""

import collections
import contextlib
import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

import jax
import loky

log = logging.getLogger("adrnn")
MOST_WORKERS = 12  # that are started unasked; each imports JAX
AHEAD = 3  # batches that wait on the devices

Make = Callable[[int], Any]
_make: Make  # in a worker


def default_workers() -> int:
    """On a CPU the cores are busy with training."""
    return 0 if jax.default_backend() == "cpu" else min(loky.cpu_count() - 1, MOST_WORKERS)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:  # an orphan is given another
        time.sleep(0.2)
    os._exit(1)


def _start(make: Make, parent: int) -> None:
    global _make
    _make = make
    for number in (signal.SIGINT, signal.SIGTERM):  # the trainer decides when to stop
        signal.signal(number, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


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


def _made(make: Make, steps: range, workers: int) -> Generator[Any, None, None]:
    if workers:
        options = {"initializer": _start, "initargs": (make, os.getpid())}
        pool = loky.ProcessPoolExecutor(workers, env={"JAX_PLATFORMS": "cpu"}, **options)
        try:
            with contextlib.closing(_ahead(pool, _in_worker, steps, workers + 2)) as batches:
                for batch in batches:
                    steps = steps[1:]
                    yield batch
        except Exception as error:  # a user's task need not survive pickling
            log.warning("a worker failed (%.200r), so one thread makes the batches", error)
    yield from map(make, steps)


def prefetched(
    make: Make, steps: range, workers: int = 0, send: Callable[[Any], Any] = lambda rows: rows
) -> Generator[Any, None, None]:
    """`send(make(step))` for each step. One thread sends, and makes too if there are no workers."""
    with contextlib.closing(_made(make, steps, workers)) as made:
        yield from _ahead(ThreadPoolExecutor(1), lambda _: send(next(made)), steps, AHEAD)
