"""LocRNN, the cell of Veerabadran et al. (2023)."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from flax import nnx

from adrnn_jax.base.keys import Count, Natural
from adrnn_jax.cells.base import Cell, refuse_padding, sigmoid
from adrnn_jax.layers.conv import Conv, Maps
from adrnn_jax.layers.lateral import Lateral
from adrnn_jax.layers.norm import Norm

Drive = tuple[Maps, Maps]


class Population(nnx.Module):
    """The 1×1 weights and the norms of one population, named here for L."""

    def __init__(self, inputs: int, features: int, norm: str, rngs: nnx.Rngs) -> None:
        self.input_gate = Conv(inputs, features, rngs=rngs)  # U_L
        self.state_gate = Conv(features, features, rngs=rngs)  # U_LL
        self.feedforward = Conv(inputs, features, rngs=rngs)  # W_L
        self.input_gate_norm = Norm(features, norm)
        self.state_gate_norm = Norm(features, norm)
        self.norm = Norm(features, norm)

    def drive(self, h0: Maps) -> Drive:
        return self.input_gate_norm(self.input_gate(h0)), self.feedforward(h0)

    def __call__(self, state: Maps, drive: Drive, lateral: Maps) -> Maps:
        input_gate, feedforward = drive
        gate = sigmoid(input_gate + self.state_gate_norm(self.state_gate(state)))
        candidate = nnx.relu(feedforward + lateral)
        return nnx.relu(self.norm(gate * candidate + (1 - gate) * state))


class LocRNNCell(Cell):
    """The LocRNN cell. Its state is (L, S), and only L is read out.

    Two populations, long-range neurons L and short-range interneurons S, follow one rule. For L:

        G  = σ(LN(U_L * h0) + LN(U_LL * L))          gate        (10, 11)
        L~ = ReLU(W_L * h0 + W_LL * L + W_SL * S)    candidate   (12, 13)
        L' = ReLU(LN(G ⊙ L~ + (1 − G) ⊙ L))          update      (14, 15)

    >>> cell, h0 = LocRNNCell(3, 8, rngs=nnx.Rngs(0)), jnp.ones((2, 5, 7, 3))
    >>> cell.output(cell(cell.initial_state(h0), cell.drive(h0))).shape
    (2, 5, 7, 8)

    Args:
        in_features: the number of channels of the input.
        features: the number of channels of each population.
        kernel_size: the side of the lateral kernel into L. It must be odd.
        interneuron_kernel_size: the side of the lateral kernel into S. None or 0 means
            `kernel_size`.
        interneurons: whether the cell has the population S.
        norm: "pixel" normalises each position over its channels, so that the cell behaves the same
            at any picture size. "channel" normalises each channel over the picture, and "image",
            which the authors use, all of them together.
        rngs: the random streams for the initial weights.

    References:
        Veerabadran et al., Adaptive recurrent vision performs zero-shot computation scaling to
        unseen difficulty levels, 2023, Equations 10 to 15.
    """

    tied_layers = ("populations", "lateral")

    def __init__(
        self,
        in_features: int,
        features: int,
        kernel_size: Count = 5,
        *,
        interneuron_kernel_size: Natural | None = None,
        interneurons: bool = True,
        norm: str = "pixel",
        rngs: nnx.Rngs,
    ) -> None:
        sizes = [kernel_size]
        if interneurons:
            sizes.append(interneuron_kernel_size or kernel_size)
        self.features, self.local = features, norm == "pixel"
        self.populations = nnx.List([Population(in_features, features, norm, rngs) for _ in sizes])
        # From [L, S]: W_LL and W_SL into L, then W_LS and W_SS into S.
        self.lateral = Lateral(len(sizes) * features, features, sizes, rngs=rngs)

    @property
    def radius(self) -> int | None:
        return max(len(conv.kernel) for conv in self.lateral.convs) // 2 if self.local else None

    @property
    def pointwise_drive(self) -> bool:
        return self.local

    def drive(self, h0: Maps) -> tuple[Drive, ...]:
        return tuple(population.drive(h0) for population in self.populations)

    def begin_masked(self, *arguments: Any) -> tuple[Any, Any]:
        return super().begin_masked(*arguments) if self.local else refuse_padding(self)

    def initial_state(self, h0: Maps) -> tuple[Maps, ...]:
        return (super().initial_state(h0),) * len(self.populations)

    def __call__(self, state: tuple[Maps, ...], drive: tuple[Drive, ...]) -> tuple[Maps, ...]:
        return self._updated(state, drive, self.lateral(jnp.concatenate(state, axis=-1)))

    def step_centres(
        self, around: Callable[[int], tuple[Maps, ...]], drive: tuple[Drive, ...]
    ) -> tuple[Maps, ...]:
        """The next state at some positions, each of which is given as a map of one position.

        Args:
            around: maps a reach, up to `radius`, to the square patches of the state that reach so
                far from those positions. Each is folded into the channels of one position, row
                by row.
            drive: at those positions.
        """
        return self._updated(around(0), drive, self.lateral.at_centres(around))

    def _updated(
        self, state: tuple[Maps, ...], drive: tuple[Drive, ...], lateral: list[Maps]
    ) -> tuple[Maps, ...]:
        terms = zip(self.populations, state, drive, lateral, strict=True)
        return tuple(population(own, driven, spread) for population, own, driven, spread in terms)

    def output(self, state: tuple[Maps, ...]) -> Maps:
        return state[0]
