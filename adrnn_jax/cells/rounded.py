"""A cell whose state takes few values, so that errors cannot creep and it can come to rest."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, ArrayLike, PyTree

from adrnn_jax.cells.base import Cell, declared


class Rounded(Cell):
    """Any cell, with its state rounded after every step. Gradients pass straight through.

    Args:
        cell: the cell to run.
        spacing: each value is rounded to a multiple of this.
        tolerance: a value that would move by no more than this stays as it was. Rounding alone
            can leave a value swinging between two levels for ever.
    """

    strength: ArrayLike | None = None  # in early training, the share of the rounding that applies

    def __init__(self, cell: Cell, spacing: float, tolerance: float = 0.0) -> None:
        self.cell, self.features = cell, cell.features
        self.spacing, self.tolerance = spacing, tolerance
        self.tied_layers = tuple(f"cell.{name}" for name in cell.tied_layers)
        self.state_per = cell.state_per

    @property
    def radius(self) -> int | None:
        return declared(self.cell, "radius")

    @property
    def pointwise_drive(self) -> bool:
        return bool(declared(self.cell, "pointwise_drive"))

    @property
    def stencil(self) -> tuple[tuple[int, ...], ...] | None:
        return declared(self.cell, "stencil")

    def softened(self, share: ArrayLike) -> Self:
        soft = nnx.clone(self)
        soft.cell, soft.strength = self.cell.softened(share), nnx.data(share)
        return soft

    def drive(self, *inputs: Any) -> PyTree:
        return self.cell.drive(*inputs)

    def initial_state(self, h0: Array) -> PyTree:
        return self.cell.initial_state(h0)

    def begin_masked(self, *inputs: Any) -> tuple[PyTree, PyTree]:
        return self.cell.begin_masked(*inputs)

    def __call__(self, state: Any, drive: Any) -> PyTree:
        def rounded(new: Array, old: Array) -> Array:
            if not jnp.issubdtype(new.dtype, jnp.floating):
                return new
            level = jnp.round(new / self.spacing) * self.spacing
            value = jnp.where(abs(new - old) <= self.tolerance, old, level)
            if self.strength is not None:
                value += (1 - self.strength) * (new - value)
            return lax.stop_gradient(value).astype(new.dtype) + (new - lax.stop_gradient(new))

        return jax.tree.map(rounded, self.cell(state, drive), state)

    def output(self, state: Any) -> Array:
        return self.cell.output(state)
