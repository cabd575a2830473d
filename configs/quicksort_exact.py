"""Quicksort, learned by the exact network.

python experiments/run.py --config=configs/quicksort_exact.py

It made `stack-quicksort`.
"""

import functools

from clrs_stack.presets import SORTS, recipe

get_config = functools.partial(recipe, {"default": SORTS | {"algorithm": "quicksort"}})
