"""The paper's "stable halting", which learns nothing."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from adrnn_jax.cells.base import Cell
from adrnn_jax.halting.rules.base import Features, HaltingRule, Scalar, Scores


class Stability(HaltingRule):
    """Halt when a step's mean absolute change is at most `ratio` of the first step's."""

    def __init__(self, cell: Cell, ratio: float = 0.1) -> None:
        self.cell, self.ratio = cell, ratio

    def initial_memory(self, h0: Features) -> Float[Array, " batch"]:
        return jnp.full(h0.shape[0], -1, jnp.float32)

    def score(self, before: Features, after: Features, memory: Array) -> tuple[Scores, Array]:
        change = abs(after - before).reshape(after.shape[0], -1).mean(1, dtype=jnp.float32)
        first = jnp.where(memory < 0, change, memory)
        # Unlike a comparison, a step function passes a NaN on, which stops the example.
        return jnp.heaviside(self.ratio * first - change, 1.0), first

    def supervised_loss(self, *_: Any) -> Scalar:
        return jnp.zeros(())
