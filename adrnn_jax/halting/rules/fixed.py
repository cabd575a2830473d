"""The baseline that does not adapt."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Int

from adrnn_jax.base.keys import Count
from adrnn_jax.cells.base import Cell
from adrnn_jax.halting.head import Pool
from adrnn_jax.halting.rules.base import Features, HaltingRule, Scalar, Scores


class FixedSteps(HaltingRule):
    """Halt after `steps` steps. Its `loss` is the error there, plus a constant.

    Args:
        cell: any `Cell`.
        steps: the number of steps that every example takes.
        per_position: whether the result counts steps for each position, and not each example.
    """

    skip_halted = False  # all halt together

    def __init__(self, cell: Cell, steps: Count = 12, *, per_position: bool = False) -> None:
        self.cell, self.steps, self.per_position = cell, steps, per_position

    def initial_memory(self, h0: Features) -> Int[Array, " batch"]:
        return jnp.zeros(h0.shape[0], jnp.int32)

    def score(
        self, before: Features, after: Features, memory: Array, mask: Pool
    ) -> tuple[Scores, Array]:
        return (memory + 1 >= self.steps).astype(jnp.float32), memory + 1

    def supervised_loss(self, *_: Any, **__: Any) -> Scalar:
        return jnp.zeros(())
