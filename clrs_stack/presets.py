"""The settings that every config of this package shares."""

from typing import Any

from flax.traverse_util import unflatten_dict
from ml_collections import ConfigDict

from clrs_stack.data.families import ROWS
from clrs_stack.keys import KEYS

DEEP = ("path", "caterpillar", "grid", "sparse", "forest", "acyclic")

EXACT = {
    "model": {"name": "exact", "features": 32, "message_features": 4, "slots": 2},
    "train": {
        "steps": 5000,
        "batch_size": 8,
        "sizes": (1, 2, 3, 4, 7, 8, 8, 8, 16, 16),
        "families": ("paper_train", "paper_train", "sparse", *DEEP),
    },
}

LOW_LINKS = {
    "model": {"name": "exact", "features": 32, "message_features": 8},
    "train": {
        "steps": 4000,
        "batch_size": 8,
        "sizes": (1, 2, 3, 4, 7, 8, 8, 8, 8, 16),
        "families": ("paper_train", "sparse", "sparse", "loops", "loops", "ring", "tree", *DEEP),
    },
    "test": {
        "families": ("paper", "ring", "loops", *DEEP),
        "sizes": (64, 1000),
        "examples": (32, 2),
    },
}
SORTS = {
    "model": {"name": "exact", "features": 32, "message_features": 8},
    "train": {
        "steps": 4000,
        "batch_size": 8,
        "sizes": (1, 2, 3, 4, 7, 8, 8, 8, 15, 16),
        "families": ("random", "random", "repeated", *ROWS),
    },
    "test": {"families": tuple(ROWS), "sizes": (64, 1000), "examples": (32, 2)},
}
TREES = ("bushy", "binary", "recursive", "tree")
GAMES = {
    "model": {"name": "exact", "features": 32, "message_features": 8},
    "train": {
        "steps": 4000,
        "batch_size": 8,
        "sizes": (1, 2, 3, 4, 8, 8, 16, 16, 16, 16),
        "families": TREES,
    },
    "test": {"families": (*TREES, "chain"), "sizes": (64, 1000), "examples": (32, 8)},
}
_SIDED = ("bipartite", "nearly_bipartite", "ring", "sparse", "grid", "forest", "caterpillar")
COLOURINGS = {
    "model": {"name": "exact", "features": 32, "message_features": 8},
    "train": {
        "steps": 2000,
        "batch_size": 8,
        "sizes": (1, 2, 3, 4, 7, 8, 8, 8, 15, 16),
        "families": ("nearly_bipartite", "paper_train", *_SIDED),
    },
    "test": {"families": (*_SIDED, "path"), "sizes": (64, 999, 1000), "examples": (32, 2, 4)},
}

_SHARED = {
    "task": "recursion",
    "seed": 0,
    "train.held_out": 0.1,
    "validation": {"times": 4, "examples": 8},
    "optimizer": {
        "name": "muon",
        "learning_rate": 2e-2,
        "schedule": "linear",
        "weight_decay": 0.01,
        "clip_norm": 1.0,
    },
}
_SMOKE = {
    "model.features": 8,
    "optimizer.name": "adamw",
    "train.steps": 6,
    "train.batch_size": 4,
    "train.sizes": (4,),
    "validation.times": 0,
    "test.families": ("paper",),
    "test.sizes": (6,),
    "test.examples": (6,),
    "test.clrs30": False,
}


def recipe(preset: str | None, default: dict[str, Any], presets: dict[str, Any]) -> ConfigDict:
    """A config file's `default` settings, and over them those of the chosen preset.

    A key is dotted, or names a whole section, and the later value stands.
    """
    tested = default.get("test", {}).get("families", ())
    fit = ("random",) if set(tested) & set(ROWS) else TREES[:1] if TREES[0] in tested else None
    presets = {"smoke": _SMOKE | ({"test.families": fit} if fit else {})} | presets
    if preset and preset not in presets:
        raise ValueError(f"there is no preset {preset!r}; choose from {', '.join(presets)}")
    config, declared = ConfigDict(), {key: row[1] for key, row in KEYS.items()}
    for layer in (declared, _SHARED, default, presets[preset] if preset else {}):
        for key, value in layer.items():
            with config.ignore_type():
                config.update(unflatten_dict({key: value}, sep="."))
    return config
