"""ConvGRU, with the norms that it needs to converge."""

from typing import Any

from flax import nnx

from adrnn_jax.base.keys import Count
from adrnn_jax.cells.base import Cell, refuse_padding, sigmoid
from adrnn_jax.layers.conv import Maps
from adrnn_jax.layers.lateral import Lateral
from adrnn_jax.layers.norm import Norm


class ConvGRUCell(Cell):
    """The ConvGRU cell: a GRU whose products are convolutions, each followed by a norm N.

        z, r = σ(N(W * [X, H]))
        C    = ReLU(N(W_x * X) + N(W_h * (r ⊙ H)))
        H'   = (1 − z) ⊙ H + z ⊙ C

    >>> import jax.numpy as jnp
    >>> cell, h0 = ConvGRUCell(3, 8, rngs=nnx.Rngs(0)), jnp.ones((2, 5, 7, 3))
    >>> cell(cell.initial_state(h0), cell.drive(h0)).shape
    (2, 5, 7, 8)

    Args:
        in_features: the number of channels of the input.
        features: the number of channels of the state.
        kernel_size: the side of every convolution's kernel. It must be odd.
        norm: what each norm is taken over: "pixel", "channel" or "image", as for `LocRNNCell`.
            The authors use "channel".
        rngs: the random streams for the initial weights.

    References:
        Ballas et al., Delving deeper into convolutional networks for learning video
        representations, 2016.
    """

    tied_layers = (
        *("from_input", "gates", "candidate"),
        *("update_norm", "reset_norm", "input_norm", "state_norm"),
    )

    def __init__(
        self,
        in_features: int,
        features: int,
        kernel_size: Count = 5,
        *,
        norm: str = "pixel",
        rngs: nnx.Rngs,
    ) -> None:
        def bank(inputs: int, count: int, use_bias: bool = True) -> Lateral:
            init, sizes = nnx.initializers.orthogonal(), [kernel_size] * count
            return Lateral(inputs, features, sizes, use_bias=use_bias, kernel_init=init, rngs=rngs)

        self.features, self.local = features, norm == "pixel"
        self.from_input = bank(in_features, 3)  # the X halves of W_z and W_r, and W_x
        self.gates = bank(features, 2, use_bias=False)  # their H halves
        self.candidate = bank(features, 1)  # W_h
        self.update_norm, self.reset_norm = Norm(features, norm), Norm(features, norm)
        self.input_norm, self.state_norm = Norm(features, norm), Norm(features, norm)

    @property
    def radius(self) -> int | None:
        return len(self.gates.convs[0].kernel) - 1 if self.local else None  # two convolutions

    def drive(self, h0: Maps) -> tuple[Maps, Maps, Maps]:
        to_update, to_reset, to_candidate = self.from_input(h0)
        return to_update, to_reset, self.input_norm(to_candidate)

    def begin_masked(self, *arguments: Any) -> tuple[Any, Any]:
        return super().begin_masked(*arguments) if self.local else refuse_padding(self)

    def __call__(self, state: Maps, drive: tuple[Maps, Maps, Maps]) -> Maps:
        to_update, to_reset = self.gates(state)
        update = sigmoid(self.update_norm(drive[0] + to_update))
        reset = sigmoid(self.reset_norm(drive[1] + to_reset))
        candidate = nnx.relu(drive[2] + self.state_norm(*self.candidate(reset * state)))
        return (1 - update) * state + update * candidate
