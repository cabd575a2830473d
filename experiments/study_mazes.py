"""The figures on the card of a maze model: `python experiments/study_mazes.py`."""

import argparse
import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage
from scipy.stats import spearmanr

from adrnn_jax.harness import devices, evaluation
from adrnn_jax.harness.report.plots import COLOURS, MARKERS
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.mazes.network import positions
from adrnn_jax.mazes.task import test_example
from adrnn_jax.supervised.examples import Example
from adrnn_jax.supervised.inference import after_steps

SEED = 2
SETS = [  # size, style, mazes, and how many of them also run ten times too long
    *((size, "original", 1000, 50 * (size == 25)) for size in (9, 15, 19, 25)),
    *((25, style, 300, 0) for style in ("free_start", "wilson", "burrow")),
    (59, "original", 100, 5),
]


def longest_dead_end(example: Example) -> int:
    """How many blocks the farthest corridor lies from the route."""
    is_open, reached = positions(np.stack([example.x.any(-1), example.y]), 2)
    blocks = 0
    while (is_open & ~reached).any():
        reached, blocks = ndimage.binary_dilation(reached, mask=is_open), blocks + 1
    return blocks


def draw(by_size: dict[int, list[tuple[int, int]]], file: Path) -> None:
    """The halting step against the route's length."""
    axes = (figure := Figure((5, 3.6), dpi=110, layout="constrained")).subplots()
    for (size, pairs), colour, marker in zip(by_size.items(), COLOURS, MARKERS, strict=False):
        axes.plot(*np.transpose(pairs), marker, c=colour, ms=3, alpha=0.7, label=f"size {size}")
    axes.set(xlabel="route length (blocks)", ylabel="halting step", xscale="log", yscale="log")
    axes.legend(frameon=False)
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="locrnn-mazes")
    parser.add_argument("--share", type=float, default=1.0, help="of each set to use")
    parser.add_argument("--figure", type=Path, help="where to draw the paper's Figure 5")
    arguments = parser.parse_args()
    devices.keep_freed_memory()
    devices.cache_programs()
    devices.split_cpu(8)
    task: Any
    task, model = open_model(arguments.model)
    by_size = {}
    for size, style, count, late in SETS:
        examples = [
            test_example(SEED, size, style, i) for i in range(math.ceil(arguments.share * count))
        ]
        records = evaluation.score(task, model, examples)
        pairs = [(record["difficulty"], record["steps"]) for record in records]
        if style == "original":
            by_size[size] = pairs[:100]
        steps = [record["steps"] for record in records]
        print(f"size {size}, {style}: {evaluation.summarise(records, task)}")
        print(f"  rank correlation of steps with route length: {spearmanr(pairs).statistic:.2f}")
        if (size, style) == (25, "original"):
            depths = [longest_dead_end(example) for example in examples]
            print(f"  and with the longest dead end: {spearmanr(steps, depths).statistic:.3f}")
        kept = 0
        for halt, example in zip(steps[:late], examples, strict=False):
            logits = after_steps(model, example.x[None], np.array([10 * halt]))
            kept += task.record(model, np.asarray(logits)[0, 0], example)["correct"]
        if late:
            print(
                f"  right at ten times the halting step: {kept} of {len(steps[:late])}", flush=True
            )
    pooled = [pair for pairs in by_size.values() for pair in pairs]
    print(f"over all sizes, up to 100 of each: rank correlation {spearmanr(pooled).statistic:.2f}")
    if arguments.figure:
        draw(by_size, arguments.figure)


if __name__ == "__main__":
    main()
