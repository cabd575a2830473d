"""Training metrics, to `metrics.jsonl` and TensorBoard."""

import importlib
import itertools
import json
import re
import time
from pathlib import Path

from adrnn_jax.harness.errors import user_input
from adrnn_jax.harness.store.files import write_whole


def validation_key(name: str, key: str) -> str:
    """Under which a line of the log has this entry of this validation set's summary."""
    return f"validation/{name}/{key}"


def validation_sets(line: dict[str, float], key: str) -> dict[str, float]:
    """What a line of the log has of this entry, by the name of the set."""
    found = (re.fullmatch(validation_key("(.*)", re.escape(key)), name, re.S) for name in line)
    return {match[1]: line[match[0]] for match in found if match}


def read_metrics(workdir: Path) -> list[dict[str, float]]:
    """The whole lines of `metrics.jsonl`. A killed run may have left half of one at the end."""
    path = workdir / "metrics.jsonl"
    with user_input(path):
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines if line.strip()]


def append_metrics(workdir: Path, step: int, metrics: dict[str, float]) -> None:
    with (workdir / "metrics.jsonl").open("a") as file:
        file.write(json.dumps({"step": step} | metrics) + "\n")


class Logs:
    """Written without a thread, so that a full disk is an error where the trainer can see it."""

    def __init__(self, workdir: Path) -> None:
        self.workdir = workdir
        # Not sooner, since it imports PyTorch if that is installed, which takes 600 MB.
        self.tensorboard = importlib.import_module("tensorboardX")
        self.records = self.tensorboard.proto.event_pb2

    def rewind(self, step: int) -> None:
        """Carry on after `step`, forgetting what an earlier run logged past its checkpoint."""
        kept = itertools.takewhile(lambda line: line["step"] <= step, read_metrics(self.workdir))
        text = "".join(json.dumps(line) + "\n" for line in kept)
        write_whole(self.workdir / "metrics.jsonl", text.encode())
        self.events = self.tensorboard.RecordWriter(
            str(self.workdir.resolve() / f"events.out.tfevents.{time.time_ns()}")
        )
        self._event(0, file_version="brain.Event:2")
        session = self.records.SessionLog
        self._event(step + 1, session_log=session(status=session.START))

    def _event(self, step: int, **content: object) -> None:
        self.events.write(
            self.records.Event(wall_time=time.time(), step=step, **content).SerializeToString()
        )
        self.events.flush()

    def write(self, step: int, metrics: dict[str, float]) -> None:
        append_metrics(self.workdir, step, metrics)
        for name, value in metrics.items():
            self._event(step, summary=self.tensorboard.summary.scalar(name, value))
