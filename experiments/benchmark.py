"""Time adrnn-jax against PyTorch, and against itself: `python experiments/benchmark.py [--json]`.

It needs the `benchmark` extra. Times are in seconds. docs/speed.md explains each figure.
"""

import argparse
import json
import resource
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import jax
from benchmarks import PARTS, UNASKED
from benchmarks.commands import extract
from benchmarks.networks import BATCH
from benchmarks.timing import Options

from adrnn_jax.harness import devices
from adrnn_jax.presets import flatten

HEADLINES = {
    "train_vs_torch": "pathfinder.train.vs_torch",
    "infer_vs_torch": "pathfinder.infer.vs_torch",
    "call_stack_vs_torch": "call_stack.vs_torch",
    "halting_efficiency": "halting.efficiency",
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--rounds", type=int, default=5, help="timed calls of each contestant")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=UNASKED, help="parts to run")
    parser.add_argument("--against", help="a git revision, whose commands take turns with ours")
    parser.add_argument("--no-torch", action="store_true", help="leave PyTorch out")
    parser.add_argument("--tiny", action="store_true", help="only see that it runs")
    arguments = parser.parse_args(argv)
    devices.keep_freed_memory()  # PyTorch gains by it too
    devices.split_cpu(BATCH // 2)
    if jax.default_backend() != "cpu" and jax.device_count() > 1:
        raise SystemExit("PyTorch would use one device; show JAX only one (CUDA_VISIBLE_DEVICES)")

    found = {}
    with tempfile.TemporaryDirectory() as folder:
        release = arguments.against and extract(arguments.against, Path(folder))
        options = Options(max(arguments.rounds, 1), arguments.tiny, not arguments.no_torch, release)
        for name in arguments.only:
            found[name] = PARTS[name](options)
            print(name, found[name], file=sys.stderr, flush=True)
    leaves = flatten(found)
    results = (
        {name: leaves[key] for name, key in HEADLINES.items() if key in leaves}
        | {
            "devices": f"{jax.device_count()} × {jax.devices()[0].device_kind}",
            "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        }
        | found
    )
    lines = (
        f"{key:50}{x:.3g}" if isinstance(x, float) else f"{key:50}{x}"
        for key, x in flatten(results).items()
    )
    print(json.dumps(results) if arguments.json else "\n".join(lines))


if __name__ == "__main__":
    main()
