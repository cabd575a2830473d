"""Depth-first search with an exact graph-level stack."""

from ml_collections import ConfigDict

from clrs_stack.presets import recipe

DEEP = ("path", "caterpillar", "grid", "sparse", "forest", "acyclic")

DEFAULT = {
    "model": {"name": "exact", "features": 32, "message_features": 4, "slots": 2},
    "train": {
        "steps": 5000,
        "batch_size": 8,
        "sizes": (1, 2, 3, 4, 7, 8, 8, 8, 16, 16),
        "families": ("paper_train", "paper_train", "sparse", *DEEP),
    },
    "test": {
        "families": ("paper", *DEEP),
        "sizes": (96, 400, 1600),
        "examples": (32, 8, 2),
        "clrs30": True,
    },
}


def get_config(preset: str | None = None) -> ConfigDict:
    return recipe(preset, DEFAULT, {"long": {}})
