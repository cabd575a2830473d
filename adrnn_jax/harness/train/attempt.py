"""The training of one model, of which a run makes several if it restarts."""

import functools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
from flax import nnx

from adrnn_jax.harness import devices, hosts
from adrnn_jax.harness.config.optimizers import make_optimizer
from adrnn_jax.harness.errors import user_input
from adrnn_jax.harness.store import dropout
from adrnn_jax.harness.store.models import find_model, read_part, read_weights
from adrnn_jax.harness.task import Task
from adrnn_jax.harness.train import alarms, feed
from adrnn_jax.harness.train.loop import Callback, Loop
from adrnn_jax.harness.train.storage import Notes, Storage
from adrnn_jax.harness.train.update import make_update
from adrnn_jax.harness.train.validation import Validation, Verdict

CLOCKS = ("seconds", "seconds_waiting", "seconds_validating")


def _begin(task: Task, examples: Sequence | None, weights: nnx.State) -> nnx.State:
    """The first weights of a new run. A stored run is spared these checks."""
    if hasattr(task, "check_training"):
        with user_input():
            task.check_training(examples)
    if not (train := task.config.train).init_from:
        return weights
    folder, part = find_model(train.init_from), train.init_part
    return read_weights(folder, weights) if part == "all" else read_part(folder, weights, part)


class Trained(NamedTuple):
    task: Task
    weights: nnx.State
    model: Any
    outcome: dict[str, Any]  # for `results.json`
    verdict: Verdict | None


class Attempt:
    """Making one checks the data, before anything is written."""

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
    ) -> Trained:
        """Or resume. `news` is printed once the workdir is claimed."""
        task, config, mesh, validation = self.task, self.task.config, self.mesh, self.validation
        graph, weights, streams = dropout.take_apart(task.build(nnx.Rngs(config.seed)))
        optimizer = make_optimizer(config)
        state = {"params": weights, "optimizer": jax.jit(optimizer.init)(weights)}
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
        return Trained(task, weights, model, outcome, validation.verdict(model))
