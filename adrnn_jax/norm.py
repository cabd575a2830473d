"""Normalisation without batch statistics, so that no answer depends on its batch."""

import jax.numpy as jnp
from flax import nnx
from jax import lax

from adrnn_jax.conv import Maps

# What one mean and variance are taken over. Only "pixel" is independent of the picture's size.
NORM_AXES = {"pixel": (-1,), "channel": (-3, -2), "image": (-3, -2, -1)}


class Norm(nnx.Module):
    """Standardise each pixel, channel or image, then scale and shift each channel."""

    def __init__(
        self, features: int, over: str, *, scale: float = 1.0, epsilon: float = 1e-5
    ) -> None:
        if over not in NORM_AXES:
            raise ValueError(f"a norm is one of {', '.join(NORM_AXES)}, not {over!r}")
        self.axes = NORM_AXES[over]
        self.epsilon = epsilon
        self.scale = nnx.Param(jnp.full(features, scale, jnp.float32))
        self.bias = nnx.Param(jnp.zeros(features))

    def __call__(self, x: Maps) -> Maps:
        y = x.astype(jnp.float32)
        y -= y.mean(self.axes, keepdims=True)
        y *= lax.rsqrt(jnp.square(y).mean(self.axes, keepdims=True) + self.epsilon)
        return (y * self.scale[...] + self.bias[...]).astype(x.dtype)
