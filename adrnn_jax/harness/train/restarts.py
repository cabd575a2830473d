"""Starting again, with another seed and other settings, when a model fails validation."""

import contextlib
from collections.abc import Collection
from typing import Any

from ml_collections import ConfigDict

from adrnn_jax.base.task import Task
from adrnn_jax.harness.config.flags import apply_flags
from adrnn_jax.harness.config.schema import checked_task, resolve, task_keys
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.store.workdir import MAY_CHANGE
from adrnn_jax.harness.task import make_task
from adrnn_jax.presets import flatten, merge, section_of

SEED_STRIDE = 1_000_003  # so that runs with nearby seeds share no restart


def _flags(text: str, config: ConfigDict, by_hand: Collection[str]) -> list[tuple[str, str]]:
    """A key that the user set stands. So does the whole section of a part that the user chose."""
    flags = [word.partition("=")[::2] for word in text.split()]
    if not all(value for _, value in flags):
        raise UsageError(f"cannot use {text!r}; write KEY=VALUE, with a space between two")
    keys = task_keys(config.task)
    chosen = tuple(section_of(name) for name in by_hand if name in keys and keys[name].options)
    return [(name, x) for name, x in flags if name not in by_hand and not name.startswith(chosen)]


def changed(task: Task, config: ConfigDict, text: str, by_hand: Collection[str]) -> ConfigDict:
    apply_flags(config, _flags(text, config, by_hand))
    return checked_task(config, task.facts).config


def _overruled(task: Task, text: str, by_hand: Collection[str]) -> bool:
    """Whether the attempt is for another part, which the keys that the user set rule out."""
    config, keys = task.config, task_keys(task.config.task)
    flags = (word.partition("=")[::2] for word in text.split())
    others = [key for key, x in flags if key in keys and keys[key].options and config[key] != x]
    if not others or any(key in by_hand for key in others):
        return bool(others)

    def works(by_hand: Collection[str]) -> bool:
        with contextlib.suppress(UsageError):
            return bool(changed(task, resolve(config), text, by_hand))
        return False

    return not works(by_hand) and works(())


def configs(task: Task, by_hand: Collection[str]) -> list[ConfigDict]:
    """One for each fresh attempt, checked before any training."""
    config, found = task.config, []
    texts = [text for text in task.attempts if not _overruled(task, text, by_hand)] or task.attempts
    for number, text in enumerate(texts if config.restarts.times else texts[:1]):
        own = resolve(config)
        if number:
            own.seed, own.restarts.times = (config.seed + number * SEED_STRIDE) % 2**32, 0
        try:
            found.append(changed(task, own, text, by_hand))
        except UsageError as error:
            raise UsageError(f"restarts.settings: {error}" if number else str(error)) from error
    for key, times in ("refining", "refinements"), ("repeating", "repeats"):
        if found[0].restarts[times]:
            following(make_task(found[0], task.facts), key, by_hand)
    return found


def following(last: Task, key: str, by_hand: Collection[str], number: int = 1) -> ConfigDict:
    """That attempt's config with another seed, for "refining" its weights or "repeating" it."""
    own = resolve(last.config)
    own.seed, own.restarts.refines = (own.seed + number) % 2**32, key == "refining"
    try:
        return changed(last, own, own.restarts[key], by_hand)
    except UsageError as error:
        raise UsageError(f"restarts.{key}: {error}") from error


def as_begun(config: ConfigDict, stored: dict[str, Any] | None) -> ConfigDict:
    """A restart that has begun goes on as it began, whichever keys are now set by hand."""
    if stored is None:
        return config
    free = (*MAY_CHANGE, "train.data")
    now = flatten(config.to_dict())
    return merge(resolve(stored), {key: x for key, x in now.items() if key.startswith(free)})
