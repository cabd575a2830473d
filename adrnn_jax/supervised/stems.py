"""What comes before the cell (Equation 1): from an input to features at the cell's positions."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, ArrayLike

from adrnn_jax.halting.step import Mask
from adrnn_jax.layers.conv import Conv, Maps, scaled_init
from adrnn_jax.training.symmetry import Tie
from adrnn_jax.vision.pictures import FAINTEST


def space_to_depth(x: Maps, block: int) -> Maps:
    """Fold each block × block square into channels, padding the far edges with zeros."""
    batch, height, width, channels = x.shape
    rows, columns = (height + block - 1) // block, (width + block - 1) // block
    spare = [0, rows * block - height, columns * block - width, 0]
    x = jax.lax.pad(x, jnp.zeros((), x.dtype), [(0, after, 0) for after in spare])
    x = x.reshape(batch, rows, block, columns, block, channels)
    return x.swapaxes(2, 3).reshape(batch, rows, columns, block * block * channels)


def brightness(images: ArrayLike, pure: bool = False) -> Maps:
    """From 0 to 1. Bytes run to 255, and a picture of another type to 255 or to 1.

    A picture of `pure` colours, such as a maze, cannot be nearly black, so its bytes may run to 1.
    """
    if not isinstance(images, jax.core.Tracer) and np.min(np.asarray(images), initial=0) < -0.5:
        raise ValueError("pictures must run from 0 to 1 or from 0 to 255, and not be centred")
    x = jnp.asarray(images, jnp.float32)
    if getattr(images, "dtype", None) == np.uint8 and not pure:
        return x / 255
    return jnp.where(x.max(tuple(range(1, x.ndim)), keepdims=True) >= FAINTEST, x / 255, x)


class Stem(nnx.Module):
    """Layers of (stride, kernel size, features): space-to-depth, convolution, ReLU.

    It reads pictures. A subclass reads anything else by overriding `values`.
    """

    def __init__(self, channels: int, layers: Sequence[Sequence[int]], rngs: nnx.Rngs) -> None:
        self.strides = tuple(stride for stride, _, _ in layers)
        self.features = channels
        convs, init = [], scaled_init(2**0.5)  # He's
        for stride, size, features in layers:
            convs.append(
                Conv(self.features * stride**2, features, size, kernel_init=init, rngs=rngs)
            )
            self.features = features
        self.convs = nnx.List(convs) if convs else ()

    @property
    def by_colour(self) -> bool:
        """Whether a position's features follow from its own pixel, which is one of few colours."""
        return False

    def values(self, x: ArrayLike) -> Array:
        """The input as floats, with channels last."""
        return brightness(x)

    def __call__(self, x: ArrayLike, mask: Mask | None = None) -> Array:
        x = self.values(x)
        for stride, conv in zip(self.strides, self.convs, strict=True):
            if mask is not None:  # so that padding is as the edge of the picture
                x = jnp.where(mask.reshape(*x.shape[:-1], 1), x, 0)
            x = nnx.relu(conv(space_to_depth(x, stride) if stride > 1 else x))
        return x

    def tied_layers(self) -> dict[str, Tie]:
        """An input's channels are the same at any turn, however many there are."""
        return {f"convs.{i}": Tie(stride, inputs=i > 0) for i, stride in enumerate(self.strides)}
