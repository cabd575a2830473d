"""A convolutional cell for rows."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from adrnn_jax.base.keys import Count
from adrnn_jax.cells.base import Cell, sigmoid

Rows = Float[Array, "batch length _features"]


class GatedConvCell(Cell):
    """A gated update on a row: Z, C = W_2 ReLU(W X + W_1 * H); H' = H + σ(Z) (tanh(C) − H).

    Args:
        in_features: the number of channels of the input.
        features: the number of channels of the state.
        kernel_size: the length of the kernel W_1. It must be odd.
        rngs: the random streams for the initial weights.
    """

    def __init__(
        self, in_features: int, features: int, kernel_size: Count = 3, *, rngs: nnx.Rngs
    ) -> None:
        if kernel_size % 2 == 0:
            raise ValueError(f"a kernel size must be odd and positive, not {kernel_size}")
        self.features, self.kernel_size = features, kernel_size
        self.input = nnx.Linear(in_features, 2 * features, rngs=rngs)
        self.lateral = nnx.Linear(kernel_size * features, 2 * features, use_bias=False, rngs=rngs)
        self.update = nnx.Linear(2 * features, 2 * features, rngs=rngs)

    def drive(self, h0: Rows) -> Rows:
        return self.input(h0)

    def __call__(self, state: Rows, drive: Rows) -> Rows:
        # As a product, since a convolution's gradient is slow inside a loop on a CPU.
        padded = jnp.pad(state, [(0, 0), (self.kernel_size // 2,) * 2, (0, 0)])
        around = [padded[:, i : i + state.shape[1]] for i in range(self.kernel_size)]
        hidden = nnx.relu(drive + self.lateral(jnp.concatenate(around, -1)))
        gate, candidate = jnp.split(self.update(hidden), 2, -1)
        return state + sigmoid(gate) * (jnp.tanh(candidate) - state)
