"""Each shipped exact network with its stack and without: `python experiments/study_stack.py`.

With `--clrs` it scores them on that benchmark instead, which needs `pip install dm-clrs`.
"""

import argparse
from typing import Any

from adrnn_jax.harness import devices, evaluation
from adrnn_jax.harness.store.models import SHIPPED, open_model
from clrs_stack import benchmark
from clrs_stack.data import families

SEED, NODES, EXAMPLES = 2, 64, 8  # of each family


def without_the_stack(name: str, task: Any, model: Any) -> None:
    inputs = [
        task.sample((SEED, families.TEST), index, family, NODES)
        for family in task.config.test.families
        for index in range(EXAMPLES)
    ]
    for model.zero_stack in (False, True):
        right = sum(record["correct"] for record in evaluation.score(task, model, inputs))
        print(f"{name}, zero_stack={model.zero_stack}: {right} of {len(inputs)}")


def on_clrs(name: str, task: Any, model: Any) -> None:
    if task.config.algorithm in benchmark.TASKS:
        print(name, benchmark.score_clrs(model))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clrs", action="store_true")
    study = on_clrs if parser.parse_args().clrs else without_the_stack
    devices.cache_programs()
    for folder in sorted(SHIPPED.glob("stack-*")):
        task, model = open_model(folder.name)
        if "algorithm" in task.config:
            study(folder.name, task, model)


if __name__ == "__main__":
    main()
