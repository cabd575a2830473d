"""The one training loop."""

import functools
import logging
import math
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import jax
from flax import nnx
from ml_collections import ConfigDict
from tqdm import tqdm

from adrnn_jax.harness import devices, hosts, signals
from adrnn_jax.harness.config.optimizers import make_optimizer
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.errors import Stopped
from adrnn_jax.harness.store.buckets import Location, url_of
from adrnn_jax.harness.store.workdir import newer_keys
from adrnn_jax.harness.train import alarms, feed, prefetch, results
from adrnn_jax.harness.train.storage import Notes, Storage
from adrnn_jax.harness.train.update import State, Update, make_update
from adrnn_jax.presets import merge

log = logging.getLogger("adrnn")


def _finite(metrics: dict[str, Any], step: int, storage: Storage) -> dict[str, float]:
    numbers = {name: float(value) for name, value in jax.device_get(metrics).items()}
    if not all(map(math.isfinite, numbers.values())):
        raise Stopped(
            f"the loss or its gradient is not finite at step {step}; {storage.kept}; "
            "lower optimizer.learning_rate in a new workdir"
        )
    return numbers


def _train(
    update: Update,
    state: State,
    notes: Notes,
    make_rows: prefetch.Make,
    shard: Callable[[Any], Any],
    storage: Storage,
    alarm: alarms.Alarm | None,
) -> State:
    """Bring the workdir up to `train.steps`."""
    config, start, total = storage.config, storage.saved, storage.config.train.steps
    bar = tqdm(
        total=total,
        initial=start,
        desc="training",
        unit="step",
        smoothing=0.01,
        mininterval=1,
        disable=not hosts.leads(),
    )
    workers = prefetch.default_workers() if config.run.workers is None else config.run.workers
    with bar, closing(prefetch.prefetched(make_rows, range(start, total), workers)) as rows:
        saved = ticked = time.monotonic()
        batches = map(shard, rows)
        batch = next(batches, None)
        notes["seconds_waiting"] += time.monotonic() - ticked
        for step in range(start + 1, total + 1):
            state, metrics = update(state, batch, step - 1)
            asked, batch = time.monotonic(), next(batches, None)  # sent while the devices work
            if metrics["loss"].is_ready():  # they may have been idle since
                notes["seconds_waiting"] += time.monotonic() - asked
            notes["window"].append(_finite(metrics, step, storage))
            if step % config.run.log_every == 0 or step == total:
                window, notes["window"] = notes["window"], []
                # An older release may have noted fewer metrics.
                means = {k: statistics.fmean(m[k] for m in window if k in m) for k in metrics}
                bar.set_postfix(loss=means["loss"], refresh=False)
                storage.log(step, means)
                if alarm:
                    alarm.read(step, means)
            bar.update()
            notes["seconds"] += time.monotonic() - ticked
            stop, due = hosts.anywhere(
                max(signals.caught, default=0), ticked - saved >= config.run.save_every
            )
            if stop or due:
                storage.save(step, state, notes)
                saved = time.monotonic()
            if stop:
                raise Stopped(f"saved step {step}; the same command resumes", 128 + stop)
            ticked = time.monotonic()
    storage.save(total, state, notes)  # also where a kill came between a checkpoint and its model
    return state


def train_and_evaluate(config: ConfigDict, workdir: Location) -> dict[str, Any]:
    """Train, or resume, then test and write the report. Returns what `results.json` holds."""
    workdir = url_of(workdir) or workdir
    with signals.deferred():
        config = (task := checked_task(config)).config
        if older := hosts.by_leader(lambda: newer_keys(workdir, config)):
            log.warning("%s is from an older release, so it goes on with %s", workdir, older)
            config = (task := checked_task(merge(config, older))).config
        mesh = devices.make_mesh(config.train.batch_size, config.run.accumulate)
        data = feed.find_data(config.train.data) if config.train.data else None
        settings, examples, tests = feed.split(task, data) if data else ({}, None, {})
        if settings:
            config = (task := checked_task(merge(config, settings))).config
        make_rows = feed.batch_maker(task, devices.own_rows(config.train.batch_size), examples)
        adaptive = getattr(task, "adaptive", False) and hosts.leads()
        hosts.stop_if_signalled("stopped before the first step; nothing is lost")
        graph, params = nnx.split(task.build(nnx.Rngs(config.seed)))
        optimizer = make_optimizer(config)
        state = {"params": params, "optimizer": optimizer.init(params)}
        # `window` holds the metrics since the last logged line, so a resumed run logs the same.
        notes: Notes = {"window": [], "seconds": 0.0, "seconds_waiting": 0.0}

        with Storage(workdir, config) as storage:
            state, notes = storage.open(state, notes, data)
            hosts.stop_if_signalled("stopped before the first step; nothing is lost")
            update = make_update(task, graph, optimizer, mesh)
            state = _train(
                update,
                devices.replicate(mesh, state),
                notes,
                make_rows,
                functools.partial(devices.shard, mesh),
                storage,
                alarms.Alarm(config.train.steps) if adaptive else None,
            )
            model = nnx.merge(graph, jax.device_get(state["params"]))
            timing = {key: notes[key] for key in ("seconds", "seconds_waiting")}
            outcome = {"steps": config.train.steps} | timing | results.test(task, model, tests)
            if adaptive:
                alarms.check_tests(outcome["tests"])
            storage.finish(outcome)
    return outcome
