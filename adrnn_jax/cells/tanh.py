"""The plainest cell, in which no position reads another."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from adrnn_jax.cells.base import Cell

Features = Float[Array, "batch *space _features"]


class TanhCell(Cell):
    """The simple RNN of Graves (2016), H' = tanh(W X + U H).

    Args:
        in_features: the width of the input X.
        features: the width of the state H.
        rngs: the random streams for the initial weights.
    """

    def __init__(self, in_features: int, features: int, *, rngs: nnx.Rngs) -> None:
        self.features = features
        self.input = nnx.Linear(in_features, features, rngs=rngs)
        self.recurrent = nnx.Linear(features, features, use_bias=False, rngs=rngs)

    def drive(self, h0: Features) -> Features:
        return self.input(h0)

    def __call__(self, state: Features, drive: Features) -> Features:
        return jnp.tanh(drive + self.recurrent(state))
