"""Whole runs, from starting Python with nothing compiled to the report."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.commands import adrnn, trees
from benchmarks.timing import Options

MOST_SEEDS = 3
# The named problems that every release of `fit` has.
PROBLEMS = "flood curves sand nearer_seed maze shortest_route connected prefix_sums"


def _run(tree: Path, spec: str, *settings: str) -> dict[str, Any]:
    flags = f"--config={tree}/configs/{spec.rstrip(':')}", *(f"--config.{x}" for x in settings)
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        adrnn(tree, Path(folder), "train", *flags, "--workdir=run")
        whole = time.monotonic() - start
        results = json.loads(Path(folder, "run/results.json").read_text())
    accuracy = {name: test["accuracy"] for name, test in results["tests"].items()}
    verdict = {key: results[key] for key in ("held", "restarts") if key in results}
    return {"whole": whole, "training": results["seconds"], "accuracy": accuracy} | verdict


def whole_run(preset: str, options: Options) -> dict[str, Any]:
    """Of this preset of `locrnn_pf`. A round is a seed."""
    found, spec = {}, f"locrnn_pf.py:{options.pick(preset, 'smoke')}"
    runs: dict[str, dict] = {name: {} for name in trees(options)}
    for seed in range(min(options.rounds, MOST_SEEDS)):
        for name, tree in trees(options).items():
            runs[name][f"seed_{seed}"] = _run(tree, spec, f"seed={seed}")
    if options.release:
        ours, release = (statistics.mean(x["whole"] for x in by.values()) for by in runs.values())
        found["vs_release"] = release / ours
    return runs | found


def verdicts(options: Options) -> dict[str, Any]:
    """The wait for the verdict of `fit`. Its closing test is as small as can be."""
    runs: dict[str, Any] = {name: {} for name in trees(options)}
    for problem in options.pick(PROBLEMS, "flood").split():
        for name, tree in trees(options).items():
            spec = f"locrnn_arrays.py:{options.pick(problem, 'smoke')}"
            closing = "test.sizes=[17]", "test.examples=1"
            runs[name][problem] = _run(tree, spec, f"train.problem={problem}", *closing)
            print(name, problem, runs[name][problem], file=sys.stderr, flush=True)
    ours, *release = (sum(x["whole"] for x in by.values()) for by in runs.values())
    return runs | ({"vs_release": release[0] / ours} if release else {})
