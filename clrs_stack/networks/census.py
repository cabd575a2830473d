"""Which nodes are alike, kept up from step to step, for the sparse driver.

A node's *kind* is its own state, which states it hears, and which of a few *hubs* it hears. A hub
is a node with many edges that a step has named. Its neighbours need then not be visited one by one.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import jraph
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int

from clrs_stack.graphs import bucket
from clrs_stack.networks.base import NEVER, Progress
from clrs_stack.spec import Spec

CHUNK = 128  # of a hub's edges, which are counted again at once

Ids = Int[Array, " some"]  # one past the last node names none


class Lists(NamedTuple):
    """Who hears each node, in one direction: node v's are `hearers[starts[v] : starts[v + 1]]`."""

    starts: Int[Array, " nodes+2"]
    hearers: Int[Array, " edges"]

    def degree(self, nodes: Ids) -> Array:
        return self.starts[nodes + 1] - self.starts[nodes]


class Register(NamedTuple):
    """The kinds of some nodes, in an order."""

    kinds: Int[Array, " blocks*block"]
    tally: Int[Array, "kinds blocks"]  # so that no step scans every node for the first of a kind


class Ranking(NamedTuple):
    """The nodes that the ordering pointer has named, in that order."""

    nodes: Ids
    ranks: Int[Array, " nodes"]  # one past the last, for any other node
    ranked: Int[Array, ""]  # how many
    register: Register


class Census(NamedTuple):
    counted: Int[Array, " nodes"]  # each node's state, as the rest has it
    heard: Int[Array, "nodes directions states"]  # from how many nodes in each state, hubs apart
    hubs: Ids
    hubs_heard: Int[Array, " nodes"]  # a bit for each hub and direction
    register: Register  # by the nodes' numbers
    stale: Ids  # whose state has changed since it was counted
    ranking: Ranking | None  # if a pointer may take the earliest of a hub's neighbours


def count_kinds(spec: Spec, hubs: int = 0) -> int:
    return spec.states * 2 ** ((spec.states + hubs) * (1 + spec.replies))


def hub_bit(spec: Spec, slot: Any, direction: int) -> Any:
    return 1 << (slot * (1 + spec.replies) + direction)


def kind(spec: Spec, states: Array, heard: Array, hubs_heard: Any = 0) -> Array:
    bits = (heard > 0).reshape(len(heard), -1)
    kinds = states + spec.states * (bits * 2 ** np.arange(bits.shape[1])).sum(1)
    return (kinds + count_kinds(spec) * hubs_heard).astype(jnp.int32)


def _directions(spec: Spec, graph: jraph.GraphsTuple) -> list[tuple[Any, Any]]:
    return [(graph.senders, graph.receivers), (graph.receivers, graph.senders)][: 1 + spec.replies]


def edge_lists(spec: Spec, graph: jraph.GraphsTuple) -> list[Lists]:
    """On the host."""
    made, nodes = [], len(graph.nodes)
    for speakers, hearers in _directions(spec, graph):
        order = np.argsort(speakers, kind="stable")
        starts = np.searchsorted(speakers[order], np.arange(nodes + 2).clip(max=nodes))
        made.append(Lists(starts.astype(np.int32), hearers[order]))  # type: ignore[arg-type]
    return made


def _register(kinds: Array, real: Array, count: int) -> Register:
    block = bucket(math.isqrt(len(kinds)))
    kinds = jnp.pad(jnp.where(real, kinds, count), (0, -len(kinds) % block), constant_values=count)
    tally = jnp.zeros((count, len(kinds) // block), jnp.int32)
    return Register(kinds, tally.at[kinds, jnp.arange(len(kinds)) // block].add(1, mode="drop"))


def _ranking(named_at: Array, kinds: Array, count: int) -> Ranking:
    nodes, named = jnp.int32(named_at.argsort()), named_at < NEVER
    ranks = jnp.where(named, jnp.int32(nodes.argsort()), len(nodes))
    return Ranking(
        nodes, ranks, named.sum(dtype=jnp.int32), _register(kinds[nodes], named[nodes], count)
    )


def take_census(
    spec: Spec, hubs: int, stale: int, graph: jraph.GraphsTuple, progress: Progress
) -> Census:
    """With room for so many hubs and stale nodes, and none yet."""
    states = progress.snapshot.states
    nodes, directions, count = len(states), _directions(spec, graph), count_kinds(spec, hubs)
    heard = jnp.zeros((nodes, len(directions), spec.states), jnp.int32)
    for direction, (speakers, hearers) in enumerate(directions):
        heard = heard.at[hearers, direction, states[speakers]].add(1, mode="drop")
    kinds, ranked = kind(spec, states, heard), hubs and spec.order is not None
    no_hubs, none_stale = (jnp.full(size, nodes, jnp.int32) for size in (hubs, stale))
    return Census(
        states + 0,
        heard,
        no_hubs,
        jnp.zeros(nodes, jnp.int32),
        _register(kinds, graph.nodes, count),
        none_stale,
        _ranking(progress.memory.named_at, kinds, count) if ranked else None,
    )


def _entered(register: Register, places: Ids, kinds: Array, none: int) -> Register:
    at = jnp.where(places < none, places, len(register.kinds))
    blocks = at // (len(register.kinds) // register.tally.shape[1])
    tally = register.tally.at[register.kinds[at], blocks].add(-1, mode="drop")
    tally = tally.at[kinds, blocks].add(1, mode="drop")
    return Register(register.kinds.at[at].set(kinds, mode="drop"), tally)


def _at(values: Array, ids: Ids) -> Ids:
    return values.at[ids].get(mode="fill", fill_value=len(values))


def with_kinds(census: Census, ids: Ids, kinds: Array) -> Census:
    """No node is named twice."""
    none, ranking = len(census.counted), census.ranking
    if ranking:
        register = _entered(ranking.register, _at(ranking.ranks, ids), kinds, none)
        ranking = ranking._replace(register=register)
    return census._replace(register=_entered(census.register, ids, kinds, none), ranking=ranking)


def with_ranked(census: Census, node: Int[Array, ""]) -> Census:
    """After the ordering pointer has named this node, or −1. `with_kinds` must then enter it."""
    if not census.ranking:
        return census
    (nodes, ranks, count, register), none = census.ranking, len(census.counted)
    new = (node >= 0) & (ranks[node] == none)
    nodes = nodes.at[jnp.where(new, count, none)].set(jnp.int32(node), mode="drop")
    ranks = ranks.at[jnp.where(new, node, none)].set(count, mode="drop")
    return census._replace(ranking=Ranking(nodes, ranks, count + new, register))


def with_hub(spec: Spec, lists: list[Lists], census: Census, slot: Array, hub: Array) -> Census:
    """With this hub in place of another, or of none, at the cost of the two's edges."""
    none = len(census.counted)

    def recount(census: Census, node: Array, sign: int, direction: int) -> Census:
        starts, hearers = lists[direction]

        def chunk(i: Array, census: Census) -> Census:
            at = starts[node] + i * CHUNK + jnp.arange(CHUNK)
            ids, bit = (
                jnp.where(at < starts[node + 1], hearers[at], none),
                hub_bit(spec, slot, direction),
            )
            heard = census.heard.at[ids, direction, census.counted[node]].add(-sign, mode="drop")
            hubs_heard = census.hubs_heard.at[ids].add(sign * jnp.int32(bit), mode="drop")
            kinds = kind(spec, census.counted[ids], heard[ids], hubs_heard[ids])
            return with_kinds(census._replace(heard=heard, hubs_heard=hubs_heard), ids, kinds)

        return lax.fori_loop(0, -(-lists[direction].degree(node) // CHUNK), chunk, census)

    for direction in range(len(lists)):
        census = recount(recount(census, census.hubs[slot], -1, direction), hub, 1, direction)
    return census._replace(hubs=census.hubs.at[slot].set(hub))


def _first(mask: Bool[Array, "rows columns"]) -> Array:
    """As `argmax`, which is slower, but one past the end in a row with nothing."""
    return jnp.where(mask, jnp.arange(mask.shape[1]), mask.shape[1]).min(1)


def _first_places(register: Register, kinds: Array, but: Ids, none: int) -> Ids:
    blocks = register.tally.shape[1]
    rows = register.kinds.reshape(blocks, -1)
    theirs = jnp.where(but < none, _first(register.kinds[but][:, None] == kinds), len(kinds))
    their_block, their_place = jnp.divmod(but, rows.shape[1])
    tally = register.tally.at[kinds].get(mode="fill", fill_value=0)
    block = _first(tally.at[theirs, their_block].add(-1, mode="drop") > 0)
    hidden = jnp.where(block[theirs] == their_block, theirs, len(kinds)), their_place
    place = _first((rows[block] == kinds[:, None]).at[hidden].set(False, mode="drop"))
    return jnp.where(block < blocks, block * rows.shape[1] + place, none)


def first_of_each(census: Census, kinds: Int[Array, " kinds"], but: Ids) -> Ids:
    """The first node of each of these kinds, leaving out `but`."""
    return _first_places(census.register, kinds, but, len(census.counted))


def earliest_of_each(ranking: Ranking, kinds: Int[Array, " kinds"], but: Ids) -> Ids:
    """The same in the order in which they were named."""
    none = len(ranking.nodes)
    return _at(ranking.nodes, _first_places(ranking.register, kinds, _at(ranking.ranks, but), none))
