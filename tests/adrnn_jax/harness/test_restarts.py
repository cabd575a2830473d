"""A run starts again until its model passes validation."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from runs import contents, saved_steps, weights

import adrnn_jax
from adrnn_jax.harness import signals
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.harness.train.validation import Validation

RESTARTS = ["test.seed=6", "test.seed=2", "test.seed=9", "test.seed=10"]


def results():
    return json.loads(Path("run/results.json").read_text())


def assert_shows(attempt):
    assert results()["kept_restart"] == attempt
    for name in ("model/weights.npz", "model/model.json", "best/weights.npz", "metrics.jsonl"):
        assert Path("run", name).read_bytes() == Path(f"run/attempts/{attempt}", name).read_bytes()


def test_the_best_attempt_is_kept_and_more_restarts_go_on_until_one_passes(judged):
    outcome = judged(RESTARTS, "restarts.times=2")
    assert outcome.out.splitlines()[-1].startswith("The model failed validation")
    assert ("6 of 10" in results()["verdict"], results()["restarts"]) == (True, 2)
    assert_shows(1)
    assert (weights("run") != weights("run/attempts/2")).all()
    assert open_model("run")[0].verdict[:3] == (False, 6, 10)

    assert judged(RESTARTS).out.splitlines()[-1].startswith("The model passed")
    assert_shows(3)
    assert (saved_steps("run", 4), results()["tests"]["seven"]["accuracy"]) == ([], 1)
    assert open_model("run")[0].verdict.passed and open_model("run/best")[0].verdict.passed


def test_a_finished_run_is_not_written_to_again(judged):
    first, before = judged(RESTARTS), contents("run")
    assert judged(RESTARTS, "run.log_every=1").out == first.out
    assert contents("run") == before


@pytest.mark.parametrize("verdicts", [0, 2])
def test_ctrl_c_while_a_run_is_tested_again_leaves_the_kept_model(judged, monkeypatch, verdicts):
    def signalled(self, model):
        signals.caught += [2] * (next(calls) == verdicts)
        return verdict(self, model)

    judged(RESTARTS)
    verdict, calls = Validation.verdict, itertools.count()
    monkeypatch.setattr(Validation, "verdict", signalled)
    assert judged(RESTARTS, "validation.examples=99").status == 130
    assert_shows(3)
    assert open_model("run")[0].verdict.passed


def test_a_restart_goes_on_as_it_began(judged):
    judged(["optimizer.clip_norm=2"], "optimizer.clip_norm=1")
    judged(["optimizer.clip_norm=2"], "train.steps=3")
    assert open_model("run/attempts/1")[0].config.optimizer.clip_norm == 1


def test_a_key_that_is_set_by_hand_stands(judged):
    assert "for 3 of 10" in judged(["test.seed=10"], "test.seed=3").out


@pytest.mark.parametrize("bad", ["test.seed", "test.sead=1", "test.seed=-1"])
def test_a_bad_restart_is_refused_before_any_training(judged, bad):
    judged(["", bad]).refused("restarts.settings", "test.se")
    assert not Path("run").exists()


@pytest.fixture
def refined(adrnn, toy, no_plots, monkeypatch):
    """The line misses the multiples of `test.seed`. It returns the rows that refinements drew."""
    load_config(toy.removeprefix("--config="))
    drawn = []

    class Refined(adrnn_jax.TASKS["line"]):
        def read(self, path):
            return {"train": range(1, 100), "val": range(101, 121)}

        def batch(self, step, rows, examples):
            drawn.extend(examples[row] for row in rows if self.config.restarts.refines)
            return super().batch(step, rows, examples)

        def score(self, model, examples, max_steps):
            records = super().score(model, examples, max_steps)
            return [x | {"correct": x["difficulty"] % self.config.test.seed > 0} for x in records]

    monkeypatch.setitem(adrnn_jax.TASKS, "refined", Refined)

    def train(missed, refining, *more):
        config = load_config(toy.removeprefix("--config="), [("test.seed", missed)])
        Path("data").write_text("")
        settings = {"task": "refined", "train.data": "data", "train.steps": 4, "restarts.times": 1}
        settings |= {"validation.target": 1.0, "restarts.refinements": 3} | dict(more)
        adrnn_jax.train(config, "run", settings | {"restarts.refining": refining})
        return drawn

    return train


def test_a_refinement_goes_on_from_the_last_weights_with_what_they_miss(refined):
    drawn = refined(20, "test.seed=1000 optimizer.learning_rate=1e-9")
    assert [results()[key] for key in ("held", "restarts", "refinements")] == [True, 0, 1]
    assert_allclose(weights("run/attempts/1"), weights("run/attempts/0"), atol=1e-6)
    assert 0.5 <= np.mean(np.array(drawn) % 20 == 0) < 0.7


@pytest.mark.parametrize(
    "missed, more, refinements",
    [(1, [], 0), (5, [], 2), (5, [("validation.label_noise", 1e-9)], 0)],
    ids=["nothing learned", "no gain", "wrong labels"],
)
def test_a_refinement_that_promises_nothing_gives_way_to_a_restart(
    refined, missed, more, refinements
):
    refined(missed, "", *more)
    assert (results()["restarts"], results()["refinements"]) == (1, refinements)


def test_a_model_that_fits_and_fails_is_trained_afresh_in_place_of_a_restart(refined):
    repeats = ("restarts.repeats", 2), ("restarts.repeating", "test.seed=1000")
    assert not refined(110, "", *repeats)  # only validation has a multiple of 110
    assert [results()[key] for key in ("held", "restarts", "refinements")] == [True, 1, 0]
    assert not np.allclose(weights("run/attempts/1"), weights("run/attempts/0"))


def test_after_a_refinement_that_does_harm_the_better_model_is_refined_again(refined, monkeypatch):
    monkeypatch.setattr("adrnn_jax.harness.train.misses.NEARLY", 0.7)
    refined(5, "test.seed=2")  # from 80% right to 50%
    second = json.loads(Path("run/attempts/2/config.json").read_text())["config"]
    assert second["restarts"]["refines"] and results()["kept_restart"] == 0


def test_a_bad_refinement_is_refused_before_any_training(refined):
    with pytest.raises(adrnn_jax.UsageError, match=r"restarts\.refining: test\.sead"):
        refined(20, "test.sead=1")
    assert not Path("run").exists()
