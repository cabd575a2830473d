"""Which positions read which: in a row, a grid, a volume or a graph.

A *link* leads from a sender to a receiver. Values on links are a list with an array for each
direction: up, down, left and right on a grid, or along and against the edges of a graph.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from adrnn_jax.layers.conv import neighbours

AtPositions = Float[Array, "batch *positions channels"]
OnLinks = list[Float[Array, "batch *links channels"]]

SEGMENT = {"max": jax.ops.segment_max, "min": jax.ops.segment_min, "sum": jax.ops.segment_sum}


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Lattice:
    """A row, a grid or a volume. Each position has one link in each direction."""

    def at_senders(self, x: AtPositions) -> OnLinks:
        return neighbours(x)

    def at_receivers(self, x: AtPositions) -> OnLinks:
        return [x] * (2 * (x.ndim - 2))

    def gather(self, how: str, values: OnLinks, like: AtPositions) -> list[AtPositions]:
        """In each direction, the "max", "min" or "sum" of the values that a position receives."""
        return values


class Edges(NamedTuple):
    """A batch of graphs. An index past the last node marks an edge as padding."""

    senders: Sequence[Int[Array, "batch edges"]]
    receivers: Sequence[Int[Array, "batch edges"]]

    def at_senders(self, x: AtPositions) -> OnLinks:
        return [jax.vmap(lambda x, i: x.take(i, 0, mode="clip"))(x, i) for i in self.senders]

    def at_receivers(self, x: AtPositions) -> OnLinks:
        return Edges(self.receivers, self.senders).at_senders(x)

    def gather(self, how: str, values: OnLinks, like: AtPositions) -> list[AtPositions]:
        one = jax.vmap(lambda x, i: SEGMENT[how](x, i, like.shape[1]))
        return list(map(one, values, self.receivers))


class Links(NamedTuple):
    """A neighbourhood, with the features of its links, and which of them are not padding."""

    around: Lattice | Edges
    features: OnLinks
    real: list[Bool[Array, "batch *links 1"]]


class Outline(NamedTuple):
    """What a cell must know of its neighbourhood as it is built.

    Features are *flags*, of 0 or 1, and then *amounts*, of which the first is a constant 1.

    Attributes:
        directions: how many a link can have. It is twice the axes of a lattice.
        flags: for each flag of a position, the share of positions that have it.
        link_flags: for each flag of a link, whether it may change the link's cost. One of each
            set that exclude each other may not, so that the costs are unique.
        link_amounts: how many a link has, or 0 if the cell is given no `Links`.
    """

    directions: int = 4
    flags: Sequence[float] = (1.0,)
    link_flags: Sequence[bool] = ()
    link_amounts: int = 0


GRID = Outline()


def flags_and_amounts(features: Array, flags: int) -> list[Array]:
    return jnp.split(features, [flags], -1)
