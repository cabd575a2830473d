"""A whole run: check the config, read the data, train or resume, and test."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from adrnn_jax.harness import devices, hosts, signals
from adrnn_jax.harness.config.schema import check_values, checked_task, resolve
from adrnn_jax.harness.errors import user_input
from adrnn_jax.harness.store.buckets import Location, url_of
from adrnn_jax.harness.store.workdir import newer_keys
from adrnn_jax.harness.task import make_task
from adrnn_jax.harness.train import alarms, feed, restarts, results
from adrnn_jax.harness.train.attempt import CLOCKS, Attempt, Trained
from adrnn_jax.harness.train.loop import Callback
from adrnn_jax.harness.train.storage import Storage
from adrnn_jax.harness.train.validation import some
from adrnn_jax.presets import merge

log = logging.getLogger("adrnn")
FEW = 16  # of each set, to test a model that has failed: it may run to the cap on every one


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
        first = Attempt(task, examples, data_sets, data)
        later = restarts.tasks(config, by_hand) if first.validation.judges else []
        with user_input(data or ""):
            describes = examples is not None and hasattr(task, "describe")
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
                        Attempt(other, examples, data_sets, data).train(inner, callback, line)
                    )
            return _finish(storage, trained, data_sets)


def _finish(
    storage: Storage, trained: list[Trained], data_sets: dict[str, Sequence]
) -> dict[str, Any]:
    """Keep the best model, and test it."""
    ranks = [one.verdict.rank if one.verdict else () for one in trained]
    number = ranks.index(max(ranks))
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
