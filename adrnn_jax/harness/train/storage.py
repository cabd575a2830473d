"""All that a run reads from its workdir and writes to it. Only the first process touches it."""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from adrnn_jax.harness import hosts
from adrnn_jax.harness.errors import Stopped, UsageError
from adrnn_jax.harness.report import page
from adrnn_jax.harness.store import workdir
from adrnn_jax.harness.store.buckets import Location
from adrnn_jax.harness.store.checkpoints import Checkpoints
from adrnn_jax.harness.store.files import write_json
from adrnn_jax.harness.store.logs import Logs
from adrnn_jax.harness.store.models import find_model, read_weights, write_model
from adrnn_jax.harness.train.feed import fingerprint
from adrnn_jax.harness.train.update import State

log = logging.getLogger("adrnn")
Notes = dict[str, Any]  # what a checkpoint holds beside the arrays


class Storage(contextlib.ExitStack):
    """Every process calls each method, and all share the first one's outcome."""

    def __init__(self, location: Location, config: ConfigDict) -> None:
        super().__init__()
        self.location, self.config = location, config
        self.saved = 0  # the step of the last checkpoint

    @property
    def kept(self) -> str:
        """What survives if the run stops now, for a message."""
        return (
            f"the checkpoint of step {self.saved} is kept"
            if self.saved
            else "no checkpoint was saved"
        )

    def _by_leader(self, action: Callable[[], Any]) -> Any:
        def careful() -> Any:
            try:
                return action()
            except OSError as error:
                raise Stopped(
                    f"{self.location}: cannot write ({error}); {self.kept}; "
                    "mend that, and the same command resumes"
                ) from error

        return hosts.by_leader(careful)

    def open(self, state: State, notes: Notes, data: Path | None) -> tuple[State, Notes]:
        """Claim the workdir, and return the state and the notes to go on from."""
        config, state = self.config, jax.device_get(state)

        def first_weights() -> None:
            if source := config.train.init_from:
                state["params"] = read_weights(find_model(source), state["params"])

        def restore() -> tuple[int, Notes]:
            self.folder, self.persist = self.enter_context(
                workdir.claim(self.location, config, first_weights)
            )
            self.checkpoints, self.logs = (
                Checkpoints(self.folder / "checkpoints"),
                Logs(self.folder),
            )
            step, stored, stored_notes = self.checkpoints.restore(state) or (0, state, notes)
            state.update(stored)
            self.saved = step
            if step > config.train.steps:
                raise UsageError(
                    f"train.steps: {self.location} is already at step {step}; ask for at least that"
                )
            now = data and fingerprint(data, self.folder)
            if stored_notes.get("data", now) != now:
                log.warning(
                    "the files of train.data (%s) have changed since step %d was saved; the run "
                    "goes on with the new ones",
                    config.train.data,
                    step,
                )
            write_json(self.folder / "config.json", {"config": config.to_dict()})
            self.logs.rewind(step)
            self.persist()
            return step, stored_notes | {"data": now}

        self.saved, notes = self._by_leader(restore)
        return hosts.from_leader(state), notes

    def log(self, step: int, metrics: dict[str, float]) -> None:
        self._by_leader(lambda: self.logs.write(step, metrics))

    def save(self, step: int, state: State, notes: Notes) -> None:
        def write() -> None:
            self.checkpoints.save(step, arrays := jax.device_get(state), notes)
            write_model(self.folder / "model", self.config.to_dict(), arrays["params"])
            self.persist()

        self._by_leader(write)
        self.saved = step

    def finish(self, results: dict[str, Any]) -> None:
        def write() -> None:
            write_json(self.folder / "results.json", results)
            page.write([self.folder], self.folder / "report.html")
            self.persist()

        self._by_leader(write)
