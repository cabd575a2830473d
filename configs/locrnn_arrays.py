"""LocRNN on your own problem, from its inputs and answers alone.

python experiments/run.py --config=configs/locrnn_arrays.py --config.train.data=problem.npz

The file has `x` and `y`, and further sets of any size as `x_NAME` and `y_NAME`.
"""

import functools

from adrnn_jax.arrays.presets import recipe

MODEL = {"default": {"name": "LocRNN", "cell.name": "locrnn", "cell.features": 16}}

get_config = functools.partial(recipe, MODEL)
