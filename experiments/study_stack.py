"""Each shipped stack model with its stack and without: `python experiments/study_stack.py`."""

from typing import Any

from adrnn_jax.harness import devices, evaluation
from adrnn_jax.harness.store.models import SHIPPED, open_model
from clrs_stack.data import families

SEED, NODES, EXAMPLES = 2, 64, 8  # of each family


def main() -> None:
    devices.cache_programs()
    task: Any
    for folder in sorted(SHIPPED.glob("stack-*")):
        task, model = open_model(folder.name)
        inputs = [
            task.sample((SEED, families.TEST), index, family, NODES)
            for family in task.config.test.families
            for index in range(EXAMPLES)
        ]
        for model.zero_stack in (False, True):
            right = sum(record["correct"] for record in evaluation.score(task, model, inputs))
            print(f"{folder.name}, zero_stack={model.zero_stack}: {right} of {len(inputs)}")


if __name__ == "__main__":
    main()
