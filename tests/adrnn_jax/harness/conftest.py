import pytest

import adrnn_jax
from adrnn_jax.harness.config.loading import load_config


@pytest.fixture
def judged(adrnn, toy, no_plots, monkeypatch):
    """The line is right on as many examples as `test.seed` says, whatever its weights."""
    load_config(toy.removeprefix("--config="))

    class Judged(adrnn_jax.TASKS["line"]):
        def validation_sets(self):
            return {"ten": range(10)}

        def score(self, model, examples, max_steps):
            records = super().score(model, examples, max_steps)
            return [x | {"correct": x["difficulty"] < self.config.test.seed} for x in records]

    monkeypatch.setitem(adrnn_jax.TASKS, "judged", Judged)

    def train(settings, *more, workdir="run"):
        flags = (
            "task=judged",
            "train.steps=2",
            "validation.target=0.9",
            "validation.times=1",
            f"restarts.times={len(settings)}",
        )
        flags += f"restarts.settings={settings}", *more
        return adrnn("train", toy, f"--workdir={workdir}", *(f"--config.{x}" for x in flags))

    return train
