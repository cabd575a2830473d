"""Batches for the trainer: from the task's generator, or streamed from a data set."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from adrnn_jax.base.lazy import Lazy
from adrnn_jax.base.task import Task
from adrnn_jax.harness.data.splits import NO_DATA, Splits
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.store import migrations

log = logging.getLogger("adrnn")
MOST_SKIPS = 100  # unreadable examples in a row
VARIED = 1  # ends a seed, which would otherwise be the same without its last zeros

Shuffle = Callable[[int, int, int], np.ndarray]  # (seed, epoch, size) -> a permutation


@functools.lru_cache(4)
def _shuffle(seed: int, epoch: int, size: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(size)


def _draw(source: Sequence, shuffle: Shuffle, seed: int, first: int, row: int) -> Any:
    epoch, place = divmod(first + row, len(source))
    order = shuffle(seed, epoch, len(source))
    for skips in range(min(MOST_SKIPS, len(source))):
        try:
            return source[int(order[(place + skips) % len(source)])]
        except ValueError as error:
            log.warning("skipped %s", error)
    raise UsageError("train.data: its examples are not readable; see the warnings above")


def rows_maker(task: Task, rows: Int[np.ndarray, " rows"], splits: Splits) -> Callable[[int], Any]:
    """As `batch_maker`, for rows that may repeat."""
    make = batch_maker(task, span := range(rows.min(), rows.max() + 1), splits)
    if len(span) == len(rows):
        return make
    return lambda step: jax.tree.map(lambda x: x[rows - span.start], make(step))


def batch_maker(task: Task, rows: range, splits: Splits = NO_DATA) -> Callable[[int], Any]:
    """step -> these rows of its batch. Bad data is refused here, before a run has begun."""
    config, size, source = task.config, task.config.train.batch_size, splits.train
    if source is None:
        with user_input():  # a task may have no generator
            task.batch(0, rows, None)
        return lambda step: task.batch(step, rows, None)
    shuffle = migrations.shuffle if splits.record["split"].get("format") == 1 else _shuffle

    def make(step: int) -> Any:
        def example(row: int) -> Any:
            if splits.missed and (step + row) % 2:
                return _draw(splits.missed, shuffle, config.seed, step * size, row)
            drawn = _draw(source, shuffle, config.seed, step * size, row)
            return task.varied(drawn, (config.seed, step, row, VARIED))

        examples = Lazy(size, example)
        with user_input(config.train.data):
            return task.batch(step, rows, examples)

    make(config.train.steps - 1)  # the first steps may be on generated examples
    return make
