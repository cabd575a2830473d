"""Articulation points, learned by the exact network.

python experiments/run.py --config=configs/articulation_exact.py

It made `stack-articulation`.
"""

import functools

from clrs_stack.presets import LOW_LINKS, recipe

get_config = functools.partial(recipe, {"default": LOW_LINKS | {"algorithm": "articulation"}})
