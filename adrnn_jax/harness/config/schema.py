"""Which keys a config has, their defaults, and whether its values can be used."""

import difflib
import logging
import math
import operator
import re
import typing
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from flax import nnx
from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict

from adrnn_jax.harness.config.keys import KEYS
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.task import Task, make_task, task_class
from adrnn_jax.presets import Settings, defaults, merge

log = logging.getLogger("adrnn")

BOUNDS: dict[str, Callable[[Any, float], bool]] = {
    "at least": operator.ge,
    "above": operator.gt,
    "at most": operator.le,
    "under": operator.lt,
}
TYPES = {  # the word for each, and what passes for one
    int: ("whole number", int),
    float: ("number", int | float),
    bool: ("truth value", int),
    str: ("string", str),
    dict: ("stage", dict),
}


class Key(NamedTuple):
    """One row of a table of keys.

    Attributes:
        type: int, float, bool, str, or a list of one. A `list[dict]` holds stages, whose fields
            are declared as `KEY.N.FIELD`.
        default: its value where no config sets it. None is allowed only if it is the default.
        limits: None; the allowed values, or a table of them; or bounds such as "above 0, at most
            1". In a list, they hold for each entry.
        meaning: for the manual.
    """

    type: Any
    default: Any
    limits: Collection | None
    meaning: str

    def allows(self, value: Any) -> bool:
        if value is None:
            return self.default is None
        if typing.get_origin(self.type) is list:
            entry = self._replace(type=typing.get_args(self.type)[0], default=())
            return isinstance(value, list | tuple) and bool(value) and all(map(entry.allows, value))
        if not isinstance(value, TYPES[self.type][1]):
            return False
        if self.type is bool:
            return value in (False, True)
        if isinstance(value, float) and not math.isfinite(value):
            return False
        if isinstance(self.limits, str):
            bounds = (bound.rpartition(" ") for bound in self.limits.split(", "))
            return all(BOUNDS[words](value, float(number)) for words, _, number in bounds)
        return self.limits is None or value in self.limits

    def describe(self) -> str:
        """What `allows` asks for, in words."""
        kind, lists = self.type, 0
        while typing.get_origin(kind) is list:
            kind, lists = typing.get_args(kind)[0], lists + 1
        noun = TYPES[kind][0]
        noun = f"a list of {'lists of ' * (lists - 1)}{noun}s" if lists else f"a {noun}"
        if self.limits is None or isinstance(self.limits, str):
            return ", ".join(filter(None, [noun, self.limits]))
        return f"{'a list from' if lists else 'one of'} {', '.join(map(str, self.limits))}"


def flatten(config: Mapping[str, Any]) -> Settings:
    """The leaves of a nested dict, by dotted key."""
    return flatten_dict(config, sep=".")


def stage_fields(settings: Settings) -> Iterator[tuple[str, Any]]:
    """The values inside lists of stages, by keys such as `train.curriculum.0.unroll`."""
    for key, stages in settings.items():
        for i, stage in enumerate(stages if isinstance(stages, list | tuple) else ()):
            if isinstance(stage, dict):
                yield from ((f"{key}.{i}.{field}", value) for field, value in stage.items())


def declared_as(key: str) -> str:
    return re.sub(r"\.\d+\.", ".N.", key)


def schema(settings: Settings) -> dict[str, Key]:
    """The keys of every task, those of this one, and those that its choices bring."""
    task = task_class(settings.get("task"))
    rows = KEYS | getattr(task, "config_keys", {})
    chosen = defaults(rows) | settings
    for (key, value), options in getattr(task, "config_options", {}).items():
        rows |= options if chosen[key] == value else {}
    return {name: Key(*row) for name, row in rows.items()}


def resolve(config: ConfigDict | Mapping[str, Any]) -> ConfigDict:
    """A copy with a default for each key that it lacks, such as one newer than a stored run."""
    settings = flatten(ConfigDict(config).to_dict())
    keys = schema(settings)
    for name, key in keys.items():
        listed, _, field = name.partition(".N.")
        if field and keys[listed].allows(stages := settings.get(listed)):
            settings[listed] = tuple({field: key.default} | stage for stage in stages)  # type: ignore[union-attr]
    return merge(ConfigDict(), defaults(dict(keys)), settings)


def _require(name: str, value: Any, usable: bool, expectation: str) -> None:
    if not usable:
        raise UsageError(f"{name}: cannot use {value!r}; it must be {expectation}")


def check_values(config: ConfigDict) -> None:
    """Refuse a value that is wrong by itself, whatever the others are."""
    settings = flatten(config.to_dict())
    keys = schema(settings)
    for name, value in [*settings.items(), *stage_fields(settings)]:
        if key := keys.get(declared_as(name)):
            _require(name, value, key.allows(value), key.describe())
        elif name not in settings and name.rsplit(".", 2)[0] in keys:
            _require(name, value, False, "left out, since a stage has no such field")


def _warn_of_slips(settings: Settings) -> None:
    """A config file may add keys for its own code, so an undeclared one is not refused."""
    keys = schema(settings)
    for name in settings:
        if name not in keys and (near := difflib.get_close_matches(name, keys, n=1, cutoff=0.9)):
            log.warning("%s is not a declared key; did you mean %s?", name, near[0])


def checked_task(config: ConfigDict) -> Task:
    """The config's task, once every value has passed and its model has been built in outline."""
    config = resolve(config)
    check_values(config)
    _warn_of_slips(flatten(config.to_dict()))
    task = make_task(config)
    for name, usable, expectation in task.requirements():
        _require(name, config[name], usable, expectation)
    try:
        with user_input():
            nnx.eval_shape(lambda: task.build(nnx.Rngs(0)))
    except TypeError as error:
        raise UsageError(f"cannot build the model: {error}; mend the config's keys") from error
    return task
