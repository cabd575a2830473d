"""Which keys a config has, their defaults, and whether its values can be used."""

import difflib
import json
import logging
import re
from collections.abc import Iterator, Mapping
from typing import Any

from flax import nnx
from ml_collections import ConfigDict

from adrnn_jax.base.keys import REQUIRED, Key, Keys
from adrnn_jax.base.task import Facts, Task
from adrnn_jax.harness.config.keys import KEYS
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.task import make_task, task_class
from adrnn_jax.presets import INHERITED, Settings, defaults, flatten, merge, section_of

log = logging.getLogger("adrnn")


def stage_fields(settings: Settings) -> Iterator[tuple[str, Any]]:
    """The values inside lists of stages, by keys such as `train.curriculum.0.unroll`."""
    for key, stages in settings.items():
        for i, stage in enumerate(stages if isinstance(stages, list | tuple) else ()):
            if isinstance(stage, dict):
                yield from ((f"{key}.{i}.{field}", value) for field, value in stage.items())


def declared_as(key: str) -> str:
    return re.sub(r"\.\d+\.", ".N.", key)


def as_stored(config: ConfigDict) -> Settings:
    """As it would come back from a file, with lists for tuples."""
    return flatten(json.loads(json.dumps(config.to_dict())))


def task_keys(task: Any) -> Keys:
    """The keys of every task, and those of this one."""
    return KEYS | {name: Key(*row) for name, row in task_class(task).config_keys.items()}


def options_of(name: str, key: Key, choice: Any) -> Keys | None:
    """The keys that a part chosen by the key `name` reads, or None if it may read any."""
    known = key.options and key.allows(choice)
    if (options := key.options(key.limits[choice]) if known else None) is None:  # type: ignore[misc]
        return None
    return {section_of(name) + option: row for option, row in options.items()}


def _choices(settings: Settings) -> Iterator[tuple[str, Key, Any]]:
    for name, key in task_keys(settings.get("task")).items():
        if key.options:
            yield name, key, settings.get(name, key.default)


def schema(settings: Settings) -> Keys:
    """The task's keys, and the options of the parts that it chooses."""
    keys = task_keys(settings.get("task"))
    for choice in _choices(settings):
        keys = (options_of(*choice) or {}) | keys
    return keys


def unread(settings: Settings) -> dict[str, str]:
    """The options of parts that were not chosen, each with the message that refuses it."""
    keys, found = schema(settings), {}
    for name, key, choice in _choices(settings):
        if options_of(name, key, choice) is None:
            continue
        options = {other: options_of(name, key, other) or {} for other in key.limits}
        for option in set().union(*options.values()) - keys.keys():
            readers = " or ".join(other for other in options if option in options[other])
            found[option] = (
                f"{option}: {name}={choice} does not read it; leave it out, or set {name} to "
                f"{readers}"
            )
    return found


def resolve(config: ConfigDict | Mapping[str, Any]) -> ConfigDict:
    """A copy with a default for each key that it lacks, and no inherited key that is not read."""
    settings = flatten(ConfigDict(config).to_dict())
    keys, inherited = schema(settings), settings.pop(INHERITED, ())
    for name in unread(settings).keys() & settings.keys():
        if (name, settings[name]) in inherited:
            del settings[name]
    for name, key in keys.items():
        listed, _, field = name.partition(".N.")
        if field and keys[listed].allows(stages := settings.get(listed)):
            settings[listed] = tuple({field: key.default} | stage for stage in stages)  # type: ignore[union-attr]
    optional = {name: key for name, key in keys.items() if key.default is not REQUIRED}
    return merge(ConfigDict(), defaults(optional), settings)


def _require(name: str, value: Any, usable: bool, expectation: str) -> None:
    if not usable:
        raise UsageError(f"{name}: cannot use {value!r}; it must be {expectation}")


def check_values(config: ConfigDict) -> None:
    """Refuse a value that is wrong by itself, and a key that the chosen parts do not read."""
    settings = flatten(config.to_dict())
    keys, refusals = schema(settings), unread(settings)
    for name, value in [*settings.items(), *stage_fields(settings)]:
        if key := keys.get(declared_as(name)):
            _require(name, value, key.allows(value), key.describe())
        elif name in refusals:
            raise UsageError(refusals[name])
        elif name not in settings and name.rsplit(".", 2)[0] in keys:
            _require(name, value, False, "left out, since a stage has no such field")


def _warn_of_slips(settings: Settings) -> None:
    """A config file may add keys for its own code, so an undeclared one is not refused."""
    keys = schema(settings)
    for name in settings:
        if name not in keys and (near := difflib.get_close_matches(name, keys, n=1, cutoff=0.9)):
            log.warning("%s is not a declared key; did you mean %s?", name, near[0])


def checked_task(config: ConfigDict, facts: Facts | None = None) -> Task:
    """The config's task, once every value has passed and its model has been built in outline."""
    config = resolve(config)
    check_values(config)
    if facts is None:  # or it has been said before
        _warn_of_slips(flatten(config.to_dict()))
    task = make_task(config, facts)
    for name, usable, expectation in task.requirements():
        _require(name, config[name], usable, expectation)
    try:
        with user_input():
            nnx.eval_shape(lambda: task.build(nnx.Rngs(0)))
    except TypeError as error:
        raise UsageError(f"cannot build the model: {error}; mend the config's keys") from error
    return task
