"""Quickselect of the median, learned by the exact network.

python experiments/run.py --config=configs/quickselect_exact.py

It made `stack-quickselect`.
"""

import functools

from clrs_stack.presets import SORTS, recipe

get_config = functools.partial(recipe, {"default": SORTS | {"algorithm": "quickselect"}})
