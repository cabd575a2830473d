"""A cell whose values turn on and stay on, so that it comes to rest and no signal fades."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool

from adrnn_jax.cells.base import sigmoid
from adrnn_jax.cells.sharpening import OPEN, Sharpening
from adrnn_jax.layers.conv import Conv, Maps, scaled_init
from adrnn_jax.layers.neighbourhoods import GRID, Outline
from adrnn_jax.layers.stencils import Offsets, largest, ring, sums

EDGE = 3.0  # the flag of a position at the edge, which is rare and must weigh as much as a symbol


class LatchCell(Sharpening):
    """Each value is turned on by its own source, or by a neighbour's through a gate, and stays on.

        source, gate = σ(MLP(h0, the edge, H, H at the neighbours))
        H' = S(max(H, source ∨ gate ⊙ C)),    a ∨ b = a + b − ab,    S(x) = 3x² − 2x³

    S draws each value to 0 or to 1, so one that has passed a half never falls again. For half of
    the channels, C is the largest H of the position and its neighbours, so that a value spreads.
    For the others C is H or, in a directional cell, that of one neighbour, so that signals keep
    their direction and can cross.

    >>> cell, h0 = LatchCell(3, 8, rngs=nnx.Rngs(0)), jnp.ones((2, 5, 7, 3))
    >>> cell(cell.initial_state(h0), cell.drive(h0)).shape
    (2, 5, 7, 8)

    Args:
        in_features: the number of channels of the input.
        features: the number of channels of the state. The MLP has three times as many.
        directional: whether the MLP tells the directions apart. If not, it sees only their
            maximum and their sum, and the cell is equivariant to rotations and reflections.
        diagonals: whether the MLP also sees the diagonal neighbours, and all neighbours' inputs.
        forgets: whether the maximum with H is left out, so that a value can turn off again.
        outline: of the neighbourhood, if that is a volume.
        rngs: the random streams for the initial weights.
    """

    def __init__(
        self,
        in_features: int,
        features: int,
        *,
        directional: bool = False,
        diagonals: bool = False,
        forgets: bool = False,
        outline: Outline = GRID,
        rngs: nnx.Rngs,
    ) -> None:
        self.features, self.directional, self.diagonals = features, directional, diagonals
        self.forgets, self.axes, hidden = forgets, outline.directions // 2, 3 * features
        inputs = in_features * len(self._groups(diagonals * 2))
        self.entry = Conv(inputs, hidden, kernel_init=scaled_init(1.5), rngs=rngs)
        edges, views = len(self._groups(1)) - 1, len(self._groups(1 + diagonals)) + 1
        self.edge = Conv(edges, hidden, use_bias=False, kernel_init=scaled_init(0.5), rngs=rngs)
        self.lateral = Conv(views * features, hidden, use_bias=False, rngs=rngs)
        self.gate = Conv(hidden, features, kernel_init=scaled_init(0.3), rngs=rngs)
        self.source = Conv(hidden, features, kernel_init=scaled_init(0.3), rngs=rngs)

    @property
    def radius(self) -> int | None:
        return 1 if self.axes == 2 else None

    @property
    def stencil(self) -> Offsets:
        return sum(self._groups(1 + self.diagonals), ())

    def _groups(self, moves: int) -> tuple[Offsets, ...]:
        """The offsets of up to so many moves, with those that the cell cannot tell apart as one."""
        rings = tuple(ring(self.axes, i) for i in range(moves + 1))
        return tuple((x,) for x in sum(rings, ())) if self.directional else rings

    def _views(self, x: Maps, moves: int) -> Maps:
        groups = self._groups(moves)
        scales = np.repeat([len(group) ** -0.5 for group in groups], x.shape[-1])
        return sums(x, groups) * jnp.asarray(scales, x.dtype)

    def begin_masked(
        self, h0: Maps, mask: Bool[Array, "batch *positions"], *_: Any
    ) -> tuple[Maps, Maps]:
        """The edge is where the padding begins."""
        groups = self._groups(1)[1:]
        at_edge = sums(mask[..., None].astype(h0.dtype), groups) < np.array(list(map(len, groups)))
        drive = self.entry(self._views(h0, self.diagonals * 2))
        return drive + self.edge(EDGE * at_edge.astype(h0.dtype)), self.initial_state(h0)

    def drive(self, h0: Maps) -> Maps:
        return self.begin_masked(h0, jnp.ones_like(h0[..., 0], bool))[0]

    def _carried(self, state: Maps, most: Maps, views: Maps) -> Maps:
        channel, directions = np.arange(self.features), 2 * self.axes
        spreads = channel < self.features // 2
        carried = jnp.where(spreads, jnp.maximum(state, most), state)
        if not self.directional:
            return carried
        # A product picks each channel's neighbour, since the gradient of a slice is slow on a CPU.
        follows = np.zeros((views.shape[-1], self.features), views.dtype)
        follows[(1 + channel % directions) * self.features + channel, channel] = 1
        return jnp.where(spreads, carried, jnp.matmul(views, follows, precision="highest"))

    def __call__(self, state: Maps, drive: Maps) -> Maps:
        most, views = largest(state, ring(self.axes, 1)), self._views(state, 1 + self.diagonals)
        hidden = nnx.relu(drive + self.lateral(jnp.concatenate([views, most], -1)))
        hidden = hidden.reshape(1, 1, -1, hidden.shape[-1])  # or XLA:CPU leaves each tanh scalar
        source = sigmoid(2 * self.source(hidden) - OPEN).reshape(state.shape)
        gate = sigmoid(2 * self.gate(hidden) + OPEN).reshape(state.shape)
        passed = gate * self._carried(state, most, views)
        x = source + passed - source * passed
        return self._sharpened(x if self.forgets else jnp.maximum(state, x))
