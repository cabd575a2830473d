"""Validation, a task's own scores and dropout, on the task of student_config.py."""

import json
import re
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from runs import BEST, STUDENT, assert_same_run, saved_steps, weights

import adrnn_jax
from adrnn_jax.harness import signals
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.data.splits import NO_DATA
from adrnn_jax.harness.evaluation import summarise, table
from adrnn_jax.harness.report import plots
from adrnn_jax.harness.store.logs import read_metrics
from adrnn_jax.harness.task import make_task
from adrnn_jax.harness.train.validation import Validation

CLOSENESS = "validation/half/closeness"
ONES = np.ones((1, 3), np.float32)


@pytest.fixture
def study(adrnn, no_plots):
    return lambda workdir, *flags: adrnn(
        "train", f"--config={STUDENT}", "--workdir", workdir, *flags
    )


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """An unbroken run that keeps its best model, and the lines that its callback was given."""
    workdir, lines = tmp_path_factory.mktemp("whole"), []
    settings = {"validation.keep": "best"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plots, "svg", lambda _: "")
        adrnn_jax.train(
            STUDENT, workdir, settings, callback=lambda step, x: lines.append({"step": step} | x)
        )
    assert adrnn_jax.TASKS["student"].traces == 1  # for eight validations and all the tests
    return workdir, lines


def results(workdir):
    return json.loads(Path(workdir, "results.json").read_text())


def guess(model):
    return float(adrnn_jax.load_model(model)(ONES)[0, 0])


def test_validation_is_logged_and_the_best_model_is_kept_and_tested(whole):
    workdir, lines = whole
    assert lines == read_metrics(workdir)
    assert all("loss" in line for line in lines)
    validated = {line["step"]: line for line in lines if CLOSENESS in line}
    assert list(validated) == [5, 10, 15, 20, 25, 30, 35, 40]
    best = max(validated, key=lambda step: validated[step][CLOSENESS])
    assert 5 < best == results(workdir)["best_step"] == results(workdir)["tested_step"] < 40
    tested = results(workdir)["tests"]["whole"]["guess"]
    assert_allclose(
        [guess(workdir), guess(workdir / "best"), tested], validated[best]["validation/half/guess"]
    )
    (events,) = workdir.glob("attempts/0/events.*")
    assert CLOSENESS.encode() in events.read_bytes()


def test_the_report_has_the_scores_and_the_curves(whole):
    report, stored = (whole[0] / "report.html").read_text(), results(whole[0])
    assert "<th>accuracy (%)</th>" in report and "<th>guess</th><th>closeness</th>" in report
    assert f"<td>{stored['tests']['whole']['guess']:.4g}</td>" in report
    assert "Validation during the run" in report and "as the threshold moves" in report
    curve = stored["studies"]["whole"]["thresholds"]
    assert [(x["threshold"], x["mean_steps"]) for x in curve] == [(0.25, 2), (0.5, 4), (1, 8)]


def test_by_default_the_last_model_is_the_runs_and_validating_changes_no_weight(study, whole):
    outcome = study("last", "--config.validation.examples=2")
    assert re.search(
        r"step 5: half: closeness -\d\.\d+, mean steps 8.0 on 2 of 5 \(best\)", outcome.err
    )
    assert read_metrics(Path("last"))[-1]["validation/half/examples"] == 2
    assert guess("last/best") == guess(whole[0]) < guess("last")
    study("never", "--config.validation.times=0")
    assert_array_equal(weights("never"), weights("last"))
    assert not Path("never/best").exists()


@pytest.mark.parametrize("step", [10, 30])  # before and after the best
def test_a_signal_during_validation_and_a_kill_after_it_lose_nothing(
    study, whole, monkeypatch, step
):
    score, calls = Validation.score, []

    def signalled(self, model):
        calls.append(model)
        signals.caught += [15] * (5 * len(calls) == step)
        return score(self, model)

    with monkeypatch.context() as patch:
        patch.setattr(Validation, "score", signalled)
        assert study("run", BEST).status == 143
    assert saved_steps("run")[-1] == step
    if step == 10:
        shutil.rmtree(
            "run/attempts/0/best"
        )  # as if killed between the checkpoint and the best model
    assert study("run", BEST).status == 0
    assert_same_run("run", whole[0])
    assert results("run")["best_step"] == results(whole[0])["best_step"]


def test_ties_are_broken_by_the_share_of_positions():
    rank = Validation(make_task(load_config(STUDENT)), NO_DATA).rank
    low, middle, high = (
        rank({"val": {"closeness": whole, "position_accuracy": some}})
        for whole, some in [(0, 0.5), (0, 0.9), (0.1, 0.2)]
    )
    assert low < middle < high


def test_dropout_is_fresh_in_training_and_off_afterwards(adrnn, study, whole):
    for seed, parts in [(0, 1), (1, 1), (0, 2)]:
        flags = f"seed={seed}", f"run.accumulate={parts}", "run.log_every=1", "train.steps=3"
        study(f"run{seed}{parts}", *(f"--config.{flag}" for flag in flags))
    masks = [line["mask"] for run in Path().glob("run*") for line in read_metrics(run)]
    assert len(set(masks)) == 9

    assert results(whole[0])["parameters"] == weights(whole[0]).size == 4
    model = adrnn_jax.load_model(whole[0])
    undropped = model.linear(ONES)
    assert_array_equal(model(ONES), undropped)
    assert adrnn("export", whole[0], "model.jax").status == 0
    program = jax.export.deserialize(bytearray(Path("model.jax").read_bytes()))
    assert_allclose(program.call(ONES)["y"], undropped, rtol=1e-6)
    assert f"exported_by_jax_{jax.__version__}".encode() in Path("model.jax").read_bytes()

    model.train()
    assert np.ptp(model(ONES.repeat(100, 0))) > 0
    np.savez("data.npz", x=[3.0])
    scores = adrnn_jax.evaluate(model, "data.npz", threshold=0.5)
    assert (scores.others["guess"], scores.mean_steps) == (pytest.approx(undropped[0, 0]), 4)
    assert not model.dropout.deterministic


def test_a_summary_has_every_number_and_tells_a_share_from_the_others(toy, caplog):
    task = make_task(load_config(toy.removeprefix("--config=")))
    stop = {"index": 0, "correct": True, "steps": 2, "halted": True, "difficulty": 9, "reason": "x"}
    first = {"error": 3, "valid": True, "edge_accuracy": 0.5, "accuracy": 7.0, "psnr": np.inf}
    second = {"error": 2, "valid": False, "edge_accuracy": None, "_count": 1}
    summary = summarise([stop | first, stop | second], task)
    assert summary == {"examples": 2, "accuracy": 1, "mean_steps": 2, "capped": 0} | {
        "error": 2.5,
        "valid": 0.5,
        "edge_accuracy": 0.5,
        "task_accuracy": 7,
    }
    assert "psnr" in caplog.text
    _, row, bare = table({"a": summary, "b": summarise([stop], task)}).splitlines()
    assert row.split() == ["a", "2", "100.00%", "2.0", "0", "2.5", "50.00%", "50.00%", "7"]
    assert bare.split()[-4:] == ["–"] * 4
