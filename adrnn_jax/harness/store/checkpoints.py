"""Orbax checkpoints of the whole training state. The newest two are kept."""

import logging
import uuid
from pathlib import Path
from typing import Any

import orbax.checkpoint as ocp

from adrnn_jax.harness.errors import UsageError

log = logging.getLogger("adrnn")


class Checkpoints:
    """Each holds `state`, a pytree of NumPy arrays, and `notes`, which is plain JSON."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Every device holds the whole state, so the first process saves it without the others.
        alone = ocp.options.MultiprocessingOptions(
            primary_host=0, active_processes={0}, barrier_sync_key_prefix=uuid.uuid4().hex
        )
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2,
            create=False,
            enable_async_checkpointing=False,
            cleanup_tmp_directories=True,
            multiprocessing_options=alone,
        )
        folder.mkdir(exist_ok=True)
        self.manager = ocp.CheckpointManager(folder.resolve(), options=options)

    def save(self, step: int, state: Any, notes: Any) -> None:
        if step not in self.manager.all_steps():
            items = ocp.args.Composite(
                state=ocp.args.StandardSave(state), notes=ocp.args.JsonSave(notes)
            )
            try:
                self.manager.save(step, args=items)
            except ValueError as error:  # how TensorStore reports a failed write
                raise OSError(str(error).split(" [")[0]) from error

    def restore(self, like: Any) -> tuple[int, Any, Any] | None:
        """The newest (step, state, notes) that reads whole, with the structure of `like`."""
        items = ocp.args.Composite(
            state=ocp.args.StandardRestore(like), notes=ocp.args.JsonRestore()
        )
        damaged: list[int] = []
        for step in sorted(self.manager.all_steps(), reverse=True):
            try:
                restored = self.manager.restore(step, args=items)
            except Exception as error:  # Orbax and TensorStore raise many kinds
                log.warning("checkpoint %d is damaged (%s)", step, type(error).__name__)
                damaged.append(step)
                continue
            for unreadable in damaged:
                self.manager.delete(unreadable)
            return step, restored["state"], restored["notes"]
        if damaged:
            raise UsageError(f"{self.folder}: no checkpoint is readable; restore one or start anew")
        return None
