"""ConvGRU (Ballas et al., 2016), with the norms that it needs to converge.

z, r = σ(N(W * [X, H]))
C    = ReLU(N(W_x * X) + N(W_h * (r ⊙ H)))
H'   = (1 − z) ⊙ H + z ⊙ C
"""

from flax import nnx

from adrnn_jax.cells.base import Cell, sigmoid
from adrnn_jax.conv import Maps
from adrnn_jax.lateral import Lateral
from adrnn_jax.norm import Norm


class ConvGRUCell(Cell):
    """The ConvGRU cell. `norm` is as for `LocRNNCell`; the authors use "channel"."""

    def __init__(
        self,
        in_features: int,
        features: int,
        kernel_size: int = 5,
        *,
        norm: str = "pixel",
        rngs: nnx.Rngs,
    ) -> None:
        def bank(inputs: int, count: int, use_bias: bool = True) -> Lateral:
            init, sizes = nnx.initializers.orthogonal(), [kernel_size] * count
            return Lateral(inputs, features, sizes, use_bias=use_bias, kernel_init=init, rngs=rngs)

        self.features = features
        self.from_input = bank(in_features, 3)  # the X halves of W_z and W_r, and W_x
        self.gates = bank(features, 2, use_bias=False)  # their H halves
        self.candidate = bank(features, 1)  # W_h
        self.update_norm, self.reset_norm = Norm(features, norm), Norm(features, norm)
        self.input_norm, self.state_norm = Norm(features, norm), Norm(features, norm)

    def drive(self, h0: Maps) -> tuple[Maps, Maps, Maps]:
        to_update, to_reset, to_candidate = self.from_input(h0)
        return to_update, to_reset, self.input_norm(to_candidate)

    def __call__(self, state: Maps, drive: tuple[Maps, Maps, Maps]) -> Maps:
        to_update, to_reset = self.gates(state)
        update = sigmoid(self.update_norm(drive[0] + to_update))
        reset = sigmoid(self.reset_norm(drive[1] + to_reset))
        candidate = nnx.relu(drive[2] + self.state_norm(*self.candidate(reset * state)))
        return (1 - update) * state + update * candidate
