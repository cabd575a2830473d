"""The training of one model, of which a run makes several if it restarts."""

import functools
from typing import Any, NamedTuple

import jax
from flax import nnx

from adrnn_jax.base.task import Task
from adrnn_jax.harness import devices, hosts
from adrnn_jax.harness.config.optimizers import make_optimizer
from adrnn_jax.harness.data.splits import Splits
from adrnn_jax.harness.errors import user_input
from adrnn_jax.harness.store import dropout
from adrnn_jax.harness.store.models import Provenance, find_model, read_part, read_weights
from adrnn_jax.harness.task import make_task
from adrnn_jax.harness.train import alarms, feed
from adrnn_jax.harness.train.loop import Callback, Loop
from adrnn_jax.harness.train.storage import AttemptStorage, Notes, RunStorage
from adrnn_jax.harness.train.update import Flat, State, Update, make_update
from adrnn_jax.harness.train.validation import Validation

CLOCKS = ("seconds", "seconds_waiting", "seconds_validating")


class Trained(NamedTuple):
    task: Task  # with the verdict
    model: Any
    outcome: dict[str, Any]  # for `results.json`


class Attempt:
    """Making one checks the data, before anything is written. It may `refine` a trained model."""

    def __init__(self, task: Task, splits: Splits, refine: Any = None) -> None:
        self.task, self.splits, self.refine, config = task, splits, refine, task.config
        layout = config.train.batch_size, config.run.accumulate
        self.mesh = devices.make_mesh(*layout)
        self.make_rows = feed.rows_maker(task, devices.own_rows(*layout), splits)
        with user_input(config.train.data):
            self.validation = Validation(task, splits)
        model = task.build(nnx.Rngs(config.seed))
        self.graph, self.fresh_weights, self.streams = dropout.take_apart(model)

    @functools.cached_property
    def initial_weights(self) -> nnx.State:
        """Those of a new run. A stored run is spared these checks."""
        if self.refine is not None:
            return nnx.state(self.refine, dropout.WEIGHTS)
        train, weights = self.task.config.train, self.fresh_weights
        with user_input():
            self.task.check_training(self.splits.train)
        if not train.init_from:
            return weights
        folder, part = find_model(train.init_from), train.init_part
        return read_weights(folder, weights) if part == "all" else read_part(folder, weights, part)

    def model_of(self, weights: nnx.State) -> Any:
        return dropout.for_inference(self.graph, weights, self.streams)

    def _begun(self, weights: nnx.State) -> tuple[State, Update]:
        """The state of training at these weights, and what updates it."""
        optimizer = make_optimizer(self.task.config)
        state = {"params": weights, "optimizer": jax.jit(optimizer.init)(weights)}
        return state, make_update(self.task, self.graph, optimizer, self.mesh, self.streams)

    def tuned(self) -> Any:
        """The model after a training so short that none of it is stored or validated."""
        initial, update = self._begun(self.initial_weights)
        state = devices.replicate(self.mesh, Flat.of(initial))
        with devices.one_blas_thread():
            for step in range(self.task.config.train.steps):
                state, _ = update(state, devices.shard(self.mesh, self.make_rows(step)), step)
            return self.model_of(jax.device_get(state.tree()["params"]))

    def train(self, run: RunStorage, number: int, callback: Callback | None) -> Trained:
        """Or resume."""
        task, config, mesh, validation = self.task, self.task.config, self.mesh, self.validation
        state, update = self._begun(self.fresh_weights)
        # `window` holds the metrics since the last logged line, so a resumed run logs the same.
        notes: Notes = {"window": [], "best": None} | dict.fromkeys(CLOCKS, 0.0)
        storage = AttemptStorage(run, number, config, Provenance.of(task, self.splits.trained))
        state, notes = storage.open(state, notes, lambda: self.initial_weights)
        hosts.stop_if_signalled("stopped before the first step; nothing is lost")

        listeners: list[Callback] = [alarms.Alarm(task).read, *filter(None, [callback])]
        loop = Loop(update, self.make_rows, mesh, storage, validation, self.model_of, listeners)
        weights = jax.device_get(loop.run(state, notes)["params"])
        if (tested := storage.tested_step(config.train.steps, notes)) != config.train.steps:
            weights = storage.best(weights)

        with devices.precision(config):
            model = task.finished(self.model_of(weights), self.splits.train or ())
        weights = jax.device_get(nnx.state(model, dropout.WEIGHTS))
        facts = task.facts | task.survey_trained(model, self.splits.train)
        judged = make_task(config, facts, validation.verdict(model))
        storage.close(weights, Provenance.of(judged, self.splits.trained), tested == notes["best"])
        outcome = {
            "best_step": notes["best"],
            "tested_step": tested,
            "last_step": config.train.steps,
            **{clock: notes[clock] for clock in CLOCKS},
            "parameters": sum(x.size for x in jax.tree.leaves(weights)),
            "devices": f"{mesh.size} × {jax.devices()[0].device_kind}",
        }
        return Trained(judged, model, outcome)
