"""A cell that passes values between neighbours by a maximum, as Bellman-Ford relaxes an edge."""

import functools
from typing import Self

import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import ArrayLike

from adrnn_jax.cells.base import Cell, sigmoid
from adrnn_jax.layers.conv import Conv, Maps, neighbours, scaled_init

OPEN = 3.0  # a logit: at first the gates pass most of a value on, and the sources give little


class RelaxationCell(Cell):
    """Each value, from 0 to 1, is its own source or what its gate lets through, whichever is more.

        source, gate = σ(MLP(h0, H, H at the four neighbours))
        H' = S(max(source, gate ⊙ C)),    S(x) = 3x² − 2x³

    For half of the channels, C is the largest H of the position and its neighbours, so that a value
    spreads. For the others C is H, so that a value is kept. A maximum neither adds up nor averages,
    and S draws each value to 0 or to 1, so a wave does not fade, however far it goes.

    >>> cell, h0 = RelaxationCell(3, 8, rngs=nnx.Rngs(0)), jnp.ones((2, 5, 7, 3))
    >>> cell(cell.initial_state(h0), cell.drive(h0)).shape
    (2, 5, 7, 8)

    Args:
        in_features: the number of channels of the input.
        features: the number of channels of the state. The MLP has three times as many.
        directional: whether the MLP tells the four neighbours apart. If not, it sees only their
            maximum and their sum, and the cell is equivariant to rotations and reflections.
        rngs: the random streams for the initial weights.
    """

    sharpness: ArrayLike = 1.0  # the share of S that is applied

    def __init__(
        self, in_features: int, features: int, *, directional: bool = False, rngs: nnx.Rngs
    ) -> None:
        self.features, self.directional = features, directional
        hidden, views = 3 * features, 6 if directional else 3
        self.entry = Conv(in_features, hidden, kernel_init=scaled_init(1.5), rngs=rngs)
        self.lateral = Conv(views * features, hidden, use_bias=False, rngs=rngs)
        self.exit = Conv(hidden, 2 * features, kernel_init=scaled_init(0.3), rngs=rngs)

    @property
    def radius(self) -> int:
        return 1

    def softened(self, share: ArrayLike) -> Self:
        soft = nnx.clone(self)
        soft.sharpness = nnx.data(share)
        return soft

    def drive(self, h0: Maps) -> Maps:
        return self.entry(h0)

    def __call__(self, state: Maps, drive: Maps) -> Maps:
        around = neighbours(state)
        largest = functools.reduce(jnp.maximum, around)
        views = around if self.directional else [functools.reduce(jnp.add, around) / 2]
        hidden = nnx.relu(drive + self.lateral(jnp.concatenate([state, largest, *views], -1)))
        gate, source = jnp.split(2 * self.exit(hidden), 2, -1)
        spreads = jnp.arange(self.features) < self.features // 2
        carried = jnp.where(spreads, jnp.maximum(state, largest), state)
        new = jnp.maximum(sigmoid(source - OPEN), sigmoid(gate + OPEN) * carried)
        # S is flat at both ends, so the gradient passes it by.
        return new + lax.stop_gradient(self.sharpness * new * (1 - new) * (2 * new - 1))
