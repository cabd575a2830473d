"""Other halting rules. Each scores 1 at the step that it chooses and 0 before, so nothing mixes."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from adrnn_jax.cells.base import Cell
from adrnn_jax.halting.layers import Features, HaltingHead, Recurrence, Scores


class FixedSteps(Recurrence):
    """Halt after `steps` steps."""

    def __init__(self, cell: Cell, steps: int) -> None:
        self.cell, self.steps = cell, steps

    def initial_memory(self, h0: Features) -> Int[Array, " batch"]:
        return jnp.zeros(h0.shape[0], int)

    def score(self, before: Features, after: Features, memory: Array) -> tuple[Scores, Array]:
        return (memory + 1 >= self.steps).astype(float), memory + 1


class Stability(Recurrence):
    """Halt when a step's mean absolute change is under `ratio` of the first step's."""

    def __init__(self, cell: Cell, ratio: float = 0.1) -> None:
        self.cell, self.ratio = cell, ratio

    def initial_memory(self, h0: Features) -> Float[Array, " batch"]:
        return jnp.full(h0.shape[0], -1, jnp.float32)

    def score(self, before: Features, after: Features, memory: Array) -> tuple[Scores, Array]:
        change = abs(after - before).reshape(after.shape[0], -1).mean(1, dtype=jnp.float32)
        first = jnp.where(memory < 0, change, memory)
        return (change <= self.ratio * first).astype(float), first


class PonderNet(Recurrence):
    """PonderNet (Banino et al., 2021): a head gives each step's chance λ of being the last.

    The paper samples the step. This takes the median, so that an answer can be repeated.
    """

    def __init__(
        self, cell: Cell, *, head_features: int = 2, initial_bias: float = -2.0, rngs: nnx.Rngs
    ) -> None:
        self.cell = cell
        self.head = HaltingHead(cell.features, head_features, initial_bias, rngs)

    def initial_memory(self, h0: Features) -> Float[Array, " batch"]:
        return jnp.ones(h0.shape[0], jnp.float32)

    def score(self, before: Features, after: Features, memory: Array) -> tuple[Scores, Array]:
        survival = memory * nnx.sigmoid(-self.head(after))
        return (survival <= 0.5).astype(float), survival
