"""Score a model on a set of examples, each exactly once, on every device of every process."""

import logging
import queue
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from adrnn_jax.harness import hosts, signals
from adrnn_jax.harness.devices import precision
from adrnn_jax.harness.task import Task, with_options

log = logging.getLogger("adrnn")
Record = dict[str, Any]
CHUNK = 128


def _readable(examples: Sequence, indices: range) -> dict[int, Any]:
    found = {}
    for index in indices:
        try:
            found[index] = examples[index]
        except ValueError as error:
            log.warning("skipped %s", error)
    return found


def score(
    task: Task,
    model: Any,
    examples: Sequence,
    max_steps: int | None = None,
    title: str = "",
    threshold: float | None = None,
) -> list[Record]:
    """One record for each readable example, in order, with its `index`."""
    score_chunk = with_options(task, "score", threshold=threshold)
    devices = jax.local_devices()
    idle: queue.SimpleQueue = queue.SimpleQueue()
    for device in devices:
        idle.put((device, jax.device_put(jax.device_get(model), device)))

    def work(indices: range) -> list[Record]:
        if signals.caught or not (chunk := _readable(examples, indices)):
            return []
        device, copy = idle.get()
        try:
            with jax.default_device(device), precision(task.config):
                records = score_chunk(copy, list(chunk.values()), max_steps)
        finally:
            idle.put((device, copy))
        bar.update(len(indices))
        return [
            {"index": index} | {key: np.asarray(x).item() for key, x in record.items()}
            for index, record in zip(chunk, records, strict=True)
        ]

    own = range(jax.process_index(), len(examples), jax.process_count())
    turns = 4 * len(devices) if len(devices) > 1 else 1  # so that devices finish together
    size = max(1, min(CHUNK, len(own) // turns))
    chunks = [own[start : start + size] for start in range(0, len(own), size)]
    bar = tqdm(total=len(own), desc=title, leave=False, disable=None if hosts.leads() else True)
    with bar, ThreadPoolExecutor(len(devices)) as pool:
        records = [record for part in pool.map(work, chunks) for record in part]
    hosts.stop_if_signalled("the model is saved, and the same command finishes its tests")
    everyone = (record for part in hosts.gather(records) for record in part)
    return sorted(everyone, key=lambda record: record["index"])


def summarise(records: Sequence[Record]) -> dict[str, float]:
    """Counts and means. A task's further truth values and `*_accuracy` records are averaged too."""

    def mean(key: str) -> float:
        return statistics.fmean(record[key] for record in records)

    if nan := sum(record.get("reason") == "nan" for record in records):
        log.warning("%d of %d examples ended in a NaN", nan, len(records))
    return {
        "examples": len(records),
        "accuracy": mean("correct"),
        "mean_steps": mean("steps"),
        "capped": sum(not record["halted"] for record in records),
    } | {
        key: mean(key)
        for key, value in records[0].items()
        if key.endswith("_accuracy")
        or (isinstance(value, bool) and key not in ("correct", "halted"))
    }


def is_share(key: str) -> bool:
    """Whether this entry of a summary runs from 0 to 1."""
    return key not in ("examples", "mean_steps", "capped", "skipped")


def table(summaries: dict[str, dict[str, float]]) -> str:
    """Summaries by name, as aligned text."""

    def cell(key: str, value: float) -> str:
        if is_share(key):
            return f"{value:.2%}"
        return f"{value:.1f}" if isinstance(value, float) else str(value)

    keys = list(next(iter(summaries.values())))
    rows = [["", *(key.replace("_", " ") for key in keys)]]
    rows += [[name, *(cell(key, row[key]) for key in keys)] for name, row in summaries.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )
