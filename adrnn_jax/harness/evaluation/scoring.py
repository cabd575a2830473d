"""Score a model on a set of examples, each exactly once, on every device of every process."""

import logging
import queue
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from adrnn_jax.base.task import Record, Task
from adrnn_jax.harness import hosts, signals
from adrnn_jax.harness.devices import precision

log = logging.getLogger("adrnn")
CHUNK = 128


def _readable(examples: Sequence, indices: range) -> dict[int, Any]:
    found = {}
    for index in indices:
        try:
            found[index] = examples[index]
        except ValueError as error:
            log.warning("skipped %s", error)
    return found


def _plain(key: str, value: Any) -> Any:
    """As JSON, in which records pass between processes. A private value keeps its axes."""
    array = np.asarray(value)
    return array.item() if array.size == 1 and key[:1] != "_" else array.tolist()


def as_scored(model: Any) -> Any:
    """On the first device, so that the programs which `score` has compiled serve again."""
    return jax.device_put(jax.device_get(model), jax.local_devices()[0])


def score(
    task: Task,
    model: Any,
    examples: Sequence,
    max_steps: int | None = None,
    title: str = "",
    stoppable: bool = True,
    **options: Any,
) -> list[Record]:
    """One record for each readable example, in order, with its `index`.

    If it is `stoppable`, a signal that the trainer has put off ends it. `options` are the
    task's.
    """
    devices = jax.local_devices()
    idle: queue.SimpleQueue = queue.SimpleQueue()
    for device in devices:
        idle.put((device, jax.device_put(jax.device_get(model), device)))

    def work(indices: range) -> list[Record]:
        if (stoppable and signals.caught) or not (chunk := _readable(examples, indices)):
            return []
        device, copy = idle.get()
        try:
            with jax.default_device(device), precision(task.config):
                records = task.score(copy, list(chunk.values()), max_steps, **options)
        finally:
            idle.put((device, copy))
        bar.update(len(indices))
        return [
            {"index": index} | {key: _plain(key, x) for key, x in record.items()}
            for index, record in zip(chunk, records, strict=True)
        ]

    own = range(jax.process_index(), len(examples), jax.process_count())
    turns = 4 * len(devices) if len(devices) > 1 else 1  # so that devices finish together
    size = max(1, min(CHUNK, len(own) // turns))
    chunks = [own[start : start + size] for start in range(0, len(own), size)]
    bar = tqdm(total=len(own), desc=title, leave=False, disable=None if hosts.leads() else True)
    with bar, ThreadPoolExecutor(len(devices)) as pool:
        records = [record for part in pool.map(work, chunks) for record in part]
    if stoppable:
        hosts.stop_if_signalled("the model is saved, and the same command finishes its tests")
    everyone = (record for part in hosts.gather(records) for record in part)
    return sorted(everyone, key=lambda record: record["index"])
