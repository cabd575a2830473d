"""Give each variant of the paper's call-stack network the same search for its settings.

    python experiments/tune_stack.py [VARIANT...]

Each trial is scored on other graphs, and at another large size, than the tests of `sweep.py stack`.
"""

import argparse
import statistics
from pathlib import Path

import adrnn_jax
from adrnn_jax.harness import devices, evaluation
from adrnn_jax.harness.store.models import open_model
from clrs_stack.networks.mpnn import VARIANTS

TRIALS = {
    "as_is": {},
    "half_forced": {"model.teacher_forcing": 0.5},
    "wide_positions": {"model.position_gain": 30.0},
}
VALIDATION = {"test.seed": 7, "test.sizes": (32, 64), "test.examples": (32, 16)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", default=list(VARIANTS))
    parser.add_argument("--out", type=Path, default=Path("runs/tune_stack"))
    arguments = parser.parse_args()
    devices.keep_freed_memory()
    devices.cache_programs()
    for variant in arguments.variants:
        for name, trial in TRIALS.items():
            settings = VALIDATION | trial | {"model.stack": variant}
            run = adrnn_jax.train("dfs_stack", arguments.out / f"{variant}-{name}", settings)
            task, model = open_model(run.model)
            for rounding in (True, False):  # it changes only inference
                model.rounding = rounding
                sets = (evaluation.score(task, model, x) for x in task.test_sets().values())
                shares = [evaluation.summarise(records, task)["node_accuracy"] for records in sets]
                figures = " ".join(f"{x:.3f}" for x in [*shares, statistics.fmean(shares)])
                print(f"{variant}, {name}, rounding={rounding}: {figures}", flush=True)


if __name__ == "__main__":
    main()
