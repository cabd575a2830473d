"""The rule that `extract` finds for `flood`, against its network and against SciPy."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy

import adrnn_jax
from adrnn_jax.arrays.problems.grids import FIRST, WALL
from benchmarks.commands import ROOT, adrnn
from benchmarks.timing import Options, agreement, race, speed_up

WALLS = 0.3  # few enough that the flood fills nearly all that is open
PREDICT = """
import sys, time, adrnn_jax, numpy as np
x, start = np.load(sys.argv[2]), time.perf_counter()
adrnn_jax.predict(sys.argv[1], x[None])
print(time.perf_counter() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def _grid(size: int) -> np.ndarray:
    x = (np.random.default_rng(0).random((size, size), np.float32) < WALLS).astype(np.int8)
    x[size // 2, : size // 2], x[size // 2, size // 2] = 0, FIRST
    return x


def _labelled(x: np.ndarray) -> np.ndarray:
    regions, _ = scipy.ndimage.label(x != WALL)
    return regions == regions[x == FIRST]


def flood(options: Options) -> dict[str, Any]:
    x, closing = _grid(options.pick(1024, 24)), ("--config.test.sizes=[17]", "--workdir=run")
    with tempfile.TemporaryDirectory() as name:
        adrnn(ROOT, folder := Path(name), "train", "--config=locrnn_arrays:flood", *closing)
        rule, network = adrnn_jax.extract(folder / "run"), adrnn_jax.load_model(folder / "run")
        np.save(folder / "x.npy", _grid(options.pick(8192, 24)))
        command = [sys.executable, "-c", PREDICT, f"{name}/run/rule", f"{name}/x.npy"]
        seconds, kilobytes = map(float, subprocess.check_output(command).split())

    def predicted(model: Any, **driver: Any) -> np.ndarray:
        return adrnn_jax.predict(model, x[None], **driver).y[0]

    answers: dict[str, Any] = {}
    quick: dict[str, Any] = {
        "rule": functools.partial(predicted, rule),
        "label": lambda: scipy.ndimage.label(x != WALL),
    }
    times = race(
        quick | {"network": functools.partial(predicted, network)}, options.rounds, answers
    )
    times |= race({"tiles": functools.partial(predicted, network, driver="tiles")}, 1, answers)
    for contestant in "rule", "network", "tiles":
        agreement(np.float32(_labelled(x)), answers[contestant])
    ratios = (
        speed_up(times, "rule", "label")
        | speed_up(times, "rule", "network")
        | speed_up(times, "rule", "tiles")
    )
    return times | ratios | {"largest": {"seconds": seconds, "megabytes": kilobytes / 1024}}
