"""`--config.KEY=VALUE`: text from the command line, as a value of the key's type."""

import ast
import contextlib
import difflib
import re
import typing
from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from adrnn_jax.harness.config.schema import (
    declared_as,
    resolve,
    schema,
    stage_fields,
    task_keys,
    unread,
)
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.presets import Settings, flatten, overwrite


def _parse(text: Any, kind: Any) -> Any:
    """The nearest thing to a `kind` that `text` spells, or else the text. It may be a value."""
    if kind is str:
        return str(text)
    value = np.asarray(text).tolist() if isinstance(text, np.generic | np.ndarray) else text
    if isinstance(text, str):
        with contextlib.suppress(ValueError, SyntaxError):
            value = ast.literal_eval(text.capitalize() if kind is bool else text)
    if (typing.get_origin(kind) or kind) in (list, tuple) and value is not None:
        if isinstance(text, str) and value is text:  # names need no quotes
            return tuple(re.findall(r"[^\s,()\[\]]+", text))
        return tuple(value) if isinstance(value, list | tuple) else (value,)
    if kind is int and type(value) is float and value.is_integer():
        return int(value)
    return float(value) if kind is float and type(value) is int else value


def _setting(config: ConfigDict, name: str, text: Any) -> Settings:
    settings = flatten(resolve(config).to_dict())
    keys, known = schema(settings), settings | dict(stage_fields(settings))
    if refusal := unread(settings).get(name):
        raise UsageError(refusal)
    if name not in known and (name not in keys or ".N." in name):
        near = difflib.get_close_matches(name, known, n=1, cutoff=0)
        raise UsageError(f"{name}: no such key in this config; did you mean {near[0]}?")
    key, old = keys.get(declared_as(name)), known.get(name)
    value = _parse(text, (key and key.type) or type(old))
    if not key and type(value) is not (tuple if isinstance(old, list) else type(old)):
        raise UsageError(f"{name}: cannot use {text!r}; give a value like {old!r}")
    if name in settings or name in keys:
        return {name: value}
    listed, index, field = name.rsplit(".", 2)
    stages = list(settings[listed])
    stages[int(index)] |= {field: value}
    return {listed: tuple(stages)}


def apply_flags(config: ConfigDict, flags: Sequence[tuple[str, Any]]) -> None:
    """Change `config` in place, so that values which refer to another follow it."""
    keys = task_keys(dict(flags).get("task", config.get("task")))
    # A choice goes first, since it decides which other keys there are.
    choices = {name for name, key in keys.items() if key.options}
    for name, text in sorted(flags, key=lambda flag: (flag[0] != "task", flag[0] not in choices)):
        overwrite(config, keys, {name: text} if name == "task" else _setting(config, name, text))
