"""A network on bits, and its two cells."""

from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Real

from adrnn_jax.cells.base import Cell, sigmoid
from adrnn_jax.halting.rules.base import Features, HaltingRule
from adrnn_jax.halting.step import Pondered

Bits = Real[ArrayLike, "batch bits"]  # ±1, or 0 for none


class TanhCell(Cell):
    """The simple RNN of Graves (2016), H' = tanh(W X + U H)."""

    def __init__(self, in_features: int, features: int, rngs: nnx.Rngs) -> None:
        self.features = features
        self.input = nnx.Linear(in_features, features, rngs=rngs)
        self.recurrent = nnx.Linear(features, features, use_bias=False, rngs=rngs)

    def drive(self, h0: Features) -> Features:
        return self.input(h0)

    def __call__(self, state: Features, drive: Features) -> Features:
        return jnp.tanh(drive + self.recurrent(state))


class GatedConvCell(Cell):
    """A gated update on a string: Z, C = W_2 ReLU(W X + W_1 * H); H' = H + σ(Z) (tanh(C) − H)."""

    def __init__(self, features: int, kernel_size: int, rngs: nnx.Rngs) -> None:
        if kernel_size % 2 == 0:
            raise ValueError(f"a kernel size must be odd and positive, not {kernel_size}")
        self.features, self.kernel_size = features, kernel_size
        self.input = nnx.Linear(1, 2 * features, rngs=rngs)
        self.lateral = nnx.Linear(kernel_size * features, 2 * features, use_bias=False, rngs=rngs)
        self.update = nnx.Linear(2 * features, 2 * features, rngs=rngs)

    def drive(self, h0: Features) -> Features:
        return self.input(h0)

    def __call__(self, state: Features, drive: Features) -> Features:
        # As a product, since a convolution's gradient is slow inside a loop on a CPU.
        padded = jnp.pad(state, [(0, 0), (self.kernel_size // 2,) * 2, (0, 0)])
        around = [padded[:, i : i + state.shape[1]] for i in range(self.kernel_size)]
        hidden = nnx.relu(drive + self.lateral(jnp.concatenate(around, -1)))
        gate, candidate = jnp.split(self.update(hidden), 2, -1)
        return state + sigmoid(gate) * (jnp.tanh(candidate) - state)


class BitNetwork(nnx.Module):
    """Bits in, logits out: one for the example, or with halting by position, one for each bit."""

    def __init__(self, layer: HaltingRule, rngs: nnx.Rngs) -> None:
        self.layer = layer
        self.readout = nnx.Linear(layer.cell.features, 1, rngs=rngs)

    def encode(self, bits: Bits) -> Features:
        bits = jnp.asarray(bits, jnp.float32)
        return bits[..., None] if self.layer.per_position else bits

    def decode(self, output: Features) -> Array:
        return self.readout(output)[..., 0]

    def __call__(self, bits: Bits, **options: Any) -> Pondered:
        out = self.layer(self.encode(bits), **options)
        return out._replace(output=self.decode(out.output))
