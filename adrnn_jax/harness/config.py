"""Load a config file, apply the command line to it, and refuse what cannot run."""

import ast
import difflib
import itertools
import math
import runpy
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from flax import nnx
from ml_collections import ConfigDict

from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.optimizers import OPTIMIZERS, SCHEDULES
from adrnn_jax.harness.task import Task, make_task

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the configs inside the package, and a checkout beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

# Keys that every config has, whether or not its file sets them.
DEFAULTS: dict[str, dict[str, Any]] = {
    "train": {
        "data": "",  # a data set to use in place of the generator
        "init_from": "",  # a model whose weights to start from
    },
    "test": {"seed": 0},
    # None of these changes what is learned, so a resumed run may alter them.
    "run": {
        "log_every": 50,  # steps
        "save_every": 60.0,  # seconds
        "accumulate": 1,  # parts that each device splits its share of a batch into
    },
}


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The leaves of a nested dict, by dotted key."""
    leaves: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, Mapping)
        leaves |= flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return leaves


def split_spec(spec: str) -> tuple[Path, str]:
    """NAME[:PRESET] or PATH[:PRESET], as a file and a preset."""
    name, _, preset = spec.rpartition(":")
    if not name or not preset.isidentifier():
        name, preset = spec, ""
    for path in (Path(name), CONFIGS / f"{name}.py"):
        if path.is_file() and path.suffix == ".py":
            return path, preset
    known = ", ".join(sorted(path.stem for path in CONFIGS.glob("*.py")))
    raise UsageError(f"{name}: no such config; give a .py file or one of {known}")


def _parse(key: str, text: str, old: Any) -> Any:
    """`text` as a value of the same kind as `old`."""
    if isinstance(old, str):
        return text
    try:
        value = ast.literal_eval(text.capitalize() if isinstance(old, bool) else text)
    except (ValueError, SyntaxError):
        value = None
    if isinstance(old, tuple | list) and value is not None:
        return type(old)(value if isinstance(value, tuple | list) else [value])
    if type(value) in (int, float) and math.isfinite(value):
        if type(old) is float or (type(old) is int and value == int(value)):
            return type(old)(value)
    elif type(value) is type(old) is bool:
        return value
    raise UsageError(f"{key}: cannot use {text!r}; give a value like {old!r}")


def override(config: ConfigDict, key: str, text: str) -> None:
    leaves = flatten(config.to_dict())
    if key not in leaves:
        near = difflib.get_close_matches(key, leaves, n=1, cutoff=0)
        raise UsageError(f"{key}: no such key in this config; did you mean {near[0]}?")
    config.update_from_flattened_dict({key: _parse(key, text, leaves[key])})


def run_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UsageError(f"{path}: no such file; check the path")
    return runpy.run_path(str(path))


def load_config(spec: str, overrides: Sequence[tuple[str, str]] = ()) -> ConfigDict:
    """The config NAME[:PRESET] or PATH[:PRESET], with (key, text) overrides as flags give them."""
    path, preset = split_spec(spec)
    module = run_file(path)
    if "get_config" not in module:
        raise UsageError(f"{path}: not a config; it must define get_config(preset)")
    with user_input(path):
        config = module["get_config"](preset) if preset else module["get_config"]()
    for section, defaults in DEFAULTS.items():
        config[section] = ConfigDict(defaults | dict(config.get(section, {})))
    for key, text in overrides:
        override(config, key, text)
    return config


def _requirements(config: ConfigDict) -> Iterator[tuple[str, bool, str]]:
    for key in ("seed", "test.seed"):
        yield key, 0 <= config[key] < 2**32, "from 0 to 2**32 - 1"
    for key in ("train.steps", "train.batch_size", "run.log_every", "run.accumulate"):
        yield key, config[key] >= 1, "at least 1"
    for key in ("optimizer.weight_decay", "optimizer.clip_norm", "run.save_every"):
        yield key, config[key] >= 0, "at least 0"
    yield "optimizer.learning_rate", config.optimizer.learning_rate > 0, "above 0"
    for key, table in [("optimizer.name", OPTIMIZERS), ("optimizer.schedule", SCHEDULES)]:
        yield key, config[key] in table, f"one of {', '.join(table)}"


def checked_task(config: ConfigDict) -> Task:
    """The config's task, once every value has passed and its model has been built in outline."""
    task = make_task(config)
    for key, usable, expectation in itertools.chain(_requirements(config), task.requirements()):
        if not usable:
            raise UsageError(f"{key}: cannot use {config[key]!r}; it must be {expectation}")
    with user_input():
        nnx.eval_shape(lambda: task.build(nnx.Rngs(0)))
    return task
