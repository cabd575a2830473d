"""The baseline that does not adapt."""

from typing import Any, Self

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Int

from adrnn_jax.cells.base import Cell
from adrnn_jax.halting.rules.base import Features, HaltingRule, Scalar, Scores


class FixedSteps(HaltingRule):
    """Halt after `steps` steps."""

    def __init__(self, cell: Cell, steps: int) -> None:
        self.cell, self.steps = cell, steps

    @classmethod
    def from_config(cls, cell: Cell, halting: Any, rngs: nnx.Rngs) -> Self:
        return cls(cell, halting["steps"])

    def initial_memory(self, h0: Features) -> Int[Array, " batch"]:
        return jnp.zeros(h0.shape[0], int)

    def score(self, before: Features, after: Features, memory: Array) -> tuple[Scores, Array]:
        return (memory + 1 >= self.steps).astype(float), memory + 1

    def supervised_loss(self, *_: Any) -> Scalar:
        return jnp.zeros(())
