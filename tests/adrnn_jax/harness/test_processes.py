"""Several processes on this machine, and what signals and kills do to a run."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from runs import (
    BEST,
    OFTEN,
    STUDENT,
    assert_same_run,
    free_port,
    saved_steps,
    wait_for_a_save,
    weights,
)

from adrnn_jax.harness import devices
from adrnn_jax.harness.cli import cluster
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.data.splits import NO_DATA
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.store.logs import read_metrics
from adrnn_jax.harness.train import feed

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


def interrupt(processes, workdir, number):
    """Signal the last process at a random moment after the next save."""
    wait_for_a_save(processes[0], workdir)
    time.sleep(0.2 * random.Random(number).random())
    processes[-1].send_signal(number)
    statuses, outputs = finish(processes)
    if number != signal.SIGKILL:
        assert statuses == [128 + number] * len(processes), outputs
        assert all(f"saved step {saved_steps(workdir)[-1]};" in err for _, err in outputs)
    assert 0 not in statuses
    return outputs


def test_a_kill_loses_nothing_and_leaves_no_worker(train, start, toy):
    # A worker holds the pipes too, so `finish` returns only once it has ended.
    killed = start(1, toy, "--workdir=run", OFTEN, SLOW, "--config.run.workers=1")
    ((_, err),) = interrupt(killed, "run", signal.SIGKILL)
    assert "worker failed" not in err
    assert train("run").status == train("whole").status == 0
    assert_same_run("run", "whole")


def test_a_sweep_has_its_run_save_at_ctrl_c(adrnn, toy):
    def ctrl_c():
        while not ended.wait(0.01):
            if saved_steps("out/seed=0"):
                return signal.raise_signal(signal.SIGINT)

    ended = threading.Event()
    threading.Thread(target=ctrl_c).start()
    outcome = adrnn("sweep", toy, "--over=seed=0,1", "--out=out", OFTEN, SLOW)
    ended.set()
    assert (outcome.status, Path("out/seed=1").exists()) == (130, False)
    assert saved_steps("out/seed=0")[-1] < 40


@pytest.mark.slow
def test_two_processes_survive_a_death_and_a_signal_and_give_the_same_run(adrnn, start, no_plots):
    """With dropout, validation and the best model. Two parts on one device are the same sums."""
    flags, parts = (f"--config={STUDENT}", BEST), "--config.run.accumulate=2"
    adrnn("train", *flags, parts, "--workdir=whole")
    flags += ("--workdir=run", OFTEN)
    assert adrnn("train", *flags, parts, "--config.run.poison=2").status == 1
    interrupt(start(2, *flags, SLOW, "--heartbeat=4"), "run", signal.SIGKILL)
    interrupt(start(2, *flags, SLOW), "run", signal.SIGTERM)
    statuses, outputs = finish(start(2, *flags))
    assert statuses == [0, 0], outputs
    assert ["accuracy" in out for out, _ in outputs] == [True, False]
    assert_same_run("run", "whole")
    run, whole = (json.loads(Path(x, "results.json").read_text()) for x in ("run", "whole"))
    assert (run["tests"], run["studies"], run["devices"][0]) == (
        whole["tests"],
        whole["studies"],
        "2",
    )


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


def test_gpus_are_shared_among_the_processes_that_see_the_same_ones():
    places = ["a", "b", "a", "b", "c"]
    assert [list(cluster.own_gpus(places, i, 2)) for i in range(5)] == [[0], [0], [1], [1], [0, 1]]
    with pytest.raises(UsageError, match="3 GPUs"):
        cluster.own_gpus(places, 0, 3)


@pytest.mark.parametrize("own", [None, "127.0.0.2:99"])
def test_the_coordinator_listens_on_its_own_address_unless_told_another(monkeypatch, own):
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda **options: calls.append(options))
    monkeypatch.setattr(cluster, "_share_gpus", lambda *_: None)
    monkeypatch.setenv(cluster.BIND, own or "")
    cluster.join("head.example:1234", 2, 1, False, 30)
    assert calls[0]["coordinator_bind_address"] == (own or "head.example:1234")


def test_a_coordinator_whose_port_is_taken_is_refused(launch, toy):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        flags = f"--coordinator={address}", "--processes=2", "--process=0"
        statuses, ((_, err),) = finish([launch("train", toy, *flags, JAX_PLATFORMS="cpu")])
    assert statuses == [2] and f"cannot listen on {address}" in err


@pytest.mark.parametrize(
    "batch, parts, processes, each",
    [(4, 1, 8, 1), (4, 1, 2, 4), (12, 1, 2, 4), (12, 2, 3, 4), (16, 1, 2, 4), (5, 1, 2, 1)],
)
def test_every_row_counts_equally_on_any_number_of_devices(
    monkeypatch, batch, parts, processes, each
):
    monkeypatch.setattr(jax, "process_count", lambda: processes)
    monkeypatch.setattr(jax, "device_count", lambda: processes * each)
    task, rows = (
        SimpleNamespace(config=load_config("parity"), batch=lambda _, x, y: np.array(x)),
        [],
    )
    for process in range(processes):
        monkeypatch.setattr(jax, "process_index", lambda process=process: process)
        rows.append(feed.rows_maker(task, devices.own_rows(batch, parts), NO_DATA)(0))
    counts = np.bincount(np.reshape(rows, (processes, each, parts, -1)).ravel())
    assert len(counts) == batch and len(set(counts)) == 1


@pytest.mark.slow
def test_two_processes_with_an_odd_batch_give_the_run_of_one(adrnn, start, no_plots):
    flags = "--config=parity:smoke", "--config.train.batch_size=3", "--config.test.bits=[[1,4]]"
    assert adrnn("train", *flags, "--workdir=one").status == 0
    statuses, outputs = finish(start(2, *flags, "--workdir=two", JAX_NUM_CPU_DEVICES="2"))
    assert statuses == [0, 0] and "1 of the 4 devices" in outputs[0][1], outputs
    assert_allclose(weights("two"), weights("one"), atol=1e-5)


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
    "config",
    ["locrnn_pf", "locrnn_mazes", "locrnn_routes", "parity", "quicksort_exact", "stack_lines"],
)
def test_each_process_makes_its_own_rows_of_the_same_batch(config):
    task = checked_task(load_config(f"{config}:smoke", [("train.batch_size", "4")]))
    for step in range(6):
        parts = (task.batch(step, range(row, row + 1), None) for row in range(4))
        joined = jax.tree.map(lambda *rows: np.concatenate(rows), *parts)
        jax.tree.map(np.testing.assert_array_equal, joined, task.batch(step, range(4), None))


def test_four_devices_give_the_same_run_of_a_real_task(adrnn, tmp_path, no_plots):
    settings = "run.log_every=1", "train.steps=3", "train.batch_size=8", "test.examples=7"
    settings += ("test.bits=[[1,16]]",)
    flags = "--config=parity:smoke", *(f"--config.{setting}" for setting in settings)
    assert adrnn("train", *flags, "--workdir=one").status == 0
    # From Python, in a process that has four cores as far as it can tell.
    code = (
        "import os, adrnn_jax, adrnn_jax.harness.report.page as page\n"
        "os.sched_getaffinity, page.write = lambda _: range(4), lambda *_: None\n"
        f"settings = dict(x.split('=') for x in {settings}) | {{'run.accumulate': 2}}\n"
        "adrnn_jax.train('parity:smoke', 'four', settings)\n"
        "import adrnn_jax.harness.devices as devices\n"
        "assert devices.make_mesh(6, 1).size == 3, 'a later run may have any batch'"
    )
    env = {name: x for name, x in os.environ.items() if name != "JAX_NUM_CPU_DEVICES"}
    subprocess.run([sys.executable, "-c", code], env=env | {"JAX_PLATFORMS": "cpu"}, check=True)

    losses = [[line["loss"] for line in read_metrics(tmp_path / name)] for name in ("one", "four")]
    assert_allclose(*losses, rtol=1e-4)
    one, four = (json.loads(Path(name, "results.json").read_text()) for name in ("one", "four"))
    assert (four["tests"], four["devices"][0]) == (one["tests"], "4")
    assert [summary["examples"] for summary in four["tests"].values()] == [7]


def test_fit_returns_the_model_on_hosts_with_no_shared_disk(tmp_path):
    code = (
        "import sys, numpy as np, adrnn_jax\n"
        "from adrnn_jax.harness.cli import cluster\n"
        "from adrnn_jax.harness.report import plots\n"
        "plots.PLOTS = {}\n"
        f"cluster.join('127.0.0.1:{free_port()}', 2, int(sys.argv[1]), False, 30)\n"
        f"run = adrnn_jax.fit([1, 2, 3], config={STUDENT!r}, settings={{'train.steps': 2}})\n"
        "print('model', run.model(np.ones((1, 3))))"
    )
    hosts, env = [tmp_path / name for name in "01"], os.environ | {"JAX_PLATFORMS": "cpu"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": env}
    for host in hosts:
        host.mkdir()
    started = [
        subprocess.Popen([sys.executable, "-c", code, x.name], cwd=x, **pipes) for x in hosts
    ]
    statuses, outputs = finish(started)
    assert statuses == [0, 0], outputs
    first, second = (out.rpartition("model")[2] for out, _ in outputs)
    assert first == second != " [[0.]]\n"
    assert not list(hosts[1].iterdir())
