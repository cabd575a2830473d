"""A run starts again until its model holds on the validation set."""

import json
from pathlib import Path

import pytest
from runs import saved_steps, weights

import adrnn_jax
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.store.models import open_model


@pytest.fixture
def run(adrnn, toy, no_plots, monkeypatch):
    """The line is right on as many examples as `test.seed` says, whatever its weights."""
    load_config(toy.removeprefix("--config="))

    class Judged(adrnn_jax.TASKS["line"]):
        def validation_sets(self):
            return {"ten": range(10)}

        def score(self, model, examples, max_steps):
            records = super().score(model, examples, max_steps)
            return [x | {"correct": x["difficulty"] < self.config.test.seed} for x in records]

    monkeypatch.setitem(adrnn_jax.TASKS, "judged", Judged)

    def train(settings, *more):
        flags = (
            "task=judged",
            "train.steps=2",
            "validation.target=0.9",
            f"restarts.times={len(settings)}",
        )
        flags += f"restarts.settings={settings}", *more
        return adrnn("train", toy, "--workdir=run", *(f"--config.{x}" for x in flags))

    return train


def results():
    return json.loads(Path("run/results.json").read_text())


def test_the_best_attempt_is_kept_and_more_restarts_go_on_until_one_holds(run):
    outcome = run(["test.seed=6", "test.seed=2", "test.seed=9", "test.seed=10"], "restarts.times=2")
    assert outcome.out.splitlines()[-1].startswith("The model did not hold on the validation set")
    assert "6 of 10" in results()["verdict"]
    assert (results()["restarts"], results()["kept_restart"]) == (2, 1)
    assert (weights("run") == weights("run/restarts/1")).all()
    assert (weights("run") != weights("run/restarts/2")).all()
    assert open_model("run")[0].config.validation.held is False

    outcome = run(["test.seed=6", "test.seed=2", "test.seed=9", "test.seed=10"])
    assert outcome.out.splitlines()[-1].startswith("The model held")
    assert (results()["kept_restart"], saved_steps("run/restarts/4")) == (3, [])
    assert results()["tests"]["seven"]["accuracy"] == 1
    assert open_model("run")[0].config.validation.held is True


def test_a_key_that_is_set_by_hand_stands(run):
    assert "for 3 of 10" in run(["test.seed=10"], "test.seed=3").out


@pytest.mark.parametrize("bad", ["test.seed", "test.sead=1", "test.seed=-1"])
def test_a_bad_restart_is_refused_before_any_training(run, bad):
    run(["", bad]).refused("restarts.settings", "test.se")
    assert not Path("run").exists()
