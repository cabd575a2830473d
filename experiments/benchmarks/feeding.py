"""How fast batches are made, and how long training waits for them."""

import functools
import time

import loky

from adrnn_jax.harness import devices
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.train import feed
from adrnn_jax.harness.train.prefetch import default_workers, prefetched
from adrnn_jax.presets import merge
from benchmarks.timing import Options, Subject


def data_wait(options: Options) -> float:
    """Over 100 steps spread evenly through the default PathFinder run, once it has compiled."""
    steps = range(options.pick(100, 2))
    subject = Subject.of(options.spec("locrnn_pf"), train__steps=len(steps))
    train, send = subject.trainer(), functools.partial(devices.shard, subject.mesh)
    for step in steps[::10]:
        train(send(subject.batch(step)))
    waited, start = 0.0, time.perf_counter()
    asked = start
    for batch in prefetched(subject.batch, steps, default_workers(), send):
        waited += time.perf_counter() - asked
        train(batch)
        asked = time.perf_counter()
    return waited / (asked - start)


def batches(options: Options) -> dict[str, float]:
    """Seconds for each batch of the paper's PathFinder, by the number of worker processes."""
    size = options.pick({}, {"train.batch_size": 1})
    task, found = checked_task(merge(load_config("locrnn_pf:paper"), size)), {}
    make = feed.batch_maker(task, range(task.config.train.batch_size))
    cores = options.pick(loky.cpu_count(), 0)
    for workers in sorted({0, cores, *(2**i for i in range(cores.bit_length()))}):
        count = 16 * max(workers, 1)
        times = [time.perf_counter() for _ in prefetched(make, range(2 * count + 1), workers)]
        found[f"workers_{workers}"] = (times[-1] - times[count]) / count  # once all have started
    return found
