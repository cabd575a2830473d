"""The stems and the head of a PathFinder network."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from adrnn_jax.layers.conv import Conv, Kernel, Maps
from adrnn_jax.layers.norm import Norm
from adrnn_jax.supervised.heads import LabelHead
from adrnn_jax.supervised.stems import Stem
from adrnn_jax.training.symmetry import Tie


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


def max_pool(x: Maps, size: int) -> Maps:
    """Of stride 2, over 2 × 2 or a centred 3 × 3. Flax's has a slower gradient."""
    batch, rows, columns = x.shape[0], x.shape[1] // 2, x.shape[2] // 2
    squares = x[:, : 2 * rows, : 2 * columns].reshape(batch, rows, 2, columns, 2, -1)
    if size == 2:
        return squares.max((2, 4))

    def along(pairs: Maps, axis: int) -> Maps:
        first, second = jnp.unstack(pairs, axis=axis + 1)
        edge, rest = (
            lax.slice_in_dim(first, 0, 1, axis=axis),
            lax.slice_in_dim(second, 0, -1, axis=axis),
        )
        return jnp.maximum(jnp.maximum(first, second), jnp.concatenate([edge, rest], axis))

    return along(along(squares, 1), 2)


class GaborStem(Stem):
    """The authors' stem: resize to 160, fixed Gabor filters, norm, ReLU, max pool of stride 2."""

    def __init__(self, layer: Sequence[int], pool_size: int) -> None:
        (self.stride, self.size, self.features), self.pool_size = layer, pool_size
        self.norm = Norm(self.features, "channel")

    def __call__(self, x: Any, mask: None = None) -> Maps:  # type: ignore[override]
        x = jax.image.resize(self.values(x), (x.shape[0], 160, 160, 1), "linear")
        bank, layout = gabor_bank(self.features, self.size), ("NHWC", "HWIO", "NHWC")
        x = lax.conv_general_dilated(x, bank, (self.stride,) * 2, "SAME", dimension_numbers=layout)
        return nnx.relu(max_pool(self.norm(x), self.pool_size))


class TracingHead(LabelHead):
    """It also says which paddles have been reached, for a side loss and for the pictures."""

    def __init__(self, in_features: int, features: int, *, pool: str, rngs: nnx.Rngs) -> None:
        super().__init__(in_features, features, pool=pool, rngs=rngs)
        self.trace = Conv(in_features, 1, rngs=rngs)

    def activity(self, x: Maps) -> Float[Array, "batch height width"]:
        return nnx.sigmoid(self.trace(x)[..., 0])

    def tied_layers(self) -> dict[str, Tie]:
        return super().tied_layers() | {"trace": Tie()}


def _conv(layers: Sequence[Sequence[int]], rngs: nnx.Rngs) -> Stem:
    return Stem(1, layers, rngs)


def _gabor(
    layers: Sequence[Sequence[int]], rngs: nnx.Rngs, pool_size: Annotated[int, (2, 3)] = 2
) -> Stem:
    """The authors' stem.

    Args:
        pool_size: the side of its max pool.
    """
    return GaborStem(layers[0], pool_size)


STEMS: dict[str, Callable[..., Stem]] = {"conv": _conv, "gabor": _gabor}
