"""All that a run reads from its workdir and writes to it. Only the first process touches it.

Every process calls each method, and all share the first one's outcome.
"""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from flax import nnx
from ml_collections import ConfigDict

from adrnn_jax.harness import hosts
from adrnn_jax.harness.errors import Stopped, UsageError
from adrnn_jax.harness.report import page
from adrnn_jax.harness.store import migrations, workdir
from adrnn_jax.harness.store.buckets import Location
from adrnn_jax.harness.store.checkpoints import Checkpoints
from adrnn_jax.harness.store.files import write_json
from adrnn_jax.harness.store.logs import Logs, append_metrics
from adrnn_jax.harness.store.models import Provenance, read_weights, write_model
from adrnn_jax.harness.train.update import State

log = logging.getLogger("adrnn")
Notes = dict[str, Any]  # what a checkpoint holds beside the arrays


class RunStorage(contextlib.ExitStack):
    """The top of a workdir, which shows the attempt that is kept."""

    def __init__(self, location: Location, config: ConfigDict) -> None:
        super().__init__()
        self.location, self.config = location, config
        self.kept = 0  # the number of that attempt
        self.saved = 0  # the step of the current attempt's last checkpoint

    @property
    def survives(self) -> str:
        """What is left if the run stops now, for a message."""
        if not self.saved:
            return "no checkpoint was saved"
        return f"the checkpoint of step {self.saved} is kept"

    def by_leader(self, action: Callable[[], Any]) -> Any:
        def careful() -> Any:
            try:
                return action()
            except OSError as error:
                raise Stopped(
                    f"{self.location}: cannot write ({error}); {self.survives}; "
                    "mend that, and the same command resumes"
                ) from error

        return hosts.by_leader(careful)

    def claim(
        self, record: dict[str, Any], given: Path | None, before_a_first_step: Callable[[], object]
    ) -> None:
        """`record` is for `data.json`, and `given` is the file of `fit`'s arrays."""

        def write_records() -> None:
            write_json(self.folder / "data.json", record)
            workdir.write_kept(self.folder, self.kept)

        def commit(stored: workdir.Stored) -> None:
            write_records()
            self.persist()
            workdir.write_config(self.folder, stored.config, stored.pinned)
            if stored.results:  # with the config that they are of
                write_json(self.folder / "results.json", stored.results)
            self.persist()

        def claim() -> int:
            claimed = workdir.claim(self.location, self.config, before_a_first_step)
            self.folder, stored, self.persist = self.enter_context(claimed)
            self.kept, self.pinned = (stored.kept, stored.pinned) if stored else (0, [])
            if not stored:  # first, so that no kill leaves a nameless run
                workdir.write_config(self.folder, self.config.to_dict())
            elif stored.format == 1:
                migrations.workdir(self.folder, self.kept, lambda: commit(stored))
            if given:
                workdir.copy_file(given, self.folder / workdir.DATA)
            write_records()
            return self.kept

        self.kept = self.by_leader(claim)

    def config_of(self, number: int) -> dict[str, Any] | None:
        """That with which this attempt began, if it has."""

        def read() -> dict[str, Any] | None:
            folder = workdir.attempt_folder(self.folder, number)
            begun = (folder / "config.json").exists()
            return workdir.read_config(folder)["config"] if begun else None

        return self.by_leader(read)

    def keep(self, number: int) -> None:
        """Make this attempt's model the run's."""

        def write() -> None:
            workdir.write_kept(self.folder, number)
            workdir.publish(self.folder, number)
            self.persist()

        self.by_leader(write)
        self.kept = number

    def finish(self, results: dict[str, Any]) -> None:
        def write() -> None:
            (self.folder / "report.html").unlink(missing_ok=True)  # it marks a run as finished
            write_json(self.folder / "results.json", results)
            page.write([self.folder], self.folder / "report.html")
            self.persist()

        self.by_leader(write)


class AttemptStorage:
    """One attempt's folder: its checkpoints, its logs, and its last and best models."""

    def __init__(
        self, run: RunStorage, number: int, config: ConfigDict, provenance: Provenance
    ) -> None:
        self.run, self.number, self.config, self.provenance = run, number, config, provenance

    def _persist(self) -> None:
        if self.number == self.run.kept:
            workdir.publish(self.run.folder, self.number)
        self.run.persist()

    def open(
        self, state: State, notes: Notes, begin: Callable[[], nnx.State]
    ) -> tuple[State, Notes]:
        """The state and the notes to go on from. With no checkpoint, the weights are `begin()`."""
        run, config, state = self.run, self.config, jax.device_get(state)

        def restore() -> tuple[int, Notes]:
            self.folder = workdir.attempt_folder(run.folder, self.number)
            self.folder.mkdir(parents=True, exist_ok=True)
            self.checkpoints, self.logs = (
                Checkpoints(self.folder / "checkpoints"),
                Logs(self.folder),
            )
            restored = self.checkpoints.restore(state)
            step, stored, stored_notes = restored or (0, {"params": begin()}, notes)
            state.update(jax.device_get(stored))
            if step > config.train.steps:
                raise UsageError(
                    f"train.steps: {run.location} is already at step {step}; ask for at least that"
                )
            workdir.write_config(run.folder, run.config.to_dict(), run.pinned)
            workdir.write_config(self.folder, config.to_dict())
            if (best := stored_notes.get("best")) == step:  # a kill may have come before it
                write_model(self.folder / "best", self.provenance, state["params"])
            elif best and not (self.folder / "best/weights.npz").exists():
                log.warning("best/ has gone, so the best model is sought anew")
                stored_notes["best"] = None
            self.logs.rewind(step)
            if step < config.train.steps:  # or else its model stands as it is, with its verdict
                self._persist()
            return step, notes | stored_notes

        run.saved, notes = run.by_leader(restore)
        return hosts.from_leader(state), notes

    def log(self, step: int, metrics: dict[str, float]) -> None:
        def write() -> None:
            self.logs.write(step, metrics)
            if self.number == self.run.kept:
                append_metrics(self.run.folder, step, metrics)

        self.run.by_leader(write)

    def tested_step(self, step: int, notes: Notes) -> int:
        """Of the weights that are the attempt's model, once it has reached `step`."""
        return (self.config.validation.keep == "best" and notes["best"]) or step

    def save(self, step: int, state: State, notes: Notes) -> None:
        def write() -> None:
            self.checkpoints.save(step, arrays := jax.device_get(state), notes)
            weights = arrays["params"]
            if notes["best"] == step:
                write_model(self.folder / "best", self.provenance, weights)
            if self.tested_step(step, notes) != step:
                weights = read_weights(self.folder / "best", weights)
            write_model(self.folder / "model", self.provenance, weights)
            self._persist()

        self.run.by_leader(write)
        self.run.saved = step

    def best(self, like: nnx.State) -> nnx.State:
        """The weights in `best/`."""
        found = [like]
        self.run.by_leader(lambda: found.append(read_weights(self.folder / "best", like)))
        return jax.device_get(hosts.from_leader(jax.device_get(found[-1])))

    def close(self, weights: nnx.State, judged: Provenance, is_best: bool) -> None:
        """Store the attempt's model with its verdict."""

        def write() -> None:
            for name in ["model"] + ["best"] * is_best:
                write_model(self.folder / name, judged, weights)
            self._persist()

        self.run.by_leader(write)
