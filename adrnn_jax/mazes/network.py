"""The stem and the head of a maze network."""

from collections.abc import Sequence
from typing import TypeVar

import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, ArrayLike

from adrnn_jax.layers.conv import Maps
from adrnn_jax.supervised.heads import PositionHead
from adrnn_jax.supervised.stems import Stem, brightness

Pixels = TypeVar("Pixels", Array, np.ndarray)  # batch, height, width, …


def positions(pixels: Pixels, pitch: int) -> Pixels:
    """Every pixel if `pitch` is 1, and one pixel of each block if it is 2."""
    return pixels if pitch == 1 else pixels[:, 1:-1:2, 1:-1:2]


class MazeStem(Stem):
    def __init__(self, pitch: int, layers: Sequence[Sequence[int]], rngs: nnx.Rngs) -> None:
        super().__init__(3, layers, rngs)
        self.pitch = pitch

    @property
    def by_colour(self) -> bool:
        return {self.pitch, *self.strides, *(len(conv.kernel) for conv in self.convs)} == {1}

    def values(self, x: ArrayLike) -> Maps:
        return positions(brightness(x, pure=True), self.pitch)


class RouteHead(PositionHead):
    """For each position, the logit of "on the route". Walls are not masked out."""

    def __init__(
        self, in_features: int, margin: float, route_weight: float, rngs: nnx.Rngs
    ) -> None:
        super().__init__(in_features, rngs=rngs)
        self.margin, self.route_weight = margin, route_weight

    def errors(self, logits: Array, y: Array) -> Array:
        # Cross-entropy pays for guesses from the look of a small maze, which mislead in a large
        # one. A hinge pays only for dropping a block that is surely off the route.
        if self.margin:
            errors = optax.hinge_loss(logits / self.margin, jnp.where(y, 1, -1))
        else:
            errors = super().errors(logits, y)
        return jnp.where(y, self.route_weight, 1) * errors
