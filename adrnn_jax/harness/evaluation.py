"""Score a model on a set of examples, each exactly once, on every device there is."""

import queue
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from adrnn_jax.harness.errors import user_input
from adrnn_jax.harness.task import Task

Record = dict[str, float]
CHUNK = 64


def score(
    task: Task, model: Any, examples: Sequence, max_steps: int | None = None, title: str = ""
) -> list[Record]:
    """One record an example, in order."""
    devices = jax.local_devices()
    idle: queue.SimpleQueue = queue.SimpleQueue()
    for device in devices:
        idle.put((device, jax.device_put(jax.device_get(model), device)))

    def work(indices: range) -> list[Record]:
        with user_input():
            chunk = [examples[i] for i in indices]
        device, copy = idle.get()
        try:
            with jax.default_device(device):
                records = task.score(copy, chunk, max_steps)
        finally:
            idle.put((device, copy))
        bar.update(len(chunk))
        return [{key: np.asarray(x).item() for key, x in record.items()} for record in records]

    own = range(len(examples))
    size = max(1, min(CHUNK, -(-len(own) // len(devices))))
    chunks = [own[start : start + size] for start in range(0, len(own), size)]
    bar = tqdm(total=len(own), desc=title, leave=False, disable=None)
    with bar, ThreadPoolExecutor(len(devices)) as pool:
        return [record for records in pool.map(work, chunks) for record in records]


def summarise(records: Sequence[Record]) -> dict[str, float]:
    """Counts and means. A task's further `*_accuracy` records are averaged too."""

    def mean(key: str) -> float:
        return statistics.fmean(record[key] for record in records)

    return {
        "examples": len(records),
        "accuracy": mean("correct"),
        "mean_steps": mean("steps"),
        "capped": sum(not record["halted"] for record in records),
    } | {key: mean(key) for key in records[0] if key.endswith("_accuracy")}


def table(summaries: dict[str, dict[str, float]]) -> str:
    """Summaries by name, as aligned text."""

    def cell(key: str, value: float) -> str:
        if key.endswith("accuracy"):
            return f"{value:.2%}"
        return f"{value:.1f}" if isinstance(value, float) else str(value)

    keys = list(next(iter(summaries.values())))
    rows = [["", *(key.replace("_", " ") for key in keys)]]
    rows += [[name, *(cell(key, row[key]) for key in keys)] for name, row in summaries.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )
