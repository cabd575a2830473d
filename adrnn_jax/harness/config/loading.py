"""Find a config file, run it, and apply the command line to what it returns."""

import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from adrnn_jax.harness.config.flags import apply_flags
from adrnn_jax.harness.config.schema import check_values, resolve
from adrnn_jax.harness.errors import UsageError, user_input

_PACKAGE = Path(__file__).parents[2]
# A wheel holds the configs inside the package, and a checkout beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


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


def run_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UsageError(f"{path}: no such file; check the path")
    return runpy.run_path(str(path))


def load_config(spec: str, overrides: Sequence[tuple[str, Any]] = ()) -> ConfigDict:
    """The config NAME[:PRESET] or PATH[:PRESET], with (key, text) overrides as flags give them."""
    path, preset = split_spec(spec)
    module = run_file(path)
    if "get_config" not in module:
        raise UsageError(f"{path}: not a config; it must define get_config(preset)")
    with user_input(path):
        config = module["get_config"](preset) if preset else module["get_config"]()
    apply_flags(config, overrides)
    check_values(config := resolve(config))
    return config
