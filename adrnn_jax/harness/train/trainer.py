"""The one training loop."""

import contextlib
import math
import signal
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
from flax import nnx
from jax.sharding import Mesh
from ml_collections import ConfigDict
from tqdm import tqdm

from adrnn_jax.harness import devices, hosts
from adrnn_jax.harness.config.optimizers import make_optimizer
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.errors import Stopped, UsageError, writing
from adrnn_jax.harness.report import page
from adrnn_jax.harness.store.checkpoints import Checkpoints
from adrnn_jax.harness.store.files import write_json
from adrnn_jax.harness.store.logs import Logs
from adrnn_jax.harness.store.models import find_model, read_weights, save_model
from adrnn_jax.harness.store.workdir import check_config, lock
from adrnn_jax.harness.task import Task
from adrnn_jax.harness.train import feed, results
from adrnn_jax.harness.train.update import State, make_update


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Note SIGINT and SIGTERM in a list, so that the loop can save before it ends."""
    caught: list[int] = []
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                before = signal.signal(number, lambda number, _: caught.append(number))
                restore.callback(signal.signal, number, before or signal.SIG_DFL)
        yield caught


def _finite(metrics: dict[str, Any], step: int) -> dict[str, float]:
    numbers = {name: float(value) for name, value in metrics.items()}
    if not all(map(math.isfinite, numbers.values())):
        raise Stopped(
            f"the loss or its gradient is not finite at step {step}; the last good checkpoint is "
            "kept; lower optimizer.learning_rate in a new workdir"
        )
    return numbers


def _train(
    task: Task, model: Any, make_batch: Callable[[int], Any], workdir: Path, mesh: Mesh
) -> tuple[Any, dict[str, float]]:
    """Bring the workdir up to `train.steps`. Returns the model, and the time that it has taken."""
    config, total = task.config, task.config.train.steps
    graph, params = nnx.split(model)
    optimizer = make_optimizer(config)
    state = devices.replicate(mesh, {"params": params, "optimizer": optimizer.init(params)})
    checkpoints, logs = Checkpoints(workdir / "checkpoints"), Logs(workdir)
    # `window` holds the metrics since the last logged line, so that a resumed run logs the same.
    notes: dict[str, Any] = {"window": [], "seconds": 0.0, "seconds_waiting": 0.0}
    start, state, notes = checkpoints.restore(state) or (0, state, notes)
    if start > total:
        raise UsageError(
            f"train.steps: {workdir} is already at step {start}; ask for at least that"
        )

    def keep_model(state: State) -> None:
        if hosts.leads():
            save_model(workdir / "model", config, state["params"])

    if hosts.leads():
        write_json(workdir / "config.json", {"config": config.to_dict()})
        logs.rewind(start)
    update = make_update(task, graph, optimizer, mesh)
    batches = feed.prefetched(lambda i: devices.shard(mesh, make_batch(i)), range(start, total))
    bar = tqdm(
        total=total,
        initial=start,
        desc="training",
        unit="step",
        smoothing=0.01,
        mininterval=1,
        disable=not hosts.leads(),
    )
    with bar, _deferred_signals() as signals:
        saved = ticked = time.monotonic()
        for step, batch in enumerate(batches, start + 1):
            notes["seconds_waiting"] += time.monotonic() - ticked
            state, metrics = update(state, batch, step - 1)
            notes["window"].append(_finite(metrics, step))
            if step % config.run.log_every == 0 or step == total:
                window = notes["window"]  # an older release may have logged fewer metrics
                means = {k: statistics.fmean(m[k] for m in window if k in m) for k in metrics}
                notes["window"] = []
                bar.set_postfix(loss=means["loss"], refresh=False)
                if hosts.leads():
                    logs.write(step, means)
            bar.update()
            notes["seconds"] += time.monotonic() - ticked
            stop, due = hosts.anywhere(
                max(signals, default=0), ticked - saved >= config.run.save_every
            )
            if stop or due or step == total:
                checkpoints.save(step, state, notes)
                keep_model(state)
                saved = time.monotonic()
            if stop:
                raise Stopped(f"saved step {step}; the same command resumes", 128 + stop)
            ticked = time.monotonic()
    keep_model(state)  # a kill may have come between the last checkpoint and its model
    timing = {key: notes[key] for key in ("seconds", "seconds_waiting")}
    return nnx.merge(graph, jax.device_get(state["params"])), timing


def _first_model(task: Task) -> Any:
    graph, params = nnx.split(task.build(nnx.Rngs(task.config.seed)))
    source = task.config.train.init_from
    return nnx.merge(graph, read_weights(find_model(source), params) if source else params)


def train_and_evaluate(config: ConfigDict, workdir: str | Path) -> dict[str, Any]:
    """Train, or resume, then test and write the report. Returns what `results.json` holds."""
    task, workdir = checked_task(config), Path(workdir)
    config = task.config
    mesh = devices.make_mesh(config.train.batch_size, config.run.accumulate)
    hosts.by_leader(lambda: check_config(workdir, config))
    model = _first_model(task)
    make_batch = feed.batch_maker(task, devices.own_rows(config.train.batch_size))
    with contextlib.ExitStack() as held, writing(workdir):
        hosts.by_leader(lambda: held.enter_context(lock(workdir, config)))
        model, timing = _train(task, model, make_batch, workdir, mesh)
        outcome = {"steps": config.train.steps} | timing | results.test(task, model)
        if hosts.leads():
            write_json(workdir / "results.json", outcome)
            page.write([workdir], workdir / "report.html")
        hosts.gather(None)  # no process leaves while the leader still needs the others
    return outcome
