"""A whole run: check the config, read the data, train or resume, and test."""

import functools
import logging
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
from flax import nnx
from ml_collections import ConfigDict

from adrnn_jax.harness import devices, hosts, signals
from adrnn_jax.harness.config.optimizers import make_optimizer
from adrnn_jax.harness.config.schema import check_values, checked_task, resolve
from adrnn_jax.harness.errors import user_input
from adrnn_jax.harness.store import dropout
from adrnn_jax.harness.store.buckets import Location, url_of
from adrnn_jax.harness.store.models import find_model, read_part, read_weights
from adrnn_jax.harness.store.workdir import newer_keys
from adrnn_jax.harness.task import Task, make_task
from adrnn_jax.harness.train import alarms, feed, restarts, results
from adrnn_jax.harness.train.loop import Callback, Loop
from adrnn_jax.harness.train.storage import Notes, Storage
from adrnn_jax.harness.train.update import make_update
from adrnn_jax.harness.train.validation import Validation, Verdict, some
from adrnn_jax.presets import merge

log = logging.getLogger("adrnn")
CLOCKS = ("seconds", "seconds_waiting", "seconds_validating")
FEW = 16  # of each set, to test a model that has failed: it may run to the cap on every one


def _begin(task: Task, examples: Sequence | None, weights: nnx.State) -> nnx.State:
    """The first weights of a new run. A stored run is spared these checks."""
    if hasattr(task, "check_training"):
        with user_input():
            task.check_training(examples)
    if not (train := task.config.train).init_from:
        return weights
    folder, part = find_model(train.init_from), train.init_part
    return read_weights(folder, weights) if part == "all" else read_part(folder, weights, part)


class _Trained(NamedTuple):
    task: Task
    weights: nnx.State
    model: Any
    outcome: dict[str, Any]  # for `results.json`
    verdict: Verdict | None


class _Attempt:
    """The training of one model. Making it checks the data, before anything is written."""

    def __init__(
        self, task: Task, examples: Sequence | None, sets: dict[str, Sequence], data: Path | None
    ) -> None:
        self.task, self.examples, self.data, config = task, examples, data, task.config
        self.mesh = devices.make_mesh(config.train.batch_size, config.run.accumulate)
        self.make_rows = feed.batch_maker(task, devices.own_rows(config.train.batch_size), examples)
        with user_input(data or ""):
            self.validation = Validation(task, sets)

    def train(
        self, storage: Storage, callback: Callback | None, news: str, store_data: bool = False
    ) -> _Trained:
        """Or resume. `news` is printed once the workdir is claimed."""
        task, config, mesh, validation = self.task, self.task.config, self.mesh, self.validation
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

        begin = functools.partial(_begin, task, self.examples)
        state, notes = storage.open(state, notes, begin, self.data, store_data)
        hosts.stop_if_signalled("stopped before the first step; nothing is lost")
        if news and hosts.leads():
            print(news, file=sys.stderr)
        validation.warn_if_idle()
        update = make_update(task, graph, optimizer, mesh, streams)
        loop = Loop(update, self.make_rows, mesh, storage, validation, model_of, listeners)
        weights = jax.device_get(loop.run(state, notes)["params"])
        if (kept := storage.kept_step(config.train.steps, notes)) != config.train.steps:
            weights = storage.best(weights)
        outcome = {
            "best_step": notes["best"],
            "tested_step": kept,
            **{clock: notes[clock] for clock in CLOCKS},
            "parameters": sum(x.size for x in jax.tree.leaves(weights)),
            "devices": f"{mesh.size} × {jax.devices()[0].device_kind}",
        }
        model = model_of(weights)
        return _Trained(task, weights, model, outcome, validation.verdict(model))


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
        settings, examples, data_sets = feed.split(task, data)
        if settings:
            config = (task := checked_task(merge(config, settings))).config
        first = _Attempt(task, examples, data_sets, data)
        later = restarts.tasks(config, by_hand) if first.validation.judges else []
        with user_input(data or ""):
            describes = examples and hasattr(task, "describe") and hosts.leads()
            read = task.describe(examples, data_sets) if describes else ""  # type: ignore[attr-defined]
        hosts.stop_if_signalled("stopped before the first step; nothing is lost")

        with Storage(workdir, config, list(older), list(settings)) as storage:
            trained = [first.train(storage, callback, read, store_data=bool(own_data))]
            for number, other in enumerate(later, 1):
                if (verdict := trained[-1].verdict) is None or verdict.held:
                    break
                line = f"{verdict.sentence} Restart {number} of {len(later)}."
                with storage.for_restart(number, other.config) as inner:
                    trained.append(
                        _Attempt(other, examples, data_sets, data).train(inner, callback, line)
                    )
            return _finish(storage, trained, data_sets)


def _finish(
    storage: Storage, trained: list[_Trained], data_sets: dict[str, Sequence]
) -> dict[str, Any]:
    """Keep the best model, and test it."""
    number = max(range(len(trained)), key=lambda i: ((x := trained[i].verdict) and x.rank) or ())
    task, weights, model, outcome, verdict = trained[number]
    outcome = outcome | {clock: sum(x.outcome[clock] for x in trained) for clock in CLOCKS}
    if verdict:
        task = make_task(merge(resolve(task.config), {"validation.held": verdict.held}))
        storage.keep(task.config, weights)
        outcome |= {"held": verdict.held, "verdict": verdict.sentence}
        outcome |= {"restarts": len(trained) - 1, "kept_restart": number}
        if verdict.right < verdict.scored / 2:
            data_sets = {name: some(x, FEW) for name, x in data_sets.items()}
    outcome = {"steps": storage.config.train.steps} | outcome | results.test(task, model, data_sets)
    if getattr(task, "adaptive", False) and hosts.leads():
        alarms.check_tests(outcome["tests"])
    storage.finish(outcome)
    return outcome
