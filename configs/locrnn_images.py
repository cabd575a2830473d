"""LocRNN with ACT on your own images, from their labels alone.

python experiments/run.py --config=configs/locrnn_images.py --config.train.data=FOLDER_OR_NPZ

`--config.cell.name=convgru` trains another cell.
"""

import functools

from adrnn_jax.images.presets import recipe

MODEL = {"default": {"name": "LocRNN", "cell.name": "locrnn", "cell.features": 24}}

get_config = functools.partial(recipe, MODEL)
