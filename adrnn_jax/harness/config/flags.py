"""`--config.KEY=VALUE`: text from the command line, as a value of the key's type."""

import ast
import contextlib
import difflib
import inspect
import re
import typing
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from adrnn_jax.harness.config.schema import declared_as, flatten, resolve, schema, stage_fields
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.task import task_class
from adrnn_jax.presets import Settings, merge


def _parse(text: Any, kind: Any) -> Any:
    """The nearest thing to a `kind` that `text` spells, or else the text. It may be a value."""
    if kind is str:
        return str(text)
    value = np.asarray(text).tolist() if isinstance(text, np.generic | np.ndarray) else text
    if isinstance(text, str):
        with contextlib.suppress(ValueError, SyntaxError):
            value = ast.literal_eval(text.capitalize() if kind is bool else text)
    if (typing.get_origin(kind) or kind) in (list, tuple):
        if isinstance(text, str) and value is text:  # names need no quotes
            return tuple(re.findall(r"[^\s,()\[\]]+", text))
        return tuple(value) if isinstance(value, list | tuple) else (value,)
    if kind is int and type(value) is float and value.is_integer():
        return int(value)
    return float(value) if kind is float and type(value) is int else value


def _setting(config: ConfigDict, name: str, text: Any) -> Settings:
    settings = flatten(resolve(config).to_dict())
    known = settings | dict(stage_fields(settings))
    if name not in known:
        near = difflib.get_close_matches(name, known, n=1, cutoff=0)
        raise UsageError(f"{name}: no such key in this config; did you mean {near[0]}?")
    key, old = schema(settings).get(declared_as(name)), known[name]
    value = _parse(text, key.type if key else type(old))
    if not key and type(value) is not {list: tuple}.get(type(old), type(old)):
        raise UsageError(f"{name}: cannot use {text!r}; give a value like {old!r}")
    if name in settings:
        return {name: value}
    listed, index, field = name.rsplit(".", 2)
    stages = list(settings[listed])
    stages[int(index)] |= {field: value}
    return {listed: tuple(stages)}


def _drop_options(config: ConfigDict, options: Mapping, name: str, choice: str) -> None:
    """Forget the keys of the file's own choice that the class chosen in its place cannot take."""
    settings = flatten(resolve(config).to_dict())
    table: Any = schema(settings)[name].limits
    if chosen := table.get(choice):
        takes = inspect.signature(chosen.__init__ if inspect.isclass(chosen) else chosen)
        for key in options.get((name, settings[name]), {}).keys() & flatten(config.to_dict()):
            try:
                takes.bind_partial(**{key.rpartition(".")[2]: None})
            except TypeError:
                del config[key]


def apply_flags(config: ConfigDict, flags: Sequence[tuple[str, Any]]) -> None:
    """Change `config` in place, so that values which refer to another follow it."""
    task = task_class(dict(flags).get("task", config.get("task")))
    options = getattr(task, "config_options", {})
    # A choice goes first, since it decides which other keys there are.
    choices = {"task", *(name for name, _ in options)}
    for name, text in sorted(flags, key=lambda flag: flag[0] not in choices):
        if name in choices - {"task"}:
            _drop_options(config, options, name, text)
        name = re.sub(r"\[(\d+)\]", r".\1", name)
        merge(config, {name: text} if name == "task" else _setting(config, name, text))
