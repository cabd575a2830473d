"""LocRNN with ACT."""

import functools

from adrnn_jax.pathfinder.presets import recipe

MODEL = {
    "default": {"cell.name": "locrnn", "cell.features": 16, "cell.kernel_size": 5, "cell.interneurons": True},
    "paper": {"cell.features": 32, "cell.kernel_size": 7, "cell.interneuron_kernel_size": 5, "cell.norm": "image"},
}

get_config = functools.partial(recipe, MODEL)
