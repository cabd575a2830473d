"""The figures on the card of a maze model: `python experiments/study_mazes.py`."""

import argparse
import functools
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from adrnn_jax import watching
from adrnn_jax.harness import devices, evaluation
from adrnn_jax.harness.saved_model import open_model
from adrnn_jax.mazes.task import test_example
from adrnn_jax.vision import Lazy

SEED = 2
SETS = [  # size, style, mazes
    *((size, "original", 1000) for size in (9, 15, 19, 25)),
    *((25, style, 300) for style in ("free_start", "wilson", "burrow")),
    (59, "original", 100),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="locrnn-mazes")
    devices.keep_freed_memory()
    devices.cache_programs()
    devices.split_cpu(8)
    task: Any
    task, model = open_model(parser.parse_args().model)
    pooled = []
    for size, style, count in SETS:
        examples = Lazy(count, functools.partial(test_example, SEED, size, style))
        records = evaluation.score(task, model, examples)
        pairs = [(record["difficulty"], record["steps"]) for record in records]
        pooled += pairs[:100] if style == "original" else []
        print(f"size {size}, {style}: {evaluation.summarise(records)}")
        print(f"  rank correlation of steps with route length: {spearmanr(pairs).statistic:.2f}")
        late = records[: {25: 50, 59: 5}.get(size, 0)] if style == "original" else []
        kept = 0
        for record, example in zip(late, examples, strict=False):
            logits, _ = watching.watch(model, example.image[None], np.array([10 * record["steps"]]))
            kept += task.grade(np.asarray(logits)[0, 0], example)["correct"]
        if late:
            print(f"  right at ten times the halting step: {kept} of {len(late)}", flush=True)
    print(f"over all sizes, up to 100 of each: rank correlation {spearmanr(pooled).statistic:.2f}")


if __name__ == "__main__":
    main()
