"""Depth-first search with an exact graph-level stack. It made `stack-dfs`.

python experiments/run.py --config=configs/dfs_exact.py

Every graph wholly right, in 8 minutes on one CPU core, tests included.
"""

import functools

from clrs_stack.presets import DEEP, EXACT, recipe

DEFAULT = EXACT | {
    "test": {
        "families": ("paper", *DEEP),
        "sizes": (96, 400, 1600),
        "examples": (32, 8, 2),
        "clrs30": True,
    },
}

get_config = functools.partial(recipe, {"default": DEFAULT})
