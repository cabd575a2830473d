"""Settings by dotted key, and the one way in which they are merged: the later value stands."""

from collections.abc import Iterable, Mapping
from typing import Any

from flax.traverse_util import flatten_dict, unflatten_dict
from ml_collections import ConfigDict

from adrnn_jax.base.keys import Keys

Settings = dict[str, Any]  # by dotted key
Presets = dict[str, Settings]  # by name; "default" lies under all the others

# Until it is resolved, a config lists here the (key, value) pairs that were not meant for the
# parts that it chooses: a recipe's, and those for a part that was replaced. Any that the chosen
# parts do not read is dropped, where the user's own would be refused.
INHERITED = "inherited"


def flatten(config: Mapping[str, Any]) -> Settings:
    """The leaves of a nested dict, by dotted key."""
    return flatten_dict(config, sep=".")


def merge(config: ConfigDict, *layers: Mapping[str, Any]) -> ConfigDict:
    """Write each layer over `config`, in place. A key is dotted, or names a whole section."""
    with config.ignore_type():  # the schema checks types, and has a message for each
        for layer in layers:
            for key, value in layer.items():
                config.update(unflatten_dict({key: value}, sep="."))
    return config


def section_of(key: str) -> str:
    """With its dot, as in "cell."."""
    return key[: key.rfind(".") + 1]


def _inherit(config: ConfigDict, pairs: Iterable[tuple[str, Any]]) -> None:
    config[INHERITED] = (*config.get(INHERITED, ()), *pairs)


def overwrite(config: ConfigDict, keys: Keys, layer: Settings) -> None:
    """As `merge`. Where the layer chooses another part, the old one's options become inherited."""
    before = flatten(config.to_dict())
    for name, value in flatten(layer).items():
        key = keys.get(name)  # a recipe has only its task's keys, and not the optimiser's
        chooses = key.options if key else name.endswith(".name")
        if chooses and value != before.get(name, key.default if key else value):
            _inherit(config, (x for x in before.items() if section_of(x[0]) == section_of(name)))
    merge(config, layer)


def defaults(keys: Keys) -> Settings:
    """Of all keys but a stage's, such as `train.curriculum.N.unroll`, which is in a list."""
    return {name: key.default for name, key in keys.items() if ".N." not in name}


def with_defaults(keys: Keys, settings: Settings) -> Keys:
    """The rows that `settings` names, with its values as their defaults."""
    return {name: keys[name]._replace(default=value) for name, value in settings.items()}


def compose(keys: Keys, task: Presets, model: Presets, preset: str | None = None) -> ConfigDict:
    """A task's recipe with a config file's settings over it, and over both, each one's preset.

    Each task has this as `recipe(model, preset)` in its `presets` module, with the first two
    arguments given: `adrnn_jax.mazes.presets.recipe`, and likewise `pathfinder`, `routes`,
    `images`, `arrays`, `masks`, `sequences` and `clrs_stack.presets`.

    Args:
        model: a config file's settings, by preset and dotted key. Those under "default" always
            apply.
    """
    names = [name for name in task | model if name != "default"]
    if preset and preset not in names:
        raise ValueError(f"there is no preset {preset!r}; choose from {', '.join(names)}")
    config = merge(ConfigDict(), defaults(keys))
    for name in ("default", preset or ""):
        for source in (task, model):
            overwrite(config, keys, source.get(name, {}))
        _inherit(config, flatten(task.get(name, {})).items())
    return config
