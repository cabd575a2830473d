import os
import threading

from numpy.testing import assert_array_equal

from adrnn_jax.harness.train.prefetch import prefetched


def test_workers_keep_the_order_and_a_thread_here_sends():
    def send(batch):
        return *batch, threading.current_thread()

    batches = prefetched(lambda i: (i, os.getpid()), range(3, 40), 2, send)
    steps, makers, senders = zip(*batches, strict=True)
    assert_array_equal(steps, range(3, 40))
    assert os.getpid() not in makers
    assert threading.current_thread() not in senders


def test_a_task_that_cannot_be_sent_is_made_here(caplog):
    lock = threading.Lock()
    assert list(prefetched(lambda i: i + lock.locked(), range(5), 1)) == list(range(5))
    assert "worker failed" in caplog.text
