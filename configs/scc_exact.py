"""Strongly connected components, learned by the exact network.

python experiments/run.py --config=configs/scc_exact.py

It made `stack-scc`.
"""

import functools

from clrs_stack.presets import LOW_LINKS, recipe

get_config = functools.partial(recipe, {"default": LOW_LINKS | {"algorithm": "scc"}})
