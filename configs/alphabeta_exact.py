"""The value of a game tree, by alpha-beta search, learned by the exact network.

python experiments/run.py --config=configs/alphabeta_exact.py

It made `stack-alphabeta`.
"""

import functools

from clrs_stack.presets import GAMES, recipe

get_config = functools.partial(recipe, {"default": GAMES | {"algorithm": "alpha_beta"}})
