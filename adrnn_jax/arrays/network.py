"""The stem and the head for arrays. A cell for grids takes a row as a grid of one column."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, ArrayLike

from adrnn_jax.arrays.layout import Layout
from adrnn_jax.halting.step import Mask
from adrnn_jax.layers.conv import Kernel, Maps
from adrnn_jax.supervised.heads import LabelHead, PositionHead
from adrnn_jax.supervised.stems import Stem

BINNED = 3.0  # deviations, to each side of the mean
LEAST_SOFT = 0.05  # a temperature; with the gradient of a maximum, training can lose its rule


class ArrayStem(Stem):
    """Symbols become one-hot, and floats standard. The cell gets so many `axes` of positions.

    A float is also given as `bins` steep ramps, one after another (Gorishniy et al., 2022), so that
    a sharp threshold needs no large weight.
    """

    def __init__(
        self, layout: Layout, axes: int, layers: Sequence[Sequence[int]], bins: int, rngs: nnx.Rngs
    ) -> None:
        super().__init__(len(layout.symbols or ()) or len(layout.mean) * (1 + bins), layers, rngs)
        self.layout, self.axes, self.bins = nnx.static(layout), axes, bins

    @property
    def by_colour(self) -> bool:
        return bool(self.layout.symbols) and all(len(conv.kernel) == 1 for conv in self.convs)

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
            if self.bins:
                passed = (x[..., None] / BINNED + 1) / 2 * self.bins - jnp.arange(self.bins)
                ramps = 2 * jnp.clip(passed, 0, 1) - 1
                x = jnp.concatenate([x, ramps.reshape(*x.shape[:-1], -1)], -1)
        return x[:, :, None] if layout.axes == 1 else x

    def __call__(self, x: ArrayLike, mask: Mask | None = None) -> Array:
        maps = super().__call__(x, mask)
        return maps[:, :, 0] if self.axes == 1 else maps


def agreeing_votes(kernel: Kernel, directions: int) -> Kernel:
    """A first readout of a directional `LatchCell`, whose second half of channels carry signals.

    A channel learns to carry what it first votes for. Light could not turn from one channel into
    another that carries shadow, so the directions vote alike, and each group against the last.
    """
    features, half = kernel.shape[-2], kernel.shape[-2] // 2
    first = kernel[0, 0, half]
    signs = (-1.0) ** (jnp.arange(features - half) // directions)
    return kernel.at[0, 0, half:].set(
        jnp.outer(signs, jnp.sign(first - first.mean())) / features**0.5
    )


class ArrayLabelHead(LabelHead):
    def soft_maximum(self, maps: Array, axes: tuple[int, ...], temperature: ArrayLike) -> Array:
        """A log-mean-exp, for a state from 0 to 1. The offset of a sum would drown the signal.

        As the temperature falls, the value becomes the maximum, while the gradient stays soft.
        """
        softness, positions = LEAST_SOFT + temperature / 3, math.prod(maps.shape[1:-1])
        soft = super().soft_maximum(maps, axes, softness) - softness * math.log(positions)
        return soft + lax.stop_gradient((1 - temperature) * (maps.max(axes) - soft))


class RowHead(PositionHead):
    def __call__(self, x: Array, mask: Mask | None = None) -> Array:
        return super().__call__(x.reshape(*x.shape[:2], x.shape[-1]))

    def at_logits(self, values: Array) -> Array:
        return values.reshape(values.shape[:2])
