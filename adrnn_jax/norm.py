"""Normalisation without batch statistics, so that no answer depends on its batch."""

import jax.numpy as jnp
from flax import nnx
from jax import lax

from adrnn_jax.conv import Maps

# What one mean and variance are taken over. Only "pixel" is independent of the picture's size.
NORM_AXES = {"pixel": (-1,), "channel": (-3, -2), "image": (-3, -2, -1)}


def axes_of(over: str) -> tuple[int, ...]:
    if over not in NORM_AXES:
        raise ValueError(f"a norm is one of {', '.join(NORM_AXES)}, not {over!r}")
    return NORM_AXES[over]


def standardise(x: Maps, axes: tuple[int, ...], epsilon: float) -> Maps:
    """Zero mean and unit variance, in float32."""
    y = x.astype(jnp.float32)
    if axes == NORM_AXES["channel"]:
        y -= y[..., :1, :1, :]  # or a flat channel becomes its mean's rounding error, magnified
    y -= y.mean(axes, keepdims=True)
    return y * lax.rsqrt(jnp.square(y).mean(axes, keepdims=True) + epsilon)


class Norm(nnx.Module):
    """Standardise each pixel, channel or image, then scale and shift each channel."""

    def __init__(self, features: int, over: str) -> None:
        self.axes = axes_of(over)
        self.scale = nnx.Param(jnp.ones(features))
        self.bias = nnx.Param(jnp.zeros(features))

    def __call__(self, x: Maps) -> Maps:
        return (standardise(x, self.axes, 1e-5) * self.scale[...] + self.bias[...]).astype(x.dtype)
