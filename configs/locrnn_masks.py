"""LocRNN with ACT on your own pictures and masks. Each block of pixels halts by itself.

python experiments/run.py --config=configs/locrnn_masks.py --config.train.data=FOLDER

The folder has `images/` and `masks/`, or another of the layouts in docs/masks.md.
"""

import functools

from adrnn_jax.masks.presets import recipe

MODEL = {
    "default": {
        "name": "LocRNN",
        "cell.name": "locrnn",
        "cell.features": 48,
        "cell.kernel_size": 5,  # a border shows only from far enough away
        "cell.interneurons": False,
    }
}

get_config = functools.partial(recipe, MODEL)
