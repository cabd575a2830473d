"""A cell that moves amounts between neighbours, and neither makes nor loses any."""

from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool

from adrnn_jax.cells.base import Cell, sigmoid
from adrnn_jax.layers.conv import Conv, Maps, neighbours, scaled_init

HIDDEN = 48
STRETCH = 0.1  # of a sigmoid beyond each end, so that a gate can be wholly shut or open
OPPOSITE = 1, 0, 3, 2  # of each of the `neighbours`


def _share(logit: Maps) -> Maps:
    return jnp.clip((1 + 2 * STRETCH) * sigmoid(logit) - STRETCH, 0, 1)


class TransportCell(Cell):
    """An exclusion process. A position holds amounts from 0 to 1, which flow where there is room.

        flow from p to its neighbour q = rate(p, direction) · H(p) · (1 − H(q))

    The first amounts and the rates are learned from the 3 × 3 inputs around each position. That the
    amounts are conserved is built in, unless a position overflows. So the cell cannot count, where
    it should move things, and it cannot spread a signal either.

    >>> cell, h0 = TransportCell(3, 4, rngs=nnx.Rngs(0)), jnp.ones((2, 5, 7, 3))
    >>> cell(cell.initial_state(h0), cell.drive(h0)).shape
    (2, 5, 7, 4)

    Args:
        in_features: the number of channels of the input.
        features: the number of separately conserved quantities.
        rngs: the random streams for the initial weights.
    """

    def __init__(self, in_features: int, features: int, *, rngs: nnx.Rngs) -> None:
        self.features = features
        self.entry = Conv(in_features, HIDDEN, 3, kernel_init=scaled_init(1.5), rngs=rngs)
        self.amounts = Conv(HIDDEN, features, kernel_init=scaled_init(0.3), rngs=rngs)
        self.rates = Conv(HIDDEN, 4 * features, kernel_init=scaled_init(0.3), rngs=rngs)

    @property
    def radius(self) -> int:
        return 1

    def initial_state(self, h0: Maps) -> Maps:
        return _share(self.amounts(nnx.relu(self.entry(h0))))

    def drive(self, h0: Maps) -> list[Maps]:
        """The rate in each direction. They add up to 1 at most."""
        rates = jnp.split(_share(self.rates(nnx.relu(self.entry(h0))) - 1), 4, -1)
        return [rate / jnp.maximum(sum(rates), 1) for rate in rates]

    def begin_masked(
        self, h0: Maps, mask: Bool[Array, "batch height width"], *_: Any
    ) -> tuple[list[Maps], Maps]:
        """Nothing flows into padding, as nothing flows over the edge."""
        inside = neighbours(mask[..., None].astype(h0.dtype))
        rates = [rate * real for rate, real in zip(self.drive(h0), inside, strict=True)]
        return rates, self.initial_state(h0)

    def __call__(self, state: Maps, drive: list[Maps]) -> Maps:
        rooms = neighbours(1 - state)
        flows = [rate * state * room for rate, room in zip(drive, rooms, strict=True)]
        inflow = sum(neighbours(flows[back])[side] for side, back in enumerate(OPPOSITE))
        return jnp.clip(state - sum(flows) + inflow, 0, 1)
