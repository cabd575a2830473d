"""Starting again, with another seed and other settings, when validation refutes a model."""

import itertools
from collections.abc import Collection

from ml_collections import ConfigDict

from adrnn_jax.harness.config.flags import apply_flags
from adrnn_jax.harness.config.schema import checked_task, resolve
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.task import Task

SEED_STRIDE = 1_000_003  # so that runs with nearby seeds share no restart


def _flags(text: str, by_hand: Collection[str]) -> list[tuple[str, str]]:
    """A key that the user set stands. So does a whole section, such as `cell`, if its name does."""
    flags = [word.partition("=")[::2] for word in text.split()]
    if not all(value for _, value in flags):
        raise UsageError(f"cannot use {text!r}; write KEY=VALUE, with a space between two")
    named = tuple(key.removesuffix("name") for key in by_hand if key.endswith(".name"))
    return [
        (key, value) for key, value in flags if key not in by_hand and not key.startswith(named)
    ]


def tasks(config: ConfigDict, by_hand: Collection[str]) -> list[Task]:
    """One for each restart, checked before any training."""
    found, settings = [], itertools.cycle(config.restarts.settings or [""])
    for number in range(1, config.restarts.times + 1):
        own = resolve(config)
        own.seed, own.restarts.times = (config.seed + number * SEED_STRIDE) % 2**32, 0
        try:
            apply_flags(own, _flags(next(settings), by_hand))
            found.append(checked_task(own))
        except UsageError as error:
            raise UsageError(f"restarts.settings: {error}") from error
    return found
