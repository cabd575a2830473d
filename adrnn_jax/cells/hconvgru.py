"""hConvGRU (Linsley et al., 2018): a stage of inhibition, then a stage of excitation.

G1 = σ(N(U1 * H))    C1 = N(W_I * (G1 ⊙ H))    Z  = ReLU(X − ReLU(C1 (αH + μ)))
G2 = σ(N(U2 * Z))    C2 = N(W_E * Z)           H' = (1 − G2) H + G2 ReLU(κZ + γC2 + ωZC2)
"""

from typing import Annotated

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from adrnn_jax.base.keys import Count
from adrnn_jax.cells.base import Cell, refuse_padding, sigmoid
from adrnn_jax.layers.conv import Conv, Maps, convolve
from adrnn_jax.layers.norm import axes_of, normalise

ACTIVATIONS = {"relu": nnx.relu, "softplus": nnx.softplus}

Clock = Float[Array, " batch"]  # steps taken; a float, so that the whole state has a tangent


class StepNorm(nnx.Module):
    """A norm with its own scale and shift for each step. The last serves all later steps."""

    def __init__(self, features: int, over: str, steps: int, bias: Array | float = 0.0) -> None:
        self.axes = axes_of(over)
        self.scale = nnx.Param(jnp.full((steps, features), 0.1, jnp.float32))
        self.bias = nnx.Param(jnp.full((steps, features), bias, jnp.float32))

    def __call__(self, x: Maps, clock: Clock) -> Maps:
        row = jnp.minimum(clock.astype(int), len(self.scale) - 1)[:, None, None]
        return normalise(x, self.axes, 1e-3, self.scale[row], self.bias[row])


def _symmetric_gradient(kernel: Array) -> Array:
    """The same kernel, whose gradient from channel i to j equals that from j to i."""
    symmetric = (kernel + kernel.swapaxes(2, 3)) / 2
    return lax.stop_gradient(kernel - symmetric) + symmetric


class HConvGRUCell(Cell):
    """The hConvGRU cell. Its state is (H, the steps taken).

    Args:
        in_features: the number of channels of the input.
        features: the number of channels of the state.
        kernel_size: the side of the kernels W_I and W_E. It must be odd.
        norm: what each norm is taken over: "pixel", "channel" or "image", as for `LocRNNCell`.
        norm_steps: the number of steps that have their own norms. Later steps reuse the last.
        activation: "relu" or "softplus". Linsley et al. (2020) use "softplus", with `norm_steps`
            of 1.
        rngs: the random streams for the initial weights.
    """

    tied_layers = (
        *("feedforward", "gain", "mix", "inhibition", "excitation"),
        *("gain_bias", "mix_bias", "norms", "weights"),
    )
    begin_masked = refuse_padding

    def __init__(
        self,
        in_features: int,
        features: int,
        kernel_size: Count = 5,
        *,
        norm: str = "pixel",
        norm_steps: Count = 12,
        activation: Annotated[str, ACTIVATIONS] = "relu",
        rngs: nnx.Rngs,
    ) -> None:
        if activation not in ACTIVATIONS or norm_steps < 1:
            raise ValueError(
                f"activation is one of {', '.join(ACTIVATIONS)}; norm_steps is at least 1"
            )

        def conv(size: int) -> Conv:
            init = nnx.initializers.orthogonal()
            return Conv(features, features, size, use_bias=False, kernel_init=init, rngs=rngs)

        self.features, self.activation = features, activation
        self.feedforward = Conv(in_features, features, rngs=rngs)  # brings X to the cell's width
        self.gain, self.mix = conv(1), conv(1)  # U1, U2
        self.inhibition, self.excitation = conv(kernel_size), conv(kernel_size)  # W_I, W_E
        bias = jax.random.uniform(rngs.params(), (features,), minval=1, maxval=7)
        self.gain_bias, self.mix_bias = nnx.Param(bias), nnx.Param(-bias)
        self.norms = nnx.List([StepNorm(features, norm, norm_steps) for _ in range(4)])
        starts = jnp.array([0.1, 1, 1, 0.5, 0.5])
        self.weights = nnx.Param(jnp.outer(starts, jnp.ones(features)))  # α, μ, γ, κ, ω

    def drive(self, h0: Maps) -> Maps:
        return self.feedforward(h0)

    def initial_state(self, h0: Maps) -> tuple[Maps, Clock]:
        return super().initial_state(h0), jnp.zeros(h0.shape[0])

    def __call__(self, state: tuple[Maps, Clock], drive: Maps) -> tuple[Maps, Clock]:
        hidden, clock = state
        rectify = ACTIVATIONS[self.activation]
        alpha, mu, gamma, kappa, omega = self.weights[...].astype(hidden.dtype)

        def gate(norm: StepNorm, conv: Conv, bias: nnx.Param, x: Maps) -> Maps:
            return sigmoid(norm(conv(x) + bias[...].astype(x.dtype), clock))

        def spread(norm: StepNorm, conv: Conv, x: Maps) -> Maps:
            return norm(convolve(x, _symmetric_gradient(conv.kernel[...])), clock)

        gain = gate(self.norms[0], self.gain, self.gain_bias, hidden)
        inhibition = spread(self.norms[1], self.inhibition, gain * hidden)
        z = rectify(drive - rectify(inhibition * (alpha * hidden + mu)))
        mix = gate(self.norms[2], self.mix, self.mix_bias, z)
        excitation = spread(self.norms[3], self.excitation, z)
        candidate = rectify(kappa * z + gamma * excitation + omega * z * excitation)
        return (1 - mix) * hidden + mix * candidate, lax.stop_gradient(clock) + 1

    def output(self, state: tuple[Maps, Clock]) -> Maps:
        return state[0]
