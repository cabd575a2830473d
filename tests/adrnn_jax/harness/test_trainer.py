import json
import random
import shutil
import signal
import socket
import time
from pathlib import Path

import filelock
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adrnn_jax.harness.store import checkpoints
from adrnn_jax.harness.store.logs import read_metrics

OFTEN = "--config.run.save_every=0"


def weights(workdir):
    with np.load(Path(workdir, "model/weights.npz")) as stored:
        return np.concatenate([stored[name].ravel() for name in sorted(stored)])


def saved_steps(workdir):
    return sorted(int(p.name) for p in Path(workdir).glob("checkpoints/*") if p.name.isdigit())


def assert_same_run(workdir, other):
    assert_array_equal(weights(workdir), weights(other))
    assert read_metrics(Path(workdir)) == read_metrics(Path(other))


def wait_for_a_save(process, workdir):
    before = saved_steps(workdir)
    while saved_steps(workdir) == before and process.poll() is None:
        time.sleep(0.01)


@pytest.fixture
def train(adrnn, toy):
    return lambda workdir, *flags: adrnn("train", toy, "--workdir", workdir, *flags)


def test_a_run_learns_and_fills_its_workdir(train, tmp_path):
    assert "42.86%" in train("run").out
    lines = read_metrics(tmp_path / "run")
    assert [line["step"] for line in lines] == [*range(3, 40, 3), 40]
    assert lines[-1]["loss"] < lines[0]["loss"] / 2
    names = {path.name.split(".tfevents")[0] for path in (tmp_path / "run").glob("[!.]*")}
    assert names == {
        "config.json",
        "checkpoints",
        "model",
        "metrics.jsonl",
        "events.out",
        "results.json",
        "report.html",
    }


@pytest.mark.parametrize(
    "flag, words",
    [
        ("--config.train.stesp=3", ["train.stesp", "train.steps"]),
        ("--config.train.steps=-1", ["train.steps", "at least 1"]),
        ("--config.train.steps=many", ["train.steps", "many"]),
        ("--config.optimizer.learning_rate=nan", ["learning_rate"]),
        ("--config.cell.kernel_size=4", ["kernel", "odd"]),
        ("--config.cell.norm=batch", ["norm", "pixel"]),
        ("--config.halting.rule=never", ["halting.rule", "pondernet"]),
        ("--config.test.lengths=(500,)", ["test.lengths"]),
        ("--config.train.curriculum=[1]", ["train.curriculum"]),
        ("--config.run.accumulate=3", ["batch_size", "multiple"]),
        ("--config.train.data=absent", ["absent"]),
        ("--config.train.init_from=locrnn-mazes", ["weights.npz", "fit"]),
        ("--config=locrnn_pf:quick", ["quick", "smoke"]),
        ("--config=nothing", ["nothing", "locrnn_pf"]),
        ("--process=1", ["--coordinator"]),
        ("--speed=9", ["--speed"]),
    ],
)
def test_a_mistake_gets_one_line_before_anything_is_written(adrnn, tmp_path, flag, words):
    adrnn("train", "--config=locrnn_pf:smoke", flag).refused(*words)
    assert not list(tmp_path.iterdir())


def test_a_workdir_is_not_taken_from_another_run_or_a_user(train, tmp_path):
    train("run")
    before = weights("run")
    train("run", "--config.seed=1").refused("seed=0")
    train("run", "--config.train.steps=5").refused("already at step 40")
    with filelock.FileLock(tmp_path / "run/.lock"):
        train("run").refused("another run")
    assert_array_equal(weights("run"), before)
    train("run/model").refused("other files")


def test_raising_the_steps_continues_a_finished_run(train):
    train("whole")
    train("parts", "--config.train.steps=21")
    train("parts")
    assert_same_run("parts", "whole")


def test_a_non_finite_loss_keeps_the_last_good_checkpoint(train):
    outcome = train("run", OFTEN, "--config.run.poison=4")
    assert (outcome.status, saved_steps("run")) == (1, [3, 4])
    assert "not finite at step 5" in outcome.err
    assert np.isfinite(weights("run")).all()


def test_a_damaged_checkpoint_falls_back_with_a_warning(train, tmp_path, caplog):
    train("whole")
    train("run", OFTEN, "--config.train.steps=6")
    for file in (tmp_path / "run/checkpoints/6/state").rglob("*"):
        if file.is_file():
            file.write_bytes(file.read_bytes()[:10])
    assert train("run").status == 0
    assert "checkpoint 6 is damaged" in caplog.text
    assert_same_run("run", "whole")


def test_a_full_disk_is_a_clear_error_and_costs_no_checkpoint(train, monkeypatch):
    def full(*_, **__):
        raise ValueError("RESOURCE_EXHAUSTED: No space left on device [details]")

    train("whole")
    train("run", "--config.train.steps=6")
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.ocp.CheckpointManager, "save", full)
        outcome = train("run")
    assert outcome.status == 1
    assert "No space left" in outcome.err.splitlines()[-1]
    train("run")
    assert_same_run("run", "whole")


def test_signals_save_and_kills_lose_nothing(train, launch, toy):
    train("whole")
    rng = random.Random(0)
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        process = launch("train", toy, "--workdir=run", OFTEN, "--config.run.pause=0.1")
        wait_for_a_save(process, "run")
        time.sleep(0.2 * rng.random())
        process.send_signal(number)
        _, err = process.communicate()
        if number != signal.SIGKILL:
            assert process.returncode == 128 + number
            assert f"saved step {saved_steps('run')[-1]};" in err
    train("run")
    assert_same_run("run", "whole")


def on_two_processes(launch, *flags):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    cluster = "--coordinator", address, "--processes=2"
    processes = [
        launch("train", *flags, *cluster, f"--process={i}", JAX_PLATFORMS="cpu") for i in range(2)
    ]
    try:
        outputs = [process.communicate(timeout=300) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert ["accuracy" in out for out, _ in outputs] == [True, False]


@pytest.mark.parametrize("config", ["locrnn_mazes", "dfs_exact"])
def test_every_layout_gives_the_same_run_and_resumes_on_another(adrnn, launch, config, tmp_path):
    settings = (
        "run.log_every=1",
        "optimizer.schedule=constant",
        "optimizer.learning_rate=1e-3",
        "train.batch_size=8",
    )
    flags = f"--config={config}:smoke", *(f"--config.{setting}" for setting in settings)
    flags += ("--config.test.examples=7",)
    if config == "locrnn_mazes":
        flags += ("--config.train.tie_turns=False",)  # slow to compile, and the same on any layout
    assert adrnn("train", *flags, "--workdir=one").status == 0

    four = "--workdir=mixed", "--config.train.steps=3", "--config.run.accumulate=2"
    process = launch("train", *flags, *four, JAX_NUM_CPU_DEVICES="4", JAX_PLATFORMS="cpu")
    assert process.communicate()[0]
    on_two_processes(launch, *flags, "--workdir=mixed")

    losses = [[line["loss"] for line in read_metrics(tmp_path / name)] for name in ("one", "mixed")]
    assert_allclose(*losses, rtol=1e-4)
    one, mixed = (
        json.loads((tmp_path / name / "results.json").read_text()) for name in ("one", "mixed")
    )
    assert (mixed["tests"], mixed["devices"][0]) == (one["tests"], "2")
    assert [summary["examples"] for summary in mixed["tests"].values()] == [7]


def test_a_model_from_a_newer_format_or_a_damaged_one_is_refused(adrnn, tmp_path):
    from adrnn_jax.harness.store.models import SHIPPED

    shutil.copytree(SHIPPED / "stack-dfs", "copy")
    (tmp_path / "copy/weights.npz").write_bytes(b"PK")
    adrnn("solve", "copy", "graph.txt").refused("weights.npz", "not readable")
    (tmp_path / "copy/model.json").write_text('{"format": 2}')
    adrnn("solve", "copy", "graph.txt").refused("model.json", "newer")
    adrnn("solve", "nothing", "graph.txt").refused("nothing", "stack-dfs")
