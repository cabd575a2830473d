"""A cell that passes values between neighbours by a maximum, as Bellman-Ford relaxes an edge."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx

from adrnn_jax.cells.base import sigmoid
from adrnn_jax.cells.sharpening import OPEN, Sharpening
from adrnn_jax.layers.conv import Conv, Maps, scaled_init
from adrnn_jax.layers.neighbourhoods import GRID, Edges, Lattice, Links, OnLinks, Outline


class Drive(NamedTuple):
    entry: Maps
    around: Lattice | Edges
    gates: OnLinks | None


class RelaxationCell(Sharpening):
    """Each value, from 0 to 1, is its own source or what its gate lets through, whichever is more.

        source, gate = σ(MLP(h0, H, H at the neighbours))
        H' = S(max(source, gate ⊙ C)),    S(x) = 3x² − 2x³

    For half of the channels, C is the largest H of the position and its neighbours, so that a value
    spreads. For the others C is H, so that a value is kept. A maximum neither adds up nor averages,
    and S draws each value to 0 or to 1, so a wave does not fade, however far it goes. On a graph,
    each link also has a gate for each channel, which is learned from the link's features.

    >>> cell, h0 = RelaxationCell(3, 8, rngs=nnx.Rngs(0)), jnp.ones((2, 5, 7, 3))
    >>> cell(cell.initial_state(h0), cell.drive(h0)).shape
    (2, 5, 7, 8)

    Args:
        in_features: the number of channels of the input.
        features: the number of channels of the state. The MLP has three times as many.
        directional: whether the MLP tells the directions apart. If not, it sees only their
            maximum and their sum, and the cell is equivariant to rotations and reflections.
        outline: of the neighbourhood, if that is a volume or a graph.
        rngs: the random streams for the initial weights.
    """

    def __init__(
        self,
        in_features: int,
        features: int,
        *,
        directional: bool = False,
        outline: Outline = GRID,
        rngs: nnx.Rngs,
    ) -> None:
        self.features, self.directional = features, directional
        self.on_a_grid = outline == GRID
        hidden, views = 3 * features, 2 + (outline.directions if directional else 1)
        self.entry = Conv(in_features, hidden, kernel_init=scaled_init(1.5), rngs=rngs)
        self.lateral = Conv(views * features, hidden, use_bias=False, rngs=rngs)
        self.exit = Conv(hidden, 2 * features, kernel_init=scaled_init(0.3), rngs=rngs)
        if outline.link_amounts:
            inputs = len(outline.link_flags) + outline.link_amounts
            self.passing = Conv(inputs, features, kernel_init=scaled_init(1.5), rngs=rngs)

    @property
    def radius(self) -> int | None:
        return 1 if self.on_a_grid else None

    def drive(self, h0: Maps, links: Links | None = None) -> Drive:
        if links is None:
            return Drive(self.entry(h0), Lattice(), None)
        pairs = zip(links.features, links.real, strict=True)
        gates = [real * self._sharpened(sigmoid(2 * self.passing(x) + 1)) for x, real in pairs]
        return Drive(self.entry(h0), links.around, gates)

    def __call__(self, state: Maps, drive: Drive) -> Maps:
        sent = drive.around.at_senders(state)
        sent = sent if drive.gates is None else list(map(jnp.multiply, drive.gates, sent))
        around = drive.around.gather("max", sent, state)
        total = functools.reduce(jnp.add, drive.around.gather("sum", sent, state)) / 2
        if drive.gates is not None:  # a node may have no neighbour, or very many
            around, total = [jnp.maximum(x, 0) for x in around], jnp.minimum(total, 2)
        largest, views = (
            functools.reduce(jnp.maximum, around),
            around if self.directional else [total],
        )
        hidden = nnx.relu(drive.entry + self.lateral(jnp.concatenate([state, largest, *views], -1)))
        gate, source = jnp.split(2 * self.exit(hidden), 2, -1)
        spreads = jnp.arange(self.features) < self.features // 2
        carried = jnp.where(spreads, jnp.maximum(state, largest), state)
        return self._sharpened(jnp.maximum(sigmoid(source - OPEN), sigmoid(gate + OPEN) * carried))
