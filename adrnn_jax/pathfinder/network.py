"""The stems and the readout of a PathFinder network."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from adrnn_jax.layers.conv import Conv, Kernel, Maps
from adrnn_jax.layers.norm import Norm
from adrnn_jax.vision.network import Stem


def gabor_bank(count: int, size: int) -> Kernel:
    """Even and odd Gabor filters, of two wavelengths, at evenly spaced orientations."""
    y, x = np.mgrid[:size, :size] - size // 2
    filters = []
    for i in range(count):
        angle = np.pi * (i // 4) / -(-count // 4)
        wavelength, phase = (4, 8)[i // 2 % 2], i % 2 * np.pi / 2
        wave = np.cos(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / wavelength + phase)
        gabor = wave * np.exp(-(x**2 + y**2) / (2 * (0.4 * wavelength) ** 2))
        filters.append((gabor - gabor.mean()) / np.linalg.norm(gabor - gabor.mean()))
    return jnp.asarray(np.stack(filters, axis=-1)[:, :, None], jnp.float32)


class GaborStem(nnx.Module):
    """The authors' stem: resize to 160, fixed Gabor filters, norm, ReLU, 2×2 max pool."""

    def __init__(self, stride: int, size: int, features: int) -> None:
        self.stride, self.size, self.features = stride, size, features
        self.norm = Norm(features, "channel")

    def __call__(self, x: Maps) -> Maps:
        x = jax.image.resize(x, (x.shape[0], 160, 160, 1), "linear")
        bank, layout = gabor_bank(self.features, self.size), ("NHWC", "HWIO", "NHWC")
        x = lax.conv_general_dilated(x, bank, (self.stride,) * 2, "SAME", dimension_numbers=layout)
        half = x.shape[1] // 2  # `max_pool` has a slower gradient
        squares = self.norm(x)[:, : 2 * half, : 2 * half].reshape(-1, half, 2, half, 2, x.shape[3])
        return nnx.relu(squares.max((2, 4)))


STEMS = {
    "conv": lambda layers, rngs: Stem(1, layers, rngs),
    "gabor": lambda layers, rngs: GaborStem(*layers[0]),
}


class Classifier(nnx.Module):
    """The logit of "connected": 1×1 convolution, global max, dense."""

    def __init__(self, in_features: int, features: int, traces: bool, rngs: nnx.Rngs) -> None:
        self.conv = Conv(in_features, features, rngs=rngs)
        self.dense = nnx.Linear(features, 1, rngs=rngs)
        # Which paddles have been reached. Only the side loss and the pictures read it.
        self.trace = Conv(in_features, 1, rngs=rngs) if traces else None

    def __call__(self, x: Maps) -> Float[Array, " batch"]:
        return self.dense(self.conv(x).max(axis=(1, 2)))[:, 0]

    def activity(self, x: Maps) -> Float[Array, "batch height width"]:
        """What has been traced; without that readout, how far the state is from its mean."""
        if self.trace:
            return nnx.sigmoid(self.trace(x)[..., 0])
        distance = jnp.linalg.norm(x - x.mean((1, 2), keepdims=True), axis=-1)
        return distance / distance.max((1, 2), keepdims=True)
