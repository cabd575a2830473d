"""A cell for numbers, which solves a path problem whose costs and sources are learned."""

import functools
import itertools
from typing import Annotated, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, ArrayLike, Float

from adrnn_jax.cells.base import Cell
from adrnn_jax.layers.neighbourhoods import (
    GRID,
    AtPositions,
    Links,
    OnLinks,
    Outline,
    flags_and_amounts,
)

INFINITE = 1e30  # no cost changes it, and unlike inf it has a difference from itself
LARGEST_SUM = 1e12  # a sum round a cycle grows without end
HIGH = 4.0  # at first, the value of a position that is not taken for a source


class Kind(NamedTuple):
    """How a path's costs combine, and how its value becomes the answer."""

    bottleneck: bool = False  # by their maximum, and not by their sum
    sign: int = 1  # −1 makes the least value the greatest answer
    exponential: bool = False  # which makes a sum of logarithms a product


KINDS = Kind(), Kind(True), Kind(sign=-1), Kind(True, -1), Kind(sign=-1, exponential=True)


class Weights(NamedTuple):
    """Of each channel, which is the last axis. The last three are set, and not trained."""

    sources: Float[Array, "flags amounts channels"]
    costs: Float[Array, "one_and_link_flags link_amounts channels"]
    infinite: Float[Array, "flags channels"]  # 1 or −1, for a flag whose source is ±∞
    closed: Float[Array, "link_flags channels"]  # 1, for a flag whose links pass nothing
    kind: Float[Array, "fields channels"]


class Drive(NamedTuple):
    links: Links
    source: AtPositions
    costs: OnLinks  # added to the sender's value or, under "sum", multiplied by it
    floors: OnLinks


class PathCell(Cell):
    """Bellman-Ford's relaxation, over a semiring, with the costs and the sources left to learn.

        "minimum":  D'(v) = min(D(v), min over links u → v of D(u) ⊗ cost(u → v))
        "sum":      D'(v) = source(v) + Σ over links u → v of D(u) · cost(u → v)

    D starts as the source, and ⊗ is a sum or a maximum. Sources and costs are linear in the
    amounts of a position or a link, with a term for each flag. No gradient leads from one ⊗, sign
    or direction to another, so each channel starts with its own, and is trained by itself. Outside
    training, only the channel with the least `error` runs.

    Args:
        in_features: the number of flags and amounts of a position.
        features: the number of channels.
        operation: "minimum" takes the best path, and "sum" adds up all paths.
        outline: of the neighbourhood. The flags of a link start with one for each direction.
        rngs: the random streams for the initial weights.
    """

    training = False

    def __init__(
        self,
        in_features: int,
        features: int,
        *,
        operation: Annotated[str, ("minimum", "sum")] = "minimum",
        outline: Outline = GRID,
        rngs: nnx.Rngs,
    ) -> None:
        self.features, self.sums, self.outline = features, operation == "sum", nnx.static(outline)
        flags, link_flags = len(outline.flags), len(outline.link_flags)
        directions = np.arange(outline.directions)
        one_way = [directions[::2], directions[1::2]] if len(directions) > 1 else []
        # Sources are rare, so the rarest flags are tried first. None stands for every flag.
        rarest = np.argsort(outline.flags).tolist()
        tried = [rarest[0], None, *rarest[1:]]
        starts = itertools.product(tried, [[], *one_way], KINDS[:1] if self.sums else KINDS)
        sources = np.zeros((flags, in_features - flags, features), np.float32)
        closed, kinds = np.zeros((link_flags, features), np.float32), []
        for i, (source, shut, kind) in zip(range(features), itertools.cycle(starts)):
            if source is not None and not self.sums:
                sources[np.arange(flags) != source, 0, i] = HIGH
            closed[np.int32(shut), i] = 1
            kinds.append(kind)
        kind = np.float32(kinds).T
        first = jax.random.uniform(rngs.params(), (outline.link_amounts, features), maxval=0.4)
        first *= np.where(kind[2], 1, kind[1])
        self.sources = nnx.Param(jnp.asarray(sources + 0.1 * self.sums))
        self.costs = nnx.Param(jnp.zeros((1 + link_flags, *first.shape)).at[0].set(first))
        self.infinite, self.closed = (
            nnx.Param(jnp.zeros((flags, features))),
            nnx.Param(jnp.asarray(closed)),
        )
        self.kind, self.error = nnx.Param(jnp.asarray(kind)), nnx.Param(jnp.zeros(features))

    def softened(self, share: ArrayLike) -> Self:
        every = nnx.clone(self)
        every.training = True
        return every

    def weights(self) -> Weights:
        """Of the channels that run."""
        best = slice(None) if self.training else self.error[...].argmin()[None]
        sources, costs, *fixed = (getattr(self, name)[...][..., best] for name in Weights._fields)
        return Weights(sources, costs, *map(jax.lax.stop_gradient, fixed))

    def initial_state(self, h0: AtPositions) -> AtPositions:
        weights = self.weights()
        flags, amounts = flags_and_amounts(h0, len(self.outline.flags))
        terms = jnp.einsum("...a,fac->...fc", amounts, weights.sources, precision="highest")
        if self.sums:
            return (flags[..., None] * terms).sum(-2)
        terms += INFINITE * weights.infinite
        return jnp.where(flags[..., None] == 0, INFINITE, terms).min(-2)

    def drive(self, h0: AtPositions, links: Links) -> Drive:  # type: ignore[override]
        weights, costs, floors = self.weights(), [], []
        free = weights.costs[1:] * np.float32(self.outline.link_flags)[:, None, None]
        for features, real in zip(links.features, links.real, strict=True):
            flags, amounts = flags_and_amounts(features, len(free))
            factors = weights.costs[0] + jnp.tensordot(flags, free, 1, precision="highest")
            cost = (amounts[..., None] * factors).sum(-2)
            shut, bottleneck = ~real | (flags @ weights.closed > 0), weights.kind[0] > 0
            added = jnp.where(shut, 2 * INFINITE, jnp.where(bottleneck, 0, cost))
            costs.append(jnp.where(shut, 0, cost) if self.sums else added)
            floors.append(jnp.where(bottleneck, cost, -INFINITE))
        return Drive(links, self.initial_state(h0), costs, floors)

    def messages(self, state: AtPositions, drive: Drive) -> OnLinks:
        sent = zip(drive.links.around.at_senders(state), drive.costs, drive.floors, strict=True)
        return [x * cost if self.sums else jnp.maximum(x + cost, floor) for x, cost, floor in sent]

    def __call__(self, state: AtPositions, drive: Drive) -> AtPositions:
        gather = functools.partial(drive.links.around.gather, like=state)
        if self.sums:
            total = sum(gather("sum", self.messages(state, drive)), drive.source)
            return total.clip(-LARGEST_SUM, LARGEST_SUM)
        return functools.reduce(jnp.minimum, gather("min", self.messages(state, drive)), state)
