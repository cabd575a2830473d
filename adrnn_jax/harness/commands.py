"""What each command of `adrnn` does. Each returns its exit status."""

import json
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from adrnn_jax.harness import devices, evaluation
from adrnn_jax.harness.config import load_config, split_spec
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.saved_model import open_model


def train(arguments: Namespace) -> int:
    from adrnn_jax.harness.trainer import train_and_evaluate  # Orbax is slow to import

    config = load_config(arguments.config, arguments.overrides)
    path, preset = split_spec(arguments.config)
    workdir = arguments.workdir or Path("runs", f"{path.stem}-{preset}" if preset else path.stem)
    devices.keep_freed_memory()
    devices.split_cpu(config.train.batch_size // max(config.run.accumulate, 1))
    results = train_and_evaluate(config, workdir)
    print(evaluation.table(results["tests"]))
    print(f"The model and its results are in {workdir}.")
    return 0


def evaluate(arguments: Namespace) -> int:
    if not arguments.data.exists():
        raise UsageError(f"{arguments.data}: no such file or folder; check the path")
    devices.keep_freed_memory()
    devices.split_cpu(8)
    task, model = open_model(arguments.model)
    with user_input(arguments.data):
        examples = task.read(arguments.data)
    summary = evaluation.summarise(evaluation.score(task, model, examples, arguments.max_steps))
    print(json.dumps(summary) if arguments.json else evaluation.table({arguments.data.name: summary}))
    return 0


COMMANDS: dict[str, Callable[[Namespace], int]] = {"train": train, "evaluate": evaluate}
