"""A whole network: stem (Equation 1), recurrence (2) and readout (3)."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, UInt8

from adrnn_jax.halting.rules.base import HaltingRule
from adrnn_jax.halting.step import Cap, Pondered
from adrnn_jax.layers.conv import Conv, Maps

Images = UInt8[Array, "batch rows columns colours"]


def space_to_depth(x: Maps, block: int) -> Maps:
    """Fold each block × block square into channels, padding the far edges with zeros."""
    batch, height, width, channels = x.shape
    rows, columns = (height + block - 1) // block, (width + block - 1) // block
    spare = [0, rows * block - height, columns * block - width, 0]
    x = jax.lax.pad(x, jnp.zeros((), x.dtype), [(0, after, 0) for after in spare])
    x = x.reshape(batch, rows, block, columns, block, channels)
    return x.swapaxes(2, 3).reshape(batch, rows, columns, block * block * channels)


class Stem(nnx.Module):
    """Layers of (stride, kernel size, features): space-to-depth, convolution, ReLU."""

    def __init__(self, colours: int, layers: Sequence[Sequence[int]], rngs: nnx.Rngs) -> None:
        self.strides = tuple(stride for stride, _, _ in layers)
        self.convs = nnx.List[Conv]([])
        self.features = colours
        init = nnx.initializers.he_normal()
        for stride, size, features in layers:
            inputs = self.features * stride**2
            self.convs.append(Conv(inputs, features, size, kernel_init=init, rngs=rngs))
            self.features = features

    def __call__(self, x: Maps) -> Maps:
        for stride, conv in zip(self.strides, self.convs, strict=True):
            x = nnx.relu(conv(space_to_depth(x, stride)))
        return x


class Network(nnx.Module):
    """Pictures in, logits out. `dtype` is what the cell computes in; parameters stay float32."""

    def __init__(self, stem: Any, layer: HaltingRule, readout: Any, dtype: str = "float32") -> None:
        self.stem = stem
        self.layer = layer
        self.readout = readout
        self.dtype = dtype

    def tied_layers(self) -> dict[str, int]:
        """For `symmetry.tie`: the stem, the readout, and what the rule and its cell name."""
        named = [f"layer.{name}" for name in self.layer.tied_layers]
        named += [f"layer.cell.{name}" for name in self.layer.cell.tied_layers]
        stem = {f"stem.convs.{i}": stride for i, stride in enumerate(self.stem.strides)}
        return stem | dict.fromkeys([*named, "readout"], 1)

    def encode(self, images: Images) -> Maps:
        """Each picture's values may run from 0 to 255, or from 0 to 1."""
        if not isinstance(images, jax.core.Tracer) and np.min(np.asarray(images), initial=0) < -0.5:
            raise ValueError("pictures must run from 0 to 1 or from 0 to 255, and not be centred")
        x = jnp.asarray(images, jnp.float32)
        bright = x.max(tuple(range(1, x.ndim)), keepdims=True) >= 2
        return self.stem(jnp.where(bright, x / 255, x)).astype(self.dtype)

    def decode(self, features: Maps) -> Array:
        return self.readout(features.astype(jnp.float32))

    def __call__(self, images: Images, *, max_steps: Cap, differentiable: bool = False) -> Pondered:
        out = self.layer(self.encode(images), max_steps=max_steps, differentiable=differentiable)
        return out._replace(output=self.decode(out.output))
