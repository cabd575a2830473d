"""Reading a workdir, for the tests of the trainer."""

import socket
import time
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

from adrnn_jax.harness.store.logs import read_metrics

STUDENT = str(Path(__file__).with_name("student_config.py"))
BEST = "--config.validation.keep=best"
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


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
