"""Several processes on this machine, and what signals and kills do to a run."""

import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from runs import OFTEN, assert_same_run, free_port, saved_steps, wait_for_a_save

from adrnn_jax.harness.cli import cluster
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.store.logs import read_metrics

SLOW = "--config.run.pause=0.05"
EXPERIMENTS = Path(__file__).parents[3] / "experiments"


@pytest.fixture
def start(launch):
    """`train` on so many processes, none of which outlives the test."""
    started = []

    def run(count, *flags, **env):
        joined = [f"--coordinator=127.0.0.1:{free_port()}", "--processes=2"]
        own = [[]] if count == 1 else [[*joined, f"--process={i}"] for i in range(count)]
        processes = [
            launch("train", *flags, *more, **{"JAX_PLATFORMS": "cpu"} | env) for more in own
        ]
        started.extend(processes)
        return processes

    yield run
    for process in started:
        process.kill()


def finish(processes):
    outputs = [process.communicate(timeout=240) for process in processes]
    return [process.returncode for process in processes], outputs


@pytest.mark.parametrize("count", [1, 2])
def test_signals_save_and_kills_at_random_moments_lose_nothing(start, toy, tmp_path, count):
    whole, run = (f"--workdir={tmp_path / name}" for name in ("whole", "run"))
    assert finish(start(count, toy, whole))[0] == [0] * count
    rng = random.Random(count)
    for number in (signal.SIGKILL, signal.SIGINT if count == 1 else signal.SIGTERM, signal.SIGKILL):
        processes = start(count, toy, run, OFTEN, SLOW)
        wait_for_a_save(processes[0], tmp_path / "run")
        time.sleep(0.2 * rng.random())
        processes[-1].send_signal(number)
        if number == signal.SIGKILL:
            processes[0].kill()
        statuses, outputs = finish(processes)
        if number != signal.SIGKILL:
            assert statuses == [128 + number] * count
            assert all(
                f"saved step {saved_steps(tmp_path / 'run')[-1]};" in err for _, err in outputs
            )
    assert finish(start(count, toy, run))[0] == [0] * count
    assert_same_run(tmp_path / "run", tmp_path / "whole")


def test_an_early_signal_to_one_process_ends_all_and_each_has_its_own_gpus(start, toy, tmp_path):
    (config := tmp_path / "early.py").write_text(
        "import os, runpy, signal, sys, jax\n"
        f"get_config = runpy.run_path({toy.removeprefix('--config=')!r})['get_config']\n"
        "print('GPUs', jax.config.values['jax_cuda_visible_devices'])\n"
        "if '--process=1' in sys.argv:\n"
        "    os.kill(os.getpid(), signal.SIGTERM)\n"
    )
    flags = f"--config={config}", f"--workdir={tmp_path / 'run'}"
    # These name no real GPU, so JAX goes on with the CPU.
    env = {"CUDA_VISIBLE_DEVICES": "94,95,96,97", "JAX_PLATFORMS": ""}
    statuses, outputs = finish(start(2, *flags, **env))
    assert statuses == [143, 143], outputs
    assert ["GPUs 0,1" in outputs[0][0], "GPUs 2,3" in outputs[1][0]] == [True, True]


def test_when_one_process_dies_the_other_exits(start, toy, tmp_path):
    first, second = start(2, toy, f"--workdir={tmp_path / 'run'}", OFTEN, SLOW)
    wait_for_a_save(first, tmp_path / "run")
    second.kill()
    assert finish([first])[0] != [0]


def test_gpus_are_shared_among_the_processes_that_see_the_same_ones():
    places = ["a", "b", "a", "b", "c"]
    assert [list(cluster.own_gpus(places, i, 2)) for i in range(5)] == [[0], [0], [1], [1], [0, 1]]
    with pytest.raises(UsageError, match="3 GPUs"):
        cluster.own_gpus(places, 0, 3)


@pytest.mark.parametrize(
    "address, bound", [("head.example:1234", None), ("127.0.0.1:1234", "127.0.0.1:1234")]
)
def test_a_public_coordinator_binds_as_jax_does(monkeypatch, address, bound):
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda **options: calls.append(options))
    monkeypatch.setattr(cluster, "_share_gpus", lambda *_: None)
    cluster.join(address, 2, 0, False)
    assert calls[0].get("coordinator_bind_address") == bound


def test_the_cluster_flag_outside_a_cluster_gets_one_line(adrnn, toy, monkeypatch):
    def nothing_detected(**_):  # real detection may ask a cloud's metadata server
        raise ValueError("coordinator_address should be defined.")

    monkeypatch.setattr(jax.distributed, "initialize", nothing_detected)
    adrnn("train", toy, "--cluster").refused("--cluster", "Slurm")


@pytest.fixture
def script(tmp_path):
    """Run a launch script against stand-ins, which note their arguments and exit as told."""

    def run(name, *words, **statuses):
        for command, status in statuses.items():
            (tmp_path / command).write_text(f'#!/bin/sh\necho {command} "$@"\nexit {status}\n')
            (tmp_path / command).chmod(0o755)
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
        return subprocess.run(
            ["bash", EXPERIMENTS / name, *words], env=env, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize("status", [0, 1, 143])
def test_the_slurm_script_requeues_only_a_run_that_was_told_to_save(script, status):
    done = script("slurm.sh", "--config=x", srun=status, scontrol=0)
    assert (done.returncode, "requeue 7" in done.stdout) == (status, status == 143)


def test_the_tpu_script_needs_a_bucket_and_keeps_a_users_text_as_text(script):
    assert script("tpu.sh", "pod", "zone", "--workdir=here", gcloud=0, git=0).returncode == 2
    done = script(
        "tpu.sh", "pod", "zone", "--workdir=gs://b/r", "--config.name=a;b", gcloud=0, git=0
    )
    assert r"--cluster --workdir=gs://b/r --config.name=a\;b" in done.stdout


@pytest.mark.parametrize(
    "config", ["locrnn_pf", "locrnn_mazes", "locrnn_routes", "parity", "quicksort_exact"]
)
def test_each_process_makes_its_own_rows_of_the_same_batch(config):
    task = checked_task(load_config(f"{config}:smoke", [("train.batch_size", "4")]))
    for step in range(6):
        parts = (task.batch(step, range(row, row + 1), None) for row in range(4))
        joined = jax.tree.map(lambda *rows: np.concatenate(rows), *parts)
        jax.tree.map(np.testing.assert_array_equal, joined, task.batch(step, range(4), None))


def test_every_layout_gives_the_same_run_and_resumes_on_another(adrnn, start, tmp_path):
    settings = (
        "run.log_every=1",
        "optimizer.schedule=constant",
        "optimizer.learning_rate=1e-3",
        "train.batch_size=8",
    )
    flags = "--config=dfs_exact:smoke", *(f"--config.{setting}" for setting in settings)
    flags += ("--config.test.examples=7",)
    assert adrnn("train", *flags, "--workdir=one").status == 0

    four = "--workdir=mixed", "--config.train.steps=3", "--config.run.accumulate=2"
    assert finish(start(1, *flags, *four, JAX_NUM_CPU_DEVICES="4"))[0] == [0]
    statuses, outputs = finish(start(2, *flags, "--workdir=mixed"))
    assert statuses == [0, 0], outputs
    assert ["accuracy" in out for out, _ in outputs] == [True, False]

    losses = [[line["loss"] for line in read_metrics(tmp_path / name)] for name in ("one", "mixed")]
    assert_allclose(*losses, rtol=1e-4)
    one, mixed = (
        json.loads((tmp_path / name / "results.json").read_text()) for name in ("one", "mixed")
    )
    assert (mixed["tests"], mixed["devices"][0]) == (one["tests"], "2")
    assert [summary["examples"] for summary in mixed["tests"].values()] == [7]
