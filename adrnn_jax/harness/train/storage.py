"""All that a run reads from its workdir and writes to it. Only the first process touches it."""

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
from adrnn_jax.harness.store import workdir
from adrnn_jax.harness.store.buckets import Location
from adrnn_jax.harness.store.checkpoints import Checkpoints
from adrnn_jax.harness.store.files import write_json
from adrnn_jax.harness.store.logs import Logs
from adrnn_jax.harness.store.models import read_weights, write_model
from adrnn_jax.harness.train.feed import fingerprint
from adrnn_jax.harness.train.update import State

log = logging.getLogger("adrnn")
Notes = dict[str, Any]  # what a checkpoint holds beside the arrays


class Storage(contextlib.ExitStack):
    """Every process calls each method, and all share the first one's outcome."""

    def __init__(
        self, location: Location, config: ConfigDict, newer: list[str], derived: list[str]
    ) -> None:
        """`newer` keys are held at an older run's values, and `derived` ones follow from data."""
        super().__init__()
        self.location, self.config, self.newer, self.derived = location, config, newer, derived
        self.saved = 0  # the step of the last checkpoint
        self.outer: Storage | None = None  # of the run that this one restarts

    def for_restart(self, number: int, config: ConfigDict) -> "Storage":
        """A workdir inside this one."""
        folder = Path(hosts.by_leader(lambda: str(self.folder)), "restarts", str(number))
        inner = Storage(folder, config, [], self.derived)
        inner.outer = self
        return inner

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

    def open(
        self,
        state: State,
        notes: Notes,
        begin: Callable[[nnx.State], nnx.State],
        data: Path | None,
        store_data: bool,
    ) -> tuple[State, Notes]:
        """Claim the workdir, and return the state and the notes to go on from.

        A new run starts from `begin(weights)`, which may refuse before anything is written.
        """
        config, state = self.config, jax.device_get(state)

        def first_weights() -> None:
            state["params"] = begin(state["params"])

        def restore() -> tuple[int, Notes]:
            own = data if store_data else None
            self.persist: Callable[[], None]
            self.folder, self.persist = self.enter_context(
                workdir.claim(self.location, config, first_weights, self.derived, own)
            )
            if self.outer:  # which may be the mirror of a bucket
                self.persist = self.outer.persist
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
            workdir.write_config(self.folder, config, self.newer)
            if (best := stored_notes.get("best")) == step:  # a kill may have come before it
                write_model(self.folder / "best", config.to_dict(), state["params"])
            elif best and not (self.folder / "best/weights.npz").exists():
                log.warning("best/ has gone, so the best model is sought anew")
                stored_notes["best"] = None
            self.logs.rewind(step)
            self.persist()
            return step, notes | stored_notes | {"data": now}

        self.saved, notes = self._by_leader(restore)
        return hosts.from_leader(state), notes

    def log(self, step: int, metrics: dict[str, float]) -> None:
        self._by_leader(lambda: self.logs.write(step, metrics))

    def kept_step(self, step: int, notes: Notes) -> int:
        """Of the weights that are the run's model, once it has reached `step`."""
        return (self.config.validation.keep == "best" and notes["best"]) or step

    def save(self, step: int, state: State, notes: Notes) -> None:
        def write() -> None:
            self.checkpoints.save(step, arrays := jax.device_get(state), notes)
            config, weights = self.config.to_dict(), arrays["params"]
            if notes["best"] == step:
                write_model(self.folder / "best", config, weights)
            if self.kept_step(step, notes) != step:
                weights = read_weights(self.folder / "best", weights)
            write_model(self.folder / "model", config, weights)
            self.persist()

        self._by_leader(write)
        self.saved = step

    def best(self, like: nnx.State) -> nnx.State:
        """The weights in `best/`."""
        found = [like]
        self._by_leader(lambda: found.append(read_weights(self.folder / "best", like)))
        return jax.device_get(hosts.from_leader(jax.device_get(found[-1])))

    def keep(self, config: ConfigDict, weights: nnx.State) -> None:
        """Make this the run's model."""
        self._by_leader(lambda: write_model(self.folder / "model", config.to_dict(), weights))

    def finish(self, results: dict[str, Any]) -> None:
        def write() -> None:
            write_json(self.folder / "results.json", results)
            page.write([self.folder], self.folder / "report.html")
            self.persist()

        self._by_leader(write)
