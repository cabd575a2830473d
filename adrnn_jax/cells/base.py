"""What a halting rule needs from a recurrent cell."""

import abc
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PyTree


def sigmoid(x: Array) -> Array:
    """For gates. On a CPU it takes a third of the time of `jax.nn.sigmoid`."""
    return (jnp.tanh(x / 2) + 1) / 2


class Cell(nnx.Module, abc.ABC):
    """One step of a recurrence over a constant input: h_t = r(h_{t-1}, h0) (Equation 2).

    A subclass sets `features` and defines `__call__`. The other methods suit a cell whose state is
    a single array that starts at zero. Every array has the batch first and the features last.
    """

    features: int

    def drive(self, h0: Float[Array, "batch *space inputs"]) -> PyTree:
        """The terms that depend on the input alone, computed once, outside the loop."""
        return h0

    def initial_state(self, h0: Float[Array, "batch *space inputs"]) -> PyTree:
        return jnp.zeros((*h0.shape[:-1], self.features), h0.dtype)

    @abc.abstractmethod
    def __call__(self, state: Any, drive: Any) -> PyTree:
        """The next state."""

    def output(self, state: Any) -> Float[Array, "batch *space features"]:
        """The part of the state that the readout and the halting head see."""
        return state
