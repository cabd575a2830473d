"""The figures on the card of a route model: `python experiments/study_routes.py`."""

import argparse
from collections import Counter
from typing import Any

from matplotlib.figure import Figure
from scipy.stats import spearmanr

from adrnn_jax.harness import devices, evaluation
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.routes.grids import TESTED
from adrnn_jax.routes.task import test_example

SEED = 3
RANDOM_GRIDS, RANDOM_SIZES = 20_000, range(9, 62)
GRIDS = {15: 1000, 31: 200, 101: 50, 201: 10}  # in each style, by size
DRAWN = 101


def random_grids(task: Any, model: Any) -> None:
    """Every size in turn, with 1 to 15 goals and from no walls to 60%."""
    totals: Counter[str] = Counter()
    for first, size in enumerate(RANDOM_SIZES):
        indices = range(first, RANDOM_GRIDS, len(RANDOM_SIZES))
        examples = [test_example(SEED, size, "random", i) for i in indices]
        for record in evaluation.score(task, model, examples):
            totals["grids"] += 1
            totals["with no route"] += not record["difficulty"]
            totals["errors"] += not record["shortest"]
            totals["capped"] += not record["halted"]
        print(f"random grids, to size {size}: {dict(totals)}", flush=True)


def kinds_of_grid(task: Any, model: Any, figure_file: str) -> None:
    figure = Figure((6, 3.6), dpi=110, layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", title=f"Grids of size {DRAWN}")
    for size, count in GRIDS.items():
        summaries, routed = {}, []
        for style in TESTED:
            examples = [test_example(SEED, size, style, i) for i in range(count)]
            records = evaluation.score(task, model, examples)
            summaries[f"size {size}, {style}"] = evaluation.summarise(records, task)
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
    figure.savefig(figure_file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="locrnn-routes")
    parser.add_argument("--figure", default="route_steps.png", help="steps against route length")
    parser.add_argument("--only", choices=["random", "kinds"], help="one of the two studies")
    arguments = parser.parse_args()
    devices.keep_freed_memory()
    devices.cache_programs()
    devices.split_cpu(8)
    task, model = open_model(arguments.model)
    if arguments.only != "kinds":
        random_grids(task, model)
    if arguments.only != "random":
        kinds_of_grid(task, model, arguments.figure)


if __name__ == "__main__":
    main()
