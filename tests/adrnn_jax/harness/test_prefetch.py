import os
import threading

from numpy.testing import assert_array_equal
from runs import assert_same_run

from adrnn_jax.harness.train.prefetch import prefetched


def test_workers_share_the_steps_and_keep_their_order():
    steps, makers = zip(*prefetched(lambda i: (i, os.getpid()), range(3, 40), 2), strict=True)
    assert_array_equal(steps, range(3, 40))
    assert os.getpid() not in makers


def test_a_run_is_the_same_with_workers(train, caplog):
    train("thread")
    train("workers", "--config.run.workers=1")
    assert_same_run("thread", "workers")
    assert "worker failed" not in caplog.text


def test_a_task_that_cannot_be_sent_is_made_here(caplog):
    lock = threading.Lock()
    assert list(prefetched(lambda i: i + lock.locked(), range(5), 1)) == list(range(5))
    assert "worker failed" in caplog.text
