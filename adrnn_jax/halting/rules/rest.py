"""Halting once the cell has come to rest, which learns nothing and does not wear out."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Int

from adrnn_jax.base.keys import Count, NonNegative
from adrnn_jax.cells.base import Cell
from adrnn_jax.halting.head import Pool, pool_max
from adrnn_jax.halting.rules.base import Features, HaltingRule, Scalar, Scores
from adrnn_jax.halting.tiles import Pooling


class Rest(HaltingRule):
    """Halt when no value of the output has moved by more than `tolerance` for `patience` steps.

    It takes the largest change, since a mean thins out as the input grows. Unlike scores that add
    up, it waits for as long as anything moves. It suits a `Rounded` cell that was trained under
    `resting` or `settling`. Rest is no proof: a cell can come to rest on a wrong answer.

    Args:
        cell: any `Cell`.
        tolerance: the largest change that counts as none.
        patience: the number of consecutive steps without a change. More than 1 leaves time for a
            change in the part of the state that is not output.
    """

    mix = False
    key_prefix = "rest_"

    def __init__(self, cell: Cell, tolerance: NonNegative = 0.03, patience: Count = 2) -> None:
        self.cell, self.tolerance, self.patience = cell, tolerance, patience

    def initial_memory(self, h0: Features) -> Int[Array, " batch"]:
        return jnp.zeros(h0.shape[0], jnp.int32)

    def score(
        self, before: Features, after: Features, memory: Array, mask: Pool
    ) -> tuple[Scores, Array]:
        return self._score(pool_max(abs(after - before), mask).max(-1), memory)

    def _score(self, change: Scores, memory: Array) -> tuple[Scores, Array]:
        still = jnp.where(change <= self.tolerance, memory + 1, 0)  # steps in a row
        return jnp.where(jnp.isnan(change), jnp.nan, still >= self.patience), still

    def pooling(self) -> Pooling:
        return Pooling(lambda output: output[..., :0], lambda _, *rest: self._score(*rest))

    def supervised_loss(self, *_: Any, **__: Any) -> Scalar:
        return jnp.zeros(())
