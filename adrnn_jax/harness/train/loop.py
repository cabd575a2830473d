"""The one training loop."""

import dataclasses
import functools
import math
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import jax
from flax import nnx
from jax.sharding import Mesh
from tqdm import tqdm

from adrnn_jax.harness import devices, hosts, signals
from adrnn_jax.harness.errors import Stopped
from adrnn_jax.harness.train import prefetch, validation
from adrnn_jax.harness.train.storage import AttemptStorage, Notes
from adrnn_jax.harness.train.update import Flat, State, Update

Callback = Callable[[int, dict[str, float]], object]


@dataclasses.dataclass
class Loop:
    """Brings an attempt up to `train.steps`.

    Attributes:
        model_of: weights -> the model for inference.
        listeners: each is told of every logged line.
    """

    update: Update
    make_rows: prefetch.Make
    mesh: Mesh
    storage: AttemptStorage
    validation: validation.Validation
    model_of: Callable[[nnx.State], Any]
    listeners: list[Callback]
    _to_beat: list[float] | None = None

    def run(self, initial: State, notes: Notes) -> State:
        storage, config = self.storage, self.storage.config
        start, total = storage.run.saved, config.train.steps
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
        send = functools.partial(devices.shard, self.mesh)
        batches = prefetch.prefetched(self.make_rows, range(start, total), workers, send)
        state = devices.replicate(self.mesh, Flat.of(initial))
        with bar, closing(batches), devices.one_blas_thread():
            saved = ticked = time.monotonic()
            batch = next(batches, None)
            notes["seconds_waiting"] += time.monotonic() - ticked
            for step in range(start + 1, total + 1):
                state, metrics = self.update(state, batch, step - 1)
                asked, batch = time.monotonic(), next(batches, None)
                if metrics["loss"].is_ready():  # the devices may have been idle since
                    notes["seconds_waiting"] += time.monotonic() - asked
                notes["window"].append(self._finite(metrics, step))
                notes["seconds"] += time.monotonic() - ticked
                bar.update()
                if step % config.run.log_every == 0 or step == total or self.validation.due(step):
                    bar.set_postfix(loss=self._log(step, state, notes)["loss"], refresh=False)
                stop, due = hosts.anywhere(
                    max(signals.caught, default=0), ticked - saved >= config.run.save_every
                )
                if stop or due or step in (total, notes["best"]):
                    storage.save(step, state.tree(), notes)
                    saved = time.monotonic()
                if stop:
                    raise Stopped(f"saved step {step}; the same command resumes", 128 + stop)
                ticked = time.monotonic()
        return state.tree()

    def _finite(self, metrics: dict[str, Any], step: int) -> dict[str, float]:
        numbers = {name: float(value) for name, value in jax.device_get(metrics).items()}
        if not all(map(math.isfinite, numbers.values())):
            raise Stopped(
                f"the loss or its gradient is not finite at step {step}; "
                f"{self.storage.run.survives}; lower optimizer.learning_rate in a new workdir"
            )
        return numbers

    def _log(self, step: int, state: Flat, notes: Notes) -> dict[str, float]:
        window, notes["window"] = notes["window"], []
        # An older release may have noted fewer metrics.
        line = {key: statistics.fmean(m[key] for m in window if key in m) for key in window[-1]}
        if self.validation.due(step):
            line |= self._validate(step, jax.device_get(state.tree()["params"]), notes)
        self.storage.log(step, line)
        for listener in self.listeners if hosts.leads() else ():
            listener(step, dict(line))
        return line

    def _validate(self, step: int, weights: nnx.State, notes: Notes) -> dict[str, float]:
        judge, began = self.validation, time.monotonic()
        if notes.get("best") and self._to_beat is None:
            # Scored again on resuming, since the sets may have changed.
            self._to_beat = judge.rank(judge.score(self.model_of(self.storage.best(weights))))
        scores = judge.score(self.model_of(weights))
        if improved := self._to_beat is None or judge.rank(scores) >= self._to_beat:
            self._to_beat, notes["best"] = judge.rank(scores), step
        if hosts.leads():
            tqdm.write(f"step {step}: {judge.line(scores)}" + " (best)" * improved, sys.stderr)
        notes["seconds_validating"] += time.monotonic() - began
        return validation.metrics(scores)
