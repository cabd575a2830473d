"""What the cells share that begin training soft, and end it with values of 0 or 1."""

from typing import Self

from flax import nnx
from jax import lax
from jaxtyping import Array, ArrayLike

from adrnn_jax.cells.base import Cell

OPEN = 3.0  # a logit: at first the gates pass most of a value on, and the sources give little


class Sharpening(Cell):
    """Its `sharpness` grows from 0 to 1 in training, and is 1 otherwise."""

    sharpness: ArrayLike = 1.0

    def softened(self, share: ArrayLike) -> Self:
        soft = nnx.clone(self)
        soft.sharpness = nnx.data(share)
        return soft

    def _sharpened(self, x: Array) -> Array:
        """That share of S(x) = 3x² − 2x³. S is flat at both ends, so the gradient passes it by."""
        return x + lax.stop_gradient(self.sharpness * x * (1 - x) * (2 * x - 1))
