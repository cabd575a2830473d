"""The figures on the card of a route model: `python experiments/study_routes.py`."""

import argparse
from typing import Any

from matplotlib.figure import Figure
from scipy.stats import spearmanr

from adrnn_jax.harness import devices, evaluation
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.routes.grids import TERRAINS
from adrnn_jax.routes.task import test_example

SEED = 2
STYLES = *TERRAINS, "several_goals", "no_route"
GRIDS = {15: 1000, 31: 400, 101: 200, 201: 50}  # in each style, by size
DRAWN = 101


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="locrnn-routes")
    parser.add_argument("--figure", default="route_steps.png", help="steps against route length")
    arguments = parser.parse_args()
    devices.keep_freed_memory()
    devices.cache_programs()
    devices.split_cpu(8)
    task: Any
    task, model = open_model(arguments.model)
    figure = Figure((6, 3.6), dpi=110, layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", title=f"Grids of size {DRAWN}")
    for size, count in GRIDS.items():
        summaries, routed = {}, []
        for style in STYLES:
            examples = [test_example(SEED, size, style, i) for i in range(count)]
            records = evaluation.score(task, model, examples)
            summaries[f"size {size}, {style}"] = evaluation.summarise(records)
            pairs = [(x["difficulty"], x["steps"]) for x in records if x["difficulty"]]
            routed += pairs
            if pairs and size == DRAWN:
                axes.plot(*zip(*pairs, strict=True), ".", label=style.replace("_", " "))
        print(evaluation.table(summaries))
        print(f"rank correlation of steps and route length: {spearmanr(routed).statistic:.4f}")
        gaps = [steps - length for length, steps in routed]
        print(f"steps less route length: {min(gaps)} to {max(gaps)}", flush=True)
    axes.set(xlabel="blocks in a shortest route", ylabel="halting step")
    axes.legend(frameon=False)
    figure.savefig(arguments.figure)


if __name__ == "__main__":
    main()
