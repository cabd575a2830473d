"""The one training loop."""

import collections
import contextlib
import math
import signal
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
from flax import nnx
from jax.sharding import Mesh
from ml_collections import ConfigDict
from tqdm import tqdm

from adrnn_jax.harness import devices, evaluation
from adrnn_jax.harness.checkpoints import Checkpoints
from adrnn_jax.harness.config import checked_task
from adrnn_jax.harness.errors import Stopped, UsageError
from adrnn_jax.harness.logs import Logs
from adrnn_jax.harness.optimizers import make_optimizer
from adrnn_jax.harness.saved_model import save_model
from adrnn_jax.harness.stored import write_json
from adrnn_jax.harness.task import Task
from adrnn_jax.harness.update import make_update
from adrnn_jax.harness.workdir import check_config, claim


def _prefetched(make: Callable[[int], Any], steps: range, ahead: int = 3) -> Iterator[Any]:
    """`map(make, steps)`, made on a thread while the devices work."""
    with ThreadPoolExecutor(1) as pool:
        pending: collections.deque = collections.deque()
        for step in steps:
            pending.append(pool.submit(make, step))
            if len(pending) > ahead:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Note SIGINT and SIGTERM in a list, so that the loop can save before it ends."""
    caught: list[int] = []
    numbers = [signal.SIGINT, signal.SIGTERM]
    before = [signal.signal(n, lambda number, _: caught.append(number)) for n in numbers]
    try:
        yield caught
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


def _train(task: Task, workdir: Path, mesh: Mesh) -> tuple[Any, dict[str, float]]:
    """Bring the workdir up to `train.steps`. Returns the model, and the time that it has taken."""
    config, total = task.config, task.config.train.steps
    graph, params = nnx.split(task.build(nnx.Rngs(config.seed)))
    optimizer = make_optimizer(config)
    state = devices.replicate(mesh, {"params": params, "optimizer": optimizer.init(params)})
    checkpoints = Checkpoints(workdir / "checkpoints")
    # `window` holds the metrics since the last logged line, so that a resumed run logs the same.
    fresh = 0, state, {"window": [], "seconds": 0.0, "seconds_waiting": 0.0}
    start, state, notes = checkpoints.restore(state) or fresh
    if start > total:
        raise UsageError(f"train.steps: {workdir} is already at step {start}; ask for at least that")
    write_json(workdir / "config.json", {"config": config.to_dict()})

    update = make_update(task, graph, optimizer, mesh)
    rows = devices.own_rows(config.train.batch_size)
    batches = _prefetched(lambda i: devices.shard(mesh, task.batch(i, rows)), range(start, total))
    bar = tqdm(total=total, initial=start, desc="training", unit="step", smoothing=0.01, mininterval=1)
    with bar, contextlib.closing(Logs(workdir, start)) as logs, _deferred_signals() as signals:
        saved = ticked = time.monotonic()
        for step, batch in enumerate(batches, start + 1):
            notes["seconds_waiting"] += time.monotonic() - ticked
            state, metrics = update(state, batch, step - 1)
            metrics = {name: float(value) for name, value in metrics.items()}
            if not all(map(math.isfinite, metrics.values())):
                raise Stopped(
                    f"the loss or its gradient is not finite at step {step}; the last good "
                    "checkpoint is kept; lower optimizer.learning_rate in a new workdir"
                )
            notes["window"].append(metrics)
            if step % config.run.log_every == 0 or step == total:
                means = {k: statistics.fmean(m[k] for m in notes["window"]) for k in metrics}
                logs.write(step, means)
                bar.set_postfix(loss=means["loss"], refresh=False)
                notes["window"] = []
            bar.update()
            notes["seconds"] += time.monotonic() - ticked
            stopping = bool(signals)
            if stopping or step == total or ticked - saved >= config.run.save_every:
                checkpoints.save(step, state, notes)
                save_model(workdir / "model", config, state["params"])
                saved = time.monotonic()
            if stopping:
                raise Stopped(f"saved step {step}; the same command resumes", 128 + signals[0])
            ticked = time.monotonic()
    save_model(workdir / "model", config, state["params"])
    timing = {key: notes[key] for key in ("seconds", "seconds_waiting")}
    return nnx.merge(graph, jax.device_get(state["params"])), timing


def train_and_evaluate(config: ConfigDict, workdir: Path) -> dict[str, Any]:
    """Train, or resume, then test. Returns what `results.json` holds."""
    task = checked_task(config)
    mesh = devices.make_mesh(config.train.batch_size, config.run.accumulate)
    check_config(workdir, config)
    with claim(workdir):
        if not (workdir / "config.json").exists():
            write_json(workdir / "config.json", {"config": config.to_dict()})
        model, timing = _train(task, workdir, mesh)
        records = {
            name: evaluation.score(task, model, examples, title=name)
            for name, examples in task.test_sets().items()
        }
        results = {
            "steps": config.train.steps,
            "parameters": sum(x.size for x in jax.tree.leaves(model)),
            "devices": f"{jax.device_count()} × {jax.devices()[0].device_kind}",
            **timing,
            "tests": {name: evaluation.summarise(rows) for name, rows in records.items()},
        }
        write_json(workdir / "results.json", results)
    return results
