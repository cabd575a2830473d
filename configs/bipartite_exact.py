"""A two-colouring of a graph, learned by the exact network.

python experiments/run.py --config=configs/bipartite_exact.py

It made `stack-bipartite`.
"""

import functools

from clrs_stack.presets import COLOURINGS, recipe

get_config = functools.partial(recipe, {"default": COLOURINGS | {"algorithm": "two_colouring"}})
