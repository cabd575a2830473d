"""A small U-Net (Ronneberger et al., 2015), as the baseline for `locrnn_masks`.

python experiments/run.py --config=experiments/unet_masks.py --config.train.data=FOLDER

It gets the same crops, loss and optimiser. Nothing recurs: the whole network is the cell's drive.
"""

import functools
import itertools

import jax.numpy as jnp
from flax import nnx

import adrnn_jax
from adrnn_jax.layers.conv import Conv, Maps
from adrnn_jax.layers.norm import Norm
from adrnn_jax.masks.presets import recipe
from adrnn_jax.pathfinder.network import max_pool

LEVELS = 4


def block(inputs: int, features: int, rngs: nnx.Rngs) -> nnx.Sequential:
    conv = functools.partial(Conv, kernel_init=nnx.initializers.he_normal(), rngs=rngs)
    first, second = conv(inputs, features, 3), conv(features, features, 3)
    return nnx.Sequential(first, nnx.relu, second, Norm(features, "pixel"), nnx.relu)


class UNet(adrnn_jax.Cell):
    def __init__(self, in_features: int, features: int, rngs: nnx.Rngs) -> None:
        widths = [features * 2**level for level in range(LEVELS)]
        self.features = features
        self.down = nnx.List(
            [block(a, b, rngs) for a, b in itertools.pairwise([in_features, *widths])]
        )
        self.up = nnx.List([block(a + b, b, rngs) for a, b in itertools.pairwise(widths[::-1])])

    def drive(self, h0: Maps) -> Maps:
        skips = [self.down[0](h0)]
        for layer in self.down[1:]:
            skips.append(layer(max_pool(skips[-1], 2)))
        x = skips.pop()
        for layer in self.up:
            x = layer(jnp.concatenate([x.repeat(2, 1).repeat(2, 2), skips.pop()], -1))
        return x

    def __call__(self, state: Maps, drive: Maps) -> Maps:
        return drive


adrnn_jax.CELLS["unet"] = UNet

MODEL = {
    "default": {
        "name": "U-Net",
        "stem.layers": ((1, 1, 8),),
        "cell.name": "unet",
        "cell.features": 16,
        "halting.rule": "fixed",
        "halting.steps": 1,
        "halting.by_position": False,
        "objective.name": "stepwise",
        "train.steps": 1650,  # in about the time of LocRNN's
        "train.curriculum": ({"unroll": 1, "burn_in": 0},),
    }
}

get_config = functools.partial(recipe, MODEL)
