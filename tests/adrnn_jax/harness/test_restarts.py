"""A run starts again until its model passes validation."""

import itertools
import json
from pathlib import Path

import pytest
from runs import contents, saved_steps, weights

from adrnn_jax.harness import signals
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
