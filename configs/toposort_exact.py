"""Topological sort, learned by the network of dfs_exact.py.

python experiments/run.py --config=configs/toposort_exact.py

`long` is the same, and made `stack-toposort`.
"""

from ml_collections import ConfigDict

from clrs_stack.presets import EXACT, recipe

DEFAULT = EXACT | {
    "algorithm": "topological_sort",
    "test": {
        "families": ("acyclic", "chain", "tree"),
        "sizes": (64, 1000),
        "examples": (64, 4),
        "clrs30": False,
    },
}


def get_config(preset: str | None = None) -> ConfigDict:
    return recipe(preset, DEFAULT, {"long": {}})
