"""Bridges, learned by the exact network.

python experiments/run.py --config=configs/bridges_exact.py

It made `stack-bridges`.
"""

import functools

from clrs_stack.presets import LOW_LINKS, recipe

get_config = functools.partial(recipe, {"default": LOW_LINKS | {"algorithm": "bridges"}})
