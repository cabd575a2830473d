"""LocRNN with ACT on mazes."""

from ml_collections import ConfigDict

from adrnn_jax.mazes.presets import recipe

CELL = {
    "default": {"name": "locrnn", "features": 16, "kernel_size": 3, "norm": "pixel", "interneurons": True},
    "smoke": {"features": 4, "kernel_size": 3},
    "paper": {"features": 32, "kernel_size": 7, "interneuron_kernel_size": 5, "norm": "image"},
}


def get_config(preset: str | None = None) -> ConfigDict:
    return recipe(preset, CELL)
