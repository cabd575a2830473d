"""A whole run: check the config, read the data, train or resume, and test."""

import logging
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from adrnn_jax.base.task import Task
from adrnn_jax.harness import devices, hosts, signals
from adrnn_jax.harness.config.schema import check_values, checked_task, resolve, task_keys
from adrnn_jax.harness.data import sets
from adrnn_jax.harness.data.splits import Splits, check_unchanged, make_splits
from adrnn_jax.harness.errors import user_input
from adrnn_jax.harness.store import buckets, workdir
from adrnn_jax.harness.store.buckets import Location
from adrnn_jax.harness.task import make_task
from adrnn_jax.harness.train import alarms, restarts, results, validation
from adrnn_jax.harness.train.attempt import CLOCKS, Attempt, Trained
from adrnn_jax.harness.train.further import best, further
from adrnn_jax.harness.train.loop import Callback
from adrnn_jax.harness.train.storage import RunStorage
from adrnn_jax.presets import overwrite

log = logging.getLogger("adrnn")
FEW = 16  # of each set, to test a model that has failed: it may run to the cap on every one
NOT_BEGUN = "stopped before the first step; nothing is lost"


class Given(NamedTuple):
    """What `fit` was given, in place of `train.data`.

    Attributes:
        write: packs it for the task, and returns the file.
        fixed: if the config sizes some of its sets, the names of the others.
    """

    write: Callable[[Task], Path]
    fixed: tuple[str, ...]


class Plan(NamedTuple):
    """A run that has passed its checks, beside what its workdir holds."""

    task: Task
    data: sets.Data | None
    stored: workdir.Stored | None

    @property
    def finished(self) -> bool:
        return workdir.is_finished(self.stored, self.task.config)


def _say(line: str) -> None:
    if line and hosts.leads():
        print(line, file=sys.stderr)


def plan(
    config: ConfigDict, location: Location, by_hand: Collection[str], given: Given | None = None
) -> Plan:
    """Refuse a config or data that the workdir's run did not begin with. Nothing is written."""
    task = checked_task(config)
    config = task.config
    found = hosts.by_leader(lambda: workdir.read(location, config.task))
    if stored := found and workdir.Stored(*found):
        if pinned := workdir.pinned_values(stored, config, by_hand):
            log.warning("%s is from an older release, so it goes on with %s", location, pinned)
            overwrite(config, task_keys(config.task), pinned)
            config = (task := checked_task(config)).config
        hosts.by_leader(lambda: workdir.check_config(location, stored, config))
    path = given.write(task) if given else config.train.data and sets.find_data(config.train.data)
    with user_input(path or ""):
        data = sets.read(task, path) if path else sets.generated(task)
        if data and not data.from_tfds:
            data.hashes  # noqa: B018 (a signal cuts it short)
        hosts.stop_if_signalled(NOT_BEGUN)
        if data and stored and (record := stored.data):
            if given and stored.format == 1:  # it has the arrays, and no digests
                record = {"digests": hosts.by_leader(lambda: _stored_digests(task))}
            check_unchanged(data, record, given.fixed if given else ())
    return Plan(task, data, stored)


def _stored_digests(task: Task) -> dict[str, str]:
    file = buckets.local(task.config.train.data)
    return sets.read(task, file).digests() if file.exists() else {}


def train_and_evaluate(
    config: ConfigDict,
    location: Location,
    by_hand: Collection[str] = (),
    callback: Callback | None = None,
    given: Given | None = None,
) -> dict[str, Any]:
    """Train, or resume, then test and write the report. Returns what `results.json` holds.

    Args:
        by_hand: the keys that the user set, which neither a restart nor a stored run overrides.
        callback: is told of each logged line.
    """
    location = buckets.url_of(location) or location
    with signals.deferred():
        check_values(config := resolve(config))
        devices.split_cpu(config.train.batch_size // config.run.accumulate)
        task, data, stored = planned = plan(config, location, by_hand, given)
        if planned.finished:
            _say(f"The run in {location} is finished, so nothing is trained.")
            return stored.results  # type: ignore[union-attr, return-value]
        with user_input((data and data.path) or ""):
            splits = make_splits(data, stored and stored.data)
        config, facts = task.config, splits.record["facts"]
        own_config, *later = restarts.configs(make_task(config, facts), by_hand)
        first = Attempt(make_task(own_config, facts), splits)
        hosts.stop_if_signalled(NOT_BEGUN)

        with RunStorage(location, config) as run:
            own = data.path if given and data else None
            run.claim(splits.record, own, lambda: first.initial_weights)
            _say(splits.description)
            first.validation.warn_if_idle()
            trained = [first.train(run, 0, callback)]
            for reason, attempt in further(trained, later, splits, run, by_hand):
                _say(reason)
                if len(trained) > run.kept:  # so that a stopped run has its best so far
                    run.keep(best(trained))
                trained.append(attempt.train(run, len(trained), callback))
            run.keep(best(trained))
            run.finish(outcome := _test(config, trained, run.kept, splits))
            return outcome


def _test(config: ConfigDict, trained: list[Trained], kept: int, splits: Splits) -> dict[str, Any]:
    task, model, outcome = trained[kept]
    outcome = {"config": config.to_dict(), "steps": config.train.steps} | outcome
    outcome |= {clock: sum(x.outcome[clock] for x in trained) for clock in CLOCKS}
    most = int(np.max(config.test.get("examples", sys.maxsize)))
    if verdict := task.verdict:
        outcome |= {"held": verdict.passed, "verdict": validation.sentence(verdict)}
        outcome |= {"advice": verdict.advice} if verdict.advice else {}
        refined = sum(x.task.config.restarts.refines for x in trained)
        outcome |= {"restarts": len(trained) - 1 - refined, "refinements": refined}
        outcome |= {"kept_restart": kept}
        most = min(most, FEW) if verdict.right < verdict.scored / 2 else most
    with devices.precision(config):
        outcome |= results.test(task, model, splits.tests, most)
    if hosts.leads():
        alarms.check_tests(task, outcome["tests"])
    return outcome
