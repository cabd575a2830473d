"""Settings by dotted key, and the one way in which they are merged: the later value stands."""

from collections.abc import Mapping
from typing import Any

from flax.traverse_util import unflatten_dict
from ml_collections import ConfigDict

Settings = dict[str, Any]  # by dotted key
Presets = dict[str, Settings]  # by name; "default" lies under all the others
Keys = dict[str, tuple[Any, Any, Any, str]]  # by dotted key: type, default, limits, meaning


def merge(config: ConfigDict, *layers: Mapping[str, Any]) -> ConfigDict:
    """Write each layer over `config`, in place. A key is dotted, or names a whole section."""
    with config.ignore_type():  # the schema checks types, and has a message for each
        for layer in layers:
            for key, value in layer.items():
                config.update(unflatten_dict({key: value}, sep="."))
    return config


def defaults(keys: Keys) -> Settings:
    """Of all keys but a stage's, such as `train.curriculum.N.unroll`, which is in a list."""
    return {key: default for key, (_, default, *_) in keys.items() if ".N." not in key}


def with_defaults(keys: Keys, settings: Settings) -> Keys:
    """The rows that `settings` names, with its values as their defaults."""
    return {key: (keys[key][0], value, *keys[key][2:]) for key, value in settings.items()}


def compose(keys: Keys, task: Presets, model: Presets, preset: str | None) -> ConfigDict:
    """A task's recipe with a config file's settings over it, and over both, each one's preset."""
    names = [name for name in task | model if name != "default"]
    if preset and preset not in names:
        raise ValueError(f"there is no preset {preset!r}; choose from {', '.join(names)}")
    layers = (
        source.get(name, {}) for name in ("default", preset or "") for source in (task, model)
    )
    return merge(ConfigDict(), defaults(keys), *layers)
