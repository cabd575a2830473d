import os
import runpy
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from runs import STUDENT, saved_steps

from adrnn_jax.harness.cli import main, sweeping

OVER = "--over=seed=0,1", "--over", "optimizer.learning_rate=0.1,0.01", "--config.train.steps=2"


@pytest.fixture
def started(monkeypatch, no_plots):
    """The workdir of each run that a sweep starts, here and not in a process of its own."""
    workdirs = []

    def run_here(command):
        workdirs.append(command[5].removeprefix("--workdir="))
        status = main(command[3:])
        return SimpleNamespace(wait=lambda: status)

    monkeypatch.setattr(sweeping, "subprocess", SimpleNamespace(Popen=run_here))
    return workdirs


def test_a_grid_is_trained_once_and_reported_by_its_keys(adrnn, toy, started):
    assert adrnn("sweep", toy, *OVER, "--out=out").status == 0
    names = [f"optimizer.learning_rate={x},seed={seed}" for x in (0.1, 0.01) for seed in (0, 1)]
    assert started == [f"out/{name}" for name in names]
    report = Path("out/report.html").read_text()
    for rate in (0.1, 0.01):
        assert f"<td>line (optimizer.learning_rate={rate})</td><td>2</td><td>42.9 ± 0.0" in report

    started.clear()
    Path("out", names[1], "report.html").unlink()
    assert "4 of 4" in adrnn("sweep", toy, *OVER, "--out=out").out
    assert started == [f"out/{names[1]}"]

    other = adrnn("sweep", toy, *OVER, "--config.optimizer.clip_norm=2", "--out=out")
    other.refused("holds a run with optimizer.clip_norm")


def test_a_sweep_whose_data_changed_is_refused(adrnn, started):
    words = "sweep", f"--config={STUDENT}", "--over=seed=0,1", "--config.train.data=data.npz"
    np.savez("data.npz", x=[1, 2, 3])
    assert "2 of 2" in adrnn(*words, "--config.train.steps=1").out
    np.savez("data.npz", x=[1, 2, 4])
    adrnn(*words, "--config.train.steps=1").refused("data changed")


def test_a_sweep_on_a_named_problem_finishes(adrnn, started):
    settings = ["--config.train.problem=flood", "--config.train.sizes=5", "--config.test.sizes=5"]
    for _ in range(2):
        outcome = adrnn("sweep", "--config=locrnn_arrays:smoke", "--over=seed=0", *settings)
        assert (outcome.status, len(started)) == (0, 1)
    assert Path("runs/locrnn_arrays-sweep/report.html").exists()


def test_a_failed_run_leaves_the_others_and_a_longer_one_resumes(adrnn, toy, started):
    for steps in (2, 3):
        outcome = adrnn("sweep", toy, "--over=run.poison=0,9", f"--config.train.steps={steps}")
        assert (outcome.status, "1 of 2" in outcome.out) == (1, True)
    assert saved_steps("runs/toy_config-sweep/run.poison=9") == [2, 3]
    assert "line (run.poison=9)" in Path("runs/toy_config-sweep/report.html").read_text()


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--over=seed"], ["KEY=A,B"]),
        (["--over=seed=0,,1"], ["missing"]),
        (["--over=seed=0", "--over=seed=1"], ["twice"]),
        (["--over=seed=0", "--config.seed=1"], ["--config.seed"]),
        (["--over=sead=0"], ["sead", "seed"]),
        (["--over=train.steps=1,-1"], ["train.steps", "at least 1"]),
    ],
)
def test_a_mistake_is_refused_before_any_run(adrnn, toy, started, flags, words):
    adrnn("sweep", toy, *flags).refused(*words)
    assert not started and not list(Path().iterdir())


@pytest.mark.parametrize(
    "platform, gpus, shares",
    [
        ("cuda", "4,5,6,7", [("4,6", None), ("5,7", None)]),
        ("cuda", "GPU-a1", [("GPU-a1", "false")] * 2),
        ("tpu", "", None),
    ],
)
def test_runs_at_one_time_share_the_accelerators(monkeypatch, platform, gpus, shares):
    running, together, barrier = [], [], threading.Barrier(2 if shares else 1, timeout=60)
    names = "CUDA_VISIBLE_DEVICES", "XLA_PYTHON_CLIENT_PREALLOCATE"

    def start(command, env=os.environ):
        def wait():
            barrier.wait()
            together.append(sorted(running))
            barrier.wait()
            running.remove(own)
            barrier.wait()

        running.append(own := tuple(map(env.get, names)))
        return SimpleNamespace(wait=wait)

    monkeypatch.setattr(sweeping, "subprocess", SimpleNamespace(Popen=start))
    monkeypatch.setenv("JAX_PLATFORMS", platform)
    monkeypatch.setenv(names[0], gpus)
    monkeypatch.delenv(names[1], raising=False)
    sweeping._train({x: sweeping.Trial(x, "", []) for x in "abcd"}, jobs=2)
    assert together == [shares or [("", None)]] * 4


def test_any_value_makes_one_folder_inside_the_sweeps():
    axes = sweeping.axes(["test.sizes=[9,15], [19]", f"name=../a,{'b' * 300},{'b' * 301}"])
    assert axes["test.sizes"] == ["[9,15]", "[19]"]
    names = {trial.name for trial in sweeping.grid("config", axes, [])}
    assert len(names) == 6 and all("/" not in name and len(name) < 255 for name in names)


def test_the_built_in_sweeps_are_valid_and_keep_their_folders(adrnn, toy, started, monkeypatch):
    script = runpy.run_path(str(Path(__file__).parents[3] / "experiments/sweep.py"))
    for runs in script["SWEEPS"].values():
        assert all(run.trial([]).load().seed == 0 for run in runs() if not run.seed)
    runs = [script["Run"]("line", toy.removeprefix("--config="), (), seed) for seed in (0, 1)]
    script["SWEEPS"]["parity"] = lambda: runs
    monkeypatch.setattr(sys, "argv", ["sweep.py", "parity", "--only=-1", "--config.train.steps=2"])
    assert script["main"]() == script["main"]() == 0
    assert (started, saved_steps(started[0])) == (["runs/parity/line-1"], [2])
