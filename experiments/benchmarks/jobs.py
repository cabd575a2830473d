"""Whole runs, from starting Python with nothing compiled to the report."""

import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.commands import adrnn, trees
from benchmarks.timing import Options

MOST_SEEDS = 3


def _run(tree: Path, preset: str, seed: int) -> dict[str, Any]:
    spec = f"locrnn_pf.py:{preset}".rstrip(":")
    with tempfile.TemporaryDirectory() as folder:
        flags, start = (
            (f"--config={tree}/configs/{spec}", f"--config.seed={seed}"),
            time.monotonic(),
        )
        adrnn(tree, Path(folder), "train", *flags, "--workdir=run")
        whole = time.monotonic() - start
        results = json.loads(Path(folder, "run/results.json").read_text())
    accuracy = {name: test["accuracy"] for name, test in results["tests"].items()}
    return {"whole": whole, "training": results["seconds"], "accuracy": accuracy}


def whole_run(preset: str, options: Options) -> dict[str, Any]:
    """Of this preset of `locrnn_pf`. A round is a seed."""
    found = {}
    runs: dict[str, dict] = {name: {} for name in trees(options)}
    for seed in range(min(options.rounds, MOST_SEEDS)):
        for name, tree in trees(options).items():
            runs[name][f"seed_{seed}"] = _run(tree, options.pick(preset, "smoke"), seed)
    if options.release:
        ours, release = (statistics.mean(x["whole"] for x in by.values()) for by in runs.values())
        found["vs_release"] = release / ours
    return runs | found
