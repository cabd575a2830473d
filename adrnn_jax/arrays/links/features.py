"""From the columns of an input to the features of its positions and of its links."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from adrnn_jax.arrays.links.layout import Column, LinkLayout, Tables
from adrnn_jax.halting.layout import spread
from adrnn_jax.halting.step import Mask
from adrnn_jax.layers.neighbourhoods import Edges, Lattice, Links, Outline, flags_and_amounts

TINY = 1e-20  # in place of an amount of 0, which has no logarithm
ACROSS = "from the left", "from the right"
DOWN = "from above", "from below", *ACROSS
DIRECTIONS = {1: ACROSS, 2: DOWN, 3: ("from the front", "from behind", *DOWN)}  # by the axes


class Amount(NamedTuple):
    """A feature that is (what its `name` says − shift) / scale."""

    name: str
    shift: float = 0.0
    scale: float = 1.0


class Names(NamedTuple):
    """Of the features that `Features` makes, in its order."""

    flags: list[str]
    amounts: list[Amount]
    link_flags: list[str]
    link_amounts: list[Amount]


def _flags(columns: Sequence[Column], table: Array) -> Array:
    found = [table[..., i, None] == np.asarray(x.codes, np.float32) for i, x in enumerate(columns)]
    return jnp.concatenate([table[..., :0], *found], -1)


def _amounts(columns: Sequence[Column], table: Array) -> list[Array]:
    scaled = ((table[..., i, None] - x.shift) / x.scale for i, x in enumerate(columns))
    return [amount for amount, x in zip(scaled, columns, strict=True) if not x.symbols]


def _named(prefix: str, columns: Sequence[Column]) -> tuple[list[str], list[Amount]]:
    names = [prefix + ("feature " * x.name.isdigit()) + x.name for x in columns]
    pairs = list(zip(names, columns, strict=True))
    flags = [f"{name} = {symbol}" for name, x in pairs for symbol in x.symbols]
    return flags, [Amount(name, x.shift, x.scale) for name, x in pairs if not x.symbols]


class Features(nnx.Module):
    """The stem, which learns nothing: flags for the symbols, and amounts in units near 1.

    A link has those of its edge, its sender and its receiver. With `derived` it also has the
    logarithms and the ratios of its edge's positive amounts, and how far its ends' amounts differ,
    and its direction may change its cost.
    """

    def __init__(self, layout: LinkLayout, derived: bool) -> None:
        self.layout, self.derived = nnx.static(layout), derived

    @property
    def _positive(self) -> list[int]:
        amounts = [x for x in self.layout.edges if not x.symbols]
        return [i for i, x in enumerate(amounts) if x.positive and self.derived]

    @property
    def names(self) -> Names:
        layout, one = self.layout, Amount("1")
        directions = ["along an edge", "against an edge"][: 1 + layout.directed]
        directions = directions if layout.is_graph else list(DIRECTIONS[layout.axes])
        flags, amounts = _named("", layout.nodes)
        edge = _named("", layout.edges)
        sender, receiver = (_named(whose, layout.nodes) for whose in ("sender's ", "receiver's "))
        positive = [edge[1][i] for i in self._positive]
        derived = [Amount(f"log {x.name}", math.log(x.scale)) for x in positive]
        derived += [
            Amount(f"{x.name} / {y.name}", 0, x.scale / y.scale)
            for x, y in itertools.permutations(positive, 2)
        ]
        derived += [Amount(f"|change of {x.name}|", 0, x.scale) for x in amounts if self.derived]
        ends = [f"no link {x}" for x in directions] if layout.is_graph else ["at the border"]
        return Names(
            [*(flags or ["anywhere"]), *ends],
            [one, *amounts],
            [*directions, *edge[0], *sender[0], *receiver[0]],
            [one, *edge[1], *sender[1], *receiver[1], *derived],
        )

    @property
    def outline(self) -> Outline:
        layout, names = self.layout, self.names
        directions = 1 + layout.directed if layout.is_graph else 2 * layout.axes
        shares = [share for x in layout.nodes for share in x.shares] or [1.0]
        shares += [0.5] * (len(names.flags) - len(shares))
        # A cost that is too high for any path has no gradient, so directions share theirs at first.
        free = [False] + [self.derived] * (directions - 1)
        for column in (*layout.edges, *layout.nodes, *layout.nodes):
            free += (bool(i != np.argmax(column.shares)) for i in range(len(column.shares)))
        return Outline(directions, tuple(shares), tuple(free), len(names.link_amounts))

    @property
    def features(self) -> int:
        return len(self.names.flags) + len(self.names.amounts)

    def _around(self, x: Any, inside: Array) -> tuple[Lattice | Edges, list[Array], list[Array]]:
        """The neighbourhood, which of its links are real, and which positions lack links."""
        if not isinstance(x, Tables):
            real = [n * inside > 0 for n in Lattice().at_senders(inside)]
            return Lattice(), real, [~jnp.all(jnp.stack(real), 0)]
        ways = 1 + self.layout.directed
        around = Edges((x.senders, x.receivers)[:ways], (x.receivers, x.senders)[:ways])
        real = [x.senders[..., None] < inside.shape[1]] * ways
        counts = around.gather("sum", list(map(jnp.float32, real)), inside)
        return around, real, [n == 0 for n in counts]

    def _edge_amounts(self, edges: Array) -> tuple[list[Array], list[Array]]:
        """The given ones, and those that are derived from them."""
        amounts = _amounts(self.layout.edges, edges)
        positive = [jnp.maximum(amounts[i], TINY) for i in self._positive]
        ratios = (a / b for a, b in itertools.permutations(positive, 2))
        return amounts, [*map(jnp.log, positive), *ratios]

    def __call__(self, x: Any, mask: Mask | None = None) -> tuple[Array, Links]:
        layout, graph = self.layout, isinstance(x, Tables)
        nodes = jnp.asarray(x.nodes if graph else x, jnp.float32)
        nodes = nodes[..., None] if nodes.ndim == 1 + layout.axes else nodes
        edges = jnp.float32(x.edges) if graph else nodes[..., :0]
        ones = jnp.ones((*nodes.shape[:-1], 1))
        inside = ones if mask is None else ones * mask[..., None]
        around, real, ends = self._around(x, inside)

        flags, amounts = _flags(layout.nodes, nodes), _amounts(layout.nodes, nodes)
        edge_flags, (edge_amounts, derived) = _flags(layout.edges, edges), self._edge_amounts(edges)
        own, features = jnp.concatenate([flags, *amounts], -1), []
        pairs = zip(around.at_senders(own), around.at_receivers(own), strict=True)
        for way, (sender, receiver) in enumerate(pairs):
            from_flags, sent = flags_and_amounts(sender, flags.shape[-1])
            to_flags, received = flags_and_amounts(receiver, flags.shape[-1])
            one, change = jnp.ones_like(real[way], float), [abs(sent - received)] * self.derived
            parts = [one * (np.arange(len(real)) == way), edge_flags, from_flags, to_flags]
            parts += [one, *edge_amounts, sent, received, *derived, *change]
            features.append(jnp.where(real[way], jnp.concatenate(parts, -1), 0))

        h0 = jnp.concatenate([flags if flags.shape[-1] else ones, *ends, ones, *amounts], -1)
        known = _known(layout.nodes, flags, inside > 0) & _known(layout.edges, edge_flags, real[0])
        return jnp.where(spread(known, h0), h0, jnp.nan), Links(around, features, real)


def _known(columns: Sequence[Column], flags: Array, real: Array) -> Array:
    """Whether an example has no unknown symbol. One that has becomes NaN, and never halts."""
    found = flags.sum(-1, keepdims=True) == sum(bool(x.symbols) for x in columns)
    return (found | ~real).all(range(1, flags.ndim))
