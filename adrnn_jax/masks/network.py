"""A network whose cell has a position for each block of pixels, and which answers every pixel."""

from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Float

from adrnn_jax.halting.step import Mask
from adrnn_jax.layers.conv import Conv, Maps
from adrnn_jax.supervised.curriculum import Batch
from adrnn_jax.supervised.examples import UNGRADED
from adrnn_jax.supervised.heads import PositionHead
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.stems import Stem, brightness, space_to_depth
from adrnn_jax.training.objective import Grade

CONTRAST = 4.0  # it gives most pictures a deviation near 1


class CentredStem(Stem):
    def values(self, x: ArrayLike) -> Maps:
        return CONTRAST * (brightness(x) - 0.5)


class BlockHead(PositionHead):
    """Each position gives the logits of all the pixels in its block (Shi et al., 2016)."""

    def __init__(
        self, in_features: int, weights: tuple[float, ...], block: int, rngs: nnx.Rngs
    ) -> None:
        """`weights` has each class's weight in the loss."""
        self.classes, self.weights, self.block = len(weights), weights, block
        self.conv = Conv(in_features, block**2 * self.classes, rngs=rngs)

    def _by_block(self, x: Maps) -> Float[Array, "batch rows columns pixels classes"]:
        return self.conv(x.astype(jnp.float32)).reshape(*x.shape[:3], self.block**2, self.classes)

    def __call__(self, x: Maps, mask: Mask | None = None) -> Maps:
        (batch, rows, columns, _), block = x.shape, self.block
        logits = self._by_block(x).reshape(batch, rows, columns, block, block, self.classes)
        return logits.swapaxes(2, 3).reshape(batch, rows * block, columns * block, self.classes)

    def at_logits(self, values: Array) -> Array:
        return values.repeat(self.block, 1).repeat(self.block, 2)

    def grade(self, output: Maps, batch: Batch, by_position: bool) -> Grade:
        logits, y = self._by_block(output), space_to_depth(batch["y"][..., None], self.block)
        errors = (y != UNGRADED) * jnp.float32(self.weights)[y] * self.errors(logits, y)
        axes = (3,) if by_position else (1, 2, 3)
        right = ((self.labels(logits) == y) | (y == UNGRADED)).all(axes)
        return Grade(errors.mean(axes), right, right)


class Segmenter(Network):
    def __call__(self, x: Any, **options: Any) -> Any:
        """The result is cut to the picture, whose sides need not be whole blocks."""
        rows, columns = map(jnp.arange, x.shape[1:3])

        def cut(result: Any, axis: int) -> Any:
            maps = {k: x for k, x in result._asdict().items() if k != "state" and x.ndim > axis}
            return result._replace(
                **{k: x.take(rows, axis).take(columns, axis + 1) for k, x in maps.items()}
            )

        result = super().__call__(x, **options)
        return (cut(result[0], 1), cut(result[1], 2)) if options.get("record") else cut(result, 1)
