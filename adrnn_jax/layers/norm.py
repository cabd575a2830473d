"""Normalisation without batch statistics, so that no answer depends on its batch."""

import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array

from adrnn_jax.layers.conv import Maps

# What one mean and variance are taken over. Only "pixel" is independent of the picture's size.
NORM_AXES = {"pixel": (-1,), "channel": (-3, -2), "image": (-3, -2, -1)}


def axes_of(over: str) -> tuple[int, ...]:
    if over not in NORM_AXES:
        raise ValueError(f"a norm is one of {', '.join(NORM_AXES)}, not {over!r}")
    return NORM_AXES[over]


def normalise(x: Maps, axes: tuple[int, ...], epsilon: float, scale: Array, bias: Array) -> Maps:
    """Zero mean and unit variance, taken in float32 at least, then a scale and a shift."""
    if axes == NORM_AXES["pixel"] and x.ndim == 4 and x.shape[0] == 1 and scale.ndim == 1:
        # XLA:CPU takes five times as long over the gradient's sums if the first axis has size 1.
        return normalise(x[0], axes, epsilon, scale, bias)[None]
    y = x.astype(jnp.promote_types(x.dtype, jnp.float32))
    if axes == NORM_AXES["channel"]:
        y -= y[..., :1, :1, :]  # or a flat channel becomes its mean's rounding error, magnified
    # As one gain and one offset, it and its gradient make few passes over the maps.
    mean, square = y.mean(axes, keepdims=True), (y * y).mean(axes, keepdims=True)
    gain = scale * lax.rsqrt(jnp.maximum(square - mean**2, 0) + epsilon)
    return (y * gain + (bias - mean * gain)).astype(x.dtype)


class Norm(nnx.Module):
    """Standardise each pixel, channel or image, then scale and shift each channel."""

    def __init__(self, features: int, over: str) -> None:
        self.axes = axes_of(over)
        self.scale = nnx.Param(jnp.ones(features))
        self.bias = nnx.Param(jnp.zeros(features))

    def __call__(self, x: Maps) -> Maps:
        return normalise(x, self.axes, 1e-5, self.scale[...], self.bias[...])
