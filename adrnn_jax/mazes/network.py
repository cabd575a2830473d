"""The stem and the readout of a maze network."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from adrnn_jax.layers.conv import Conv, Maps
from adrnn_jax.vision.network import Stem

Pixels = TypeVar("Pixels", Array, np.ndarray)  # batch, height, width, …


def positions(pixels: Pixels, pitch: int) -> Pixels:
    """Every pixel if `pitch` is 1, and one pixel of each block if it is 2."""
    return pixels if pitch == 1 else pixels[:, 1:-1:2, 1:-1:2]


class MazeStem(Stem):
    def __init__(self, pitch: int, layers: Sequence[Sequence[int]], rngs: nnx.Rngs) -> None:
        super().__init__(3, layers, rngs)
        self.pitch = pitch

    def __call__(self, x: Maps) -> Maps:
        return super().__call__(positions(x, self.pitch))


class RouteReadout(nnx.Module):
    """For each position, the logit of "on the route". Walls are not masked out."""

    def __init__(self, in_features: int, rngs: nnx.Rngs) -> None:
        self.conv = Conv(in_features, 1, rngs=rngs)

    def __call__(self, x: Maps) -> Float[Array, "batch height width"]:
        return self.conv(x)[..., 0]

    def activity(self, x: Maps) -> Float[Array, "batch height width"]:
        return nnx.sigmoid(self(x))
