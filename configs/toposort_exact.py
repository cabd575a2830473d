"""Topological sort, learned by the network of dfs_exact.py.

python experiments/run.py --config=configs/toposort_exact.py

It made `stack-toposort`.
"""

import functools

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

get_config = functools.partial(recipe, {"default": DEFAULT})
