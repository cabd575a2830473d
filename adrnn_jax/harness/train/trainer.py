"""A whole run: check the config, read the data, train or resume, and test."""

import functools
import logging
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import jax
from flax import nnx
from ml_collections import ConfigDict

from adrnn_jax.harness import devices, hosts, signals
from adrnn_jax.harness.config.optimizers import make_optimizer
from adrnn_jax.harness.config.schema import check_values, checked_task, resolve
from adrnn_jax.harness.errors import user_input
from adrnn_jax.harness.store import dropout
from adrnn_jax.harness.store.buckets import Location, url_of
from adrnn_jax.harness.store.models import find_model, read_cell, read_weights
from adrnn_jax.harness.store.workdir import newer_keys
from adrnn_jax.harness.task import Task
from adrnn_jax.harness.train import alarms, feed, results
from adrnn_jax.harness.train.loop import Callback, Loop
from adrnn_jax.harness.train.storage import Notes, Storage
from adrnn_jax.harness.train.update import make_update
from adrnn_jax.harness.train.validation import Validation
from adrnn_jax.presets import merge

log = logging.getLogger("adrnn")
CLOCKS = ("seconds", "seconds_waiting", "seconds_validating")


def _begin(task: Task, examples: Sequence | None, weights: nnx.State) -> nnx.State:
    """The first weights of a new run. A stored run is spared these checks."""
    if hasattr(task, "check_training"):
        with user_input():
            task.check_training(examples)
    if not (train := task.config.train).init_from:
        return weights
    read = read_cell if train.init_part == "cell" else read_weights
    return read(find_model(train.init_from), weights)


def train_and_evaluate(
    config: ConfigDict,
    workdir: Location,
    by_hand: Collection[str] = (),
    callback: Callback | None = None,
    own_data: Path | None = None,
) -> dict[str, Any]:
    """Train, or resume, then test and write the report. Returns what `results.json` holds.

    Args:
        by_hand: the keys that the user set, which no older run may override.
        callback: is told of each logged line.
        own_data: a file to read in place of `train.data`, and to store in the workdir.
    """
    workdir = url_of(workdir) or workdir
    with signals.deferred():
        check_values(config := resolve(config))
        devices.split_cpu(config.train.batch_size // config.run.accumulate)
        config = (task := checked_task(config)).config
        if older := hosts.by_leader(lambda: newer_keys(workdir, config, by_hand)):
            log.warning("%s is from an older release, so it goes on with %s", workdir, older)
            config = (task := checked_task(merge(config, older))).config
        data = own_data or (feed.find_data(config.train.data) if config.train.data else None)
        settings, examples, data_sets = feed.split(task, data) if data else ({}, None, {})
        if settings:
            config = (task := checked_task(merge(config, settings))).config
        mesh = devices.make_mesh(config.train.batch_size, config.run.accumulate)
        make_rows = feed.batch_maker(task, devices.own_rows(config.train.batch_size), examples)
        with user_input(data or ""):
            read = task.describe(examples, data_sets) if data and hasattr(task, "describe") else ""
            validation = Validation(task, data_sets)
        hosts.stop_if_signalled("stopped before the first step; nothing is lost")

        graph, weights, streams = dropout.take_apart(task.build(nnx.Rngs(config.seed)))
        optimizer = make_optimizer(config)
        state = {"params": weights, "optimizer": optimizer.init(weights)}
        # `window` holds the metrics since the last logged line, so a resumed run logs the same.
        notes: Notes = {"window": [], "best": None} | dict.fromkeys(CLOCKS, 0.0)
        adaptive = getattr(task, "adaptive", False)
        listeners: list[Callback] = [alarms.Alarm(config.train.steps).read] if adaptive else []
        listeners += [callback] if callback else []

        def model_of(weights: nnx.State) -> Any:
            return dropout.for_inference(graph, weights, streams)

        with Storage(workdir, config, list(older), list(settings)) as storage:
            begin = functools.partial(_begin, task, examples)
            state, notes = storage.open(state, notes, begin, data, store_data=bool(own_data))
            hosts.stop_if_signalled("stopped before the first step; nothing is lost")
            if read and hosts.leads():
                print(read, file=sys.stderr)
            validation.warn_if_idle()
            update = make_update(task, graph, optimizer, mesh, streams)
            loop = Loop(update, make_rows, mesh, storage, validation, model_of, listeners)
            weights = jax.device_get(loop.run(state, notes)["params"])
            kept = storage.kept_step(config.train.steps, notes)
            model = model_of(weights if kept == config.train.steps else storage.best(weights))
            outcome = {
                "steps": config.train.steps,
                "best_step": notes["best"],
                "tested_step": kept,
                **{clock: notes[clock] for clock in CLOCKS},
                "parameters": sum(x.size for x in jax.tree.leaves(weights)),
                "devices": f"{mesh.size} × {jax.devices()[0].device_kind}",
            } | results.test(task, model, data_sets)
            if adaptive and hosts.leads():
                alarms.check_tests(outcome["tests"])
            storage.finish(outcome)
    return outcome
