"""Reading data and workdirs, for the tests of the trainer."""

import socket
import time
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.data import sets
from adrnn_jax.harness.data.splits import make_splits
from adrnn_jax.harness.store.logs import read_metrics

STUDENT = str(Path(__file__).with_name("student_config.py"))
BEST = "--config.validation.keep=best"
OFTEN = "--config.run.save_every=0"


def prepared(spec, path, **settings):
    """The task once it has read this data, its training examples, and its other sets."""
    task = checked_task(load_config(spec, [("train.data", str(path)), *settings.items()]))
    record, train, tests, *_ = make_splits(sets.read(task, Path(path)))
    return checked_task(task.config, record["facts"]), train, tests


def weights(workdir):
    with np.load(Path(workdir, "model/weights.npz")) as stored:
        return np.concatenate([stored[name].ravel() for name in sorted(stored)])


def saved_steps(workdir, attempt=0):
    found = Path(workdir).glob(f"attempts/{attempt}/checkpoints/*")
    return sorted(int(path.name) for path in found if path.name.isdigit())


def contents(folder):
    """Each file's bytes, and when they were written."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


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
