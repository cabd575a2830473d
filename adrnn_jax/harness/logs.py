"""Training metrics, to `metrics.jsonl` and TensorBoard."""

import itertools
import json
from pathlib import Path

from tensorboardX import SummaryWriter

from adrnn_jax.harness.stored import write_whole


def read_metrics(workdir: Path) -> list[dict[str, float]]:
    """The whole lines of `metrics.jsonl`. A killed run may have left half of one at the end."""
    path = workdir / "metrics.jsonl"
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines if line.strip()]


class Logs:
    """Carries on after `step`, forgetting what an earlier run logged past its last checkpoint."""

    def __init__(self, workdir: Path, step: int) -> None:
        self.path = workdir / "metrics.jsonl"
        kept = itertools.takewhile(lambda line: line["step"] <= step, read_metrics(workdir))
        write_whole(self.path, "".join(json.dumps(line) + "\n" for line in kept).encode())
        self.events = SummaryWriter(str(workdir), purge_step=step + 1)

    def write(self, step: int, metrics: dict[str, float]) -> None:
        with self.path.open("a") as file:
            file.write(json.dumps({"step": step} | metrics) + "\n")
        for name, value in metrics.items():
            self.events.add_scalar(name, value, step)

    def close(self) -> None:
        self.events.close()
