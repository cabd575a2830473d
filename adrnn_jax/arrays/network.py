"""The stem and the head for arrays. A cell for grids takes a row as a grid of one column."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike

from adrnn_jax.arrays.layout import Layout
from adrnn_jax.halting.step import Mask
from adrnn_jax.layers.conv import Maps
from adrnn_jax.supervised.heads import LabelHead, PositionHead
from adrnn_jax.supervised.stems import Stem


class ArrayStem(Stem):
    """Symbols become one-hot, and floats standard. The cell gets so many `axes` of positions."""

    def __init__(
        self, layout: Layout, axes: int, layers: Sequence[Sequence[int]], rngs: nnx.Rngs
    ) -> None:
        super().__init__(len(layout.symbols or layout.mean), layers, rngs)
        self.layout, self.axes = nnx.static(layout), axes

    def values(self, x: ArrayLike) -> Maps:
        layout, x = self.layout, jnp.asarray(x)
        if x.ndim != 1 + layout.axes + len(layout.channels):
            raise ValueError(f"an input of shape {x.shape} is not a batch like those of training")
        if layout.symbols:
            found = x[..., None] == jnp.array(layout.symbols)
            # An unknown symbol becomes NaN, so that the network never halts on it.
            x = jnp.where(
                found.any(-1, keepdims=True), found / jnp.float32(layout.deviation), jnp.nan
            )
        else:
            x = (x.astype(jnp.float32) - jnp.float32(layout.mean)) / jnp.float32(layout.deviation)
        return x[:, :, None] if layout.axes == 1 else x

    def __call__(self, x: ArrayLike, mask: Mask | None = None) -> Array:
        maps = super().__call__(x, mask)
        return maps[:, :, 0] if self.axes == 1 else maps


class ArrayLabelHead(LabelHead):
    def soft_maximum(self, maps: Array, axes: tuple[int, ...], temperature: ArrayLike) -> Array:
        """A log-mean-exp, for a state from 0 to 1. The offset of a sum would drown the signal."""
        temperature, positions = temperature / 2, math.prod(maps.shape[1:-1])
        return super().soft_maximum(maps, axes, temperature) - temperature * math.log(positions)


class RowHead(PositionHead):
    def __call__(self, x: Array, mask: Mask | None = None) -> Array:
        return super().__call__(x.reshape(*x.shape[:2], x.shape[-1]))

    def at_logits(self, values: Array) -> Array:
        return values.reshape(values.shape[:2])
