"""`adrnn sweep`: many runs, each in a process of its own, and one report."""

import collections
import hashlib
import importlib.util
import itertools
import logging
import os
import posixpath
import subprocess
import sys
import urllib.parse
from collections.abc import Mapping, Sequence
from concurrent import futures
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict

from adrnn_jax.harness import signals
from adrnn_jax.harness.cli import cluster
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.errors import Stopped, UsageError
from adrnn_jax.harness.report import page
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.train.trainer import plan

log = logging.getLogger("adrnn")
LONGEST_NAME = 120
Flags = Sequence[tuple[str, str]]  # a key, and its value as text


class Trial(NamedTuple):
    """One run of a sweep: the name of its folder, and what `adrnn train` is given."""

    name: str
    config: str
    flags: Flags

    def load(self) -> ConfigDict:
        return load_config(self.config, self.flags)


def _values(text: str) -> list[str]:
    """Split at each comma outside brackets."""
    values, depth = [""], 0
    for letter in text:
        depth += (letter in "([{") - (letter in ")]}")
        if letter == "," and not depth:
            values.append("")
        else:
            values[-1] += letter
    return list(dict.fromkeys(value.strip() for value in values))


def axes(over: Sequence[str]) -> dict[str, list[str]]:
    """Each key's values, with the seed last. The order of the flags changes no folder's name."""
    found: dict[str, list[str]] = {}
    for flag in over:
        key, _, text = flag.partition("=")
        key = key.strip()
        if not all(values := _values(text)):
            raise UsageError(f"--over {flag}: a value is missing; write KEY=A,B")
        if key in found:
            raise UsageError(f"--over {key}: given twice; list all its values in one flag")
        found[key] = values
    return dict(sorted(found.items(), key=lambda axis: (axis[0] == "seed", axis[0])))


def _folder(flags: Flags) -> str:
    name = urllib.parse.quote(",".join(map("=".join, flags)), "=,", errors="surrogateescape")
    if len(name) > LONGEST_NAME:
        return f"{name[:LONGEST_NAME]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return name


def grid(config: str, over: Mapping[str, list[str]], shared: Flags) -> list[Trial]:
    """A trial for each combination of values."""
    if both := [key for key, _ in shared if key in over]:
        raise UsageError(f"--config.{both[0]}: --over sets it too; leave one of them out")
    points = (list(zip(over, values, strict=True)) for values in itertools.product(*over.values()))
    return [Trial(_folder(point), config, [*shared, *point]) for point in points]


def _slots(jobs: int) -> list[dict[str, str]]:
    """For each run at a time, the environment that gives it its share of the accelerators."""
    platforms = os.environ.get("JAX_PLATFORMS", "")
    if jobs <= 1 or platforms == "cpu":
        return [{}] * max(jobs, 1)
    if "tpu" in platforms or (not platforms and importlib.util.find_spec("libtpu")):
        log.warning("a TPU serves one process at a time, so the runs take turns")
        return [{}]
    gpus = cluster.visible_gpus()
    # JAX would take three quarters of a GPU's memory at once.
    shared = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} if len(gpus) < jobs else {}
    own = (gpus[job % len(gpus) :: jobs] for job in range(jobs))
    return (
        [shared | {"CUDA_VISIBLE_DEVICES": ",".join(x)} for x in own] if gpus else [shared] * jobs
    )


def _train(trials: Mapping[str, Trial], jobs: int) -> list[str]:
    """The workdirs of the runs that finish. A signal has each save, and ends the sweep."""
    started: list[subprocess.Popen] = []
    free = collections.deque(_slots(min(jobs, len(trials))))

    def finishes(workdir: str, trial: Trial) -> bool:
        if signals.caught:
            return False
        print(workdir, flush=True)
        words = ["train", f"--config={trial.config}", f"--workdir={workdir}"]
        words += [f"--config.{key}={text}" for key, text in trial.flags]
        slot = free.popleft()
        try:
            options: dict[str, Any] = {"env": os.environ | slot} if slot else {}
            process = subprocess.Popen([sys.executable, "-m", "adrnn_jax", *words], **options)
            started.append(process)
            return process.wait() == 0
        finally:
            free.append(slot)

    with signals.deferred(), futures.ThreadPoolExecutor(len(free)) as pool:
        runs = {workdir: pool.submit(finishes, workdir, x) for workdir, x in trials.items()}
        while futures.wait(runs.values(), timeout=0.1).not_done:
            while signals.caught and started:
                started.pop().terminate()
        if signals.caught:
            raise Stopped("stopped the sweep; the same command resumes", 128 + signals.caught[0])
    return [workdir for workdir, run in runs.items() if run.result()]


def sweep(trials: Sequence[Trial], out: str, jobs: int = 1, varied: Sequence[str] = ()) -> int:
    """Finish each trial in its folder of `out`, and compare them. Returns the exit status.

    The report names each group of seeds by its values of the `varied` keys.
    """
    jax.config.update("jax_platforms", "cpu")  # the accelerators are for the runs
    by_workdir = {posixpath.join(out, trial.name): trial for trial in trials}
    if not buckets.url_of(out) and buckets.local(out).is_file():
        raise UsageError(f"{out}: is a file; give --out a folder")
    unfinished = {  # a mistake in the last is found before the first starts
        workdir: trial
        for workdir, trial in by_workdir.items()
        if not plan(trial.load(), workdir, [key for key, _ in trial.flags]).finished
    }
    finished = _train(unfinished, jobs)
    if done := [x for x in by_workdir if x not in unfinished or x in finished]:
        page.compare(done, report := posixpath.join(out, "report.html"), varied)
        print(report)
    print(f"{len(done)} of {len(trials)} runs are finished.")
    return int(len(done) < len(trials))
