"""What a halting rule needs from a recurrent cell."""

import abc
import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, PyTree

from adrnn_jax.layers.conv import CONVOLVED

# On a CPU, the element-wise terms are quicker to compute again than to store and fetch.
_KEEP_CONVOLUTIONS = jax.checkpoint_policies.save_only_these_names(CONVOLVED)


def sigmoid(x: Array) -> Array:
    """For gates. On a CPU it takes a third of the time of `jax.nn.sigmoid`."""
    return (jnp.tanh(x / 2) + 1) / 2


class Cell(nnx.Module, abc.ABC):
    """One step of a recurrence over a constant input: h_t = r(h_{t-1}, h0) (Equation 2).

    A subclass sets `features` and defines `__call__`. The other methods suit a cell whose state is
    a single array that starts at zero. Every array has the batch first and the features last.

    Attributes:
        features: channels of the output.
        tied_layers: names of the attributes whose weights `train.tie_turns` may tie. Name a layer
            only if each `kernel` in it is (rows, columns, inputs, outputs) or (inputs, outputs),
            every other weight has channels last, and no channel has a meaning of its own.
    """

    features: int
    tied_layers: ClassVar[tuple[str, ...]] = ()

    def drive(self, h0: Float[Array, "batch *space inputs"]) -> PyTree:
        """The terms that depend on the input alone, computed once, outside the loop."""
        return h0

    def initial_state(self, h0: Float[Array, "batch *space inputs"]) -> PyTree:
        """The state before the first step."""
        return jnp.zeros((*h0.shape[:-1], self.features), h0.dtype)

    @abc.abstractmethod
    def __call__(self, state: Any, drive: Any) -> PyTree:
        """The next state."""

    def output(self, state: Any) -> Float[Array, "batch *space features"]:
        """The part of the state that the readout and the halting head see."""
        return state


def unroll(cell: Cell, state: Any, drive: Any, steps: int) -> Float[Array, "steps batch *rest"]:
    """The cell's output after each of so many steps, with no halting."""

    @functools.partial(jax.checkpoint, prevent_cse=False, policy=_KEEP_CONVOLUTIONS)
    def step(state: Any, _: None) -> tuple[Any, Array]:
        state = cell(state, drive)
        return state, cell.output(state)

    return lax.scan(step, state, length=steps)[1]
