"""The paper's "stable halting", which learns nothing."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from adrnn_jax.base.keys import NonNegative
from adrnn_jax.cells.base import Cell
from adrnn_jax.halting.head import Pool
from adrnn_jax.halting.layout import Segments
from adrnn_jax.halting.rules.base import Features, HaltingRule, Scalar, Scores
from adrnn_jax.halting.sharding import where
from adrnn_jax.halting.step import at_least_float32


class Stability(HaltingRule):
    """Halt when a step's mean absolute change is at most `ratio` of the first step's.

    It has no weights. Its `loss` is the error at that step, plus a constant.

    Args:
        cell: any `Cell`.
        ratio: the share of the first step's change at which it halts. The paper's is a tenth.
        per_position: whether each token, pixel or node halts by itself.
    """

    def __init__(self, cell: Cell, ratio: NonNegative = 0.1, *, per_position: bool = False) -> None:
        self.cell, self.ratio, self.per_position = cell, ratio, per_position

    def initial_memory(self, h0: Features) -> Float[Array, " batch"]:
        return jnp.full(h0.shape[0], -1, at_least_float32(h0))

    def score(
        self, before: Features, after: Features, memory: Array, mask: Pool
    ) -> tuple[Scores, Array]:
        change = abs(after - before)
        if isinstance(mask, Segments):
            change = mask.sum(change.astype(memory.dtype))
        elif mask is not None:
            change *= mask[..., None]
        change = change.mean(range(1, change.ndim), dtype=memory.dtype)
        first = where(memory < 0, change, memory)
        # Unlike a comparison, a step function passes a NaN on, which stops the example.
        return jnp.heaviside(self.ratio * first - change, 1.0), first

    def supervised_loss(self, *_: Any, **__: Any) -> Scalar:
        return jnp.zeros(())
