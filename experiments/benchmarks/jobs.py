"""The README's training run, from starting Python with nothing compiled to the report."""

import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.commands import ROOT, adrnn
from benchmarks.timing import Options

MOST_SEEDS = 3


def _run(tree: Path, seed: int, options: Options) -> dict[str, Any]:
    config = f"--config={tree}/configs/{options.spec('locrnn_pf.py')}"
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        adrnn(tree, Path(folder), "train", config, f"--config.seed={seed}", "--workdir=run")
        whole = time.monotonic() - start
        results = json.loads(Path(folder, "run/results.json").read_text())
    tests = results["tests"].items()
    scores = {key: {name: x[key] for name, x in tests} for key in ("accuracy", "mean_steps")}
    return {"whole": whole, "training": results["seconds"]} | scores


def main_job(options: Options) -> dict[str, Any]:
    """A round is a seed. A release has only the first, after which ours goes on."""
    ours, found = {"seed_0": _run(ROOT, 0, options)}, {}
    release = options.release and _run(options.release, 0, options)
    for seed in range(1, min(options.rounds, MOST_SEEDS)):
        ours[f"seed_{seed}"] = _run(ROOT, seed, options)
    if release:
        mean = statistics.fmean(x["whole"] for x in ours.values())
        found = {"release": release, "vs_release": release["whole"] / mean}
    return {"ours": ours} | found
