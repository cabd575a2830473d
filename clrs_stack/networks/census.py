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
from clrs_stack.spec import Spec

CHUNK = 128  # of a hub's edges, which are counted again at once

Ids = Int[Array, " some"]  # one past the last node names none


class Lists(NamedTuple):
    """Who hears each node, in one direction: node v's are `hearers[starts[v] : starts[v + 1]]`."""

    starts: Int[Array, " nodes+2"]
    hearers: Int[Array, " edges"]

    def degree(self, nodes: Ids) -> Array:
        return self.starts[nodes + 1] - self.starts[nodes]


class Census(NamedTuple):
    counted: Int[Array, " nodes"]  # each node's state, as the rest has it
    heard: Int[Array, "nodes directions states"]  # from how many nodes in each state, hubs apart
    hubs: Ids
    hubs_heard: Int[Array, " nodes"]  # a bit for each hub and direction
    kinds: Int[Array, " blocks*block"]
    tally: Int[Array, "kinds blocks"]  # so that no step scans every node for the first of a kind
    stale: Ids  # whose state has changed since it was counted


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


def take_census(
    spec: Spec, hubs: int, stale: int, graph: jraph.GraphsTuple, states: Array
) -> Census:
    """With room for so many hubs and stale nodes, and none yet."""
    nodes, directions, count = len(states), _directions(spec, graph), count_kinds(spec, hubs)
    heard = jnp.zeros((nodes, len(directions), spec.states), jnp.int32)
    for direction, (speakers, hearers) in enumerate(directions):
        heard = heard.at[hearers, direction, states[speakers]].add(1, mode="drop")
    block = bucket(math.isqrt(nodes))
    kinds = jnp.where(graph.nodes, kind(spec, states, heard), count)
    kinds = jnp.pad(kinds, (0, -nodes % block), constant_values=count)
    tally = jnp.zeros((count, len(kinds) // block), jnp.int32)
    tally = tally.at[kinds, jnp.arange(len(kinds)) // block].add(1, mode="drop")
    no_hubs, none_stale = (jnp.full(size, nodes, jnp.int32) for size in (hubs, stale))
    return Census(states + 0, heard, no_hubs, jnp.zeros(nodes, jnp.int32), kinds, tally, none_stale)


def with_kinds(census: Census, ids: Ids, kinds: Array) -> Census:
    """No node is named twice."""
    at = jnp.where(ids < len(census.counted), ids, len(census.kinds))
    blocks = at // (len(census.kinds) // census.tally.shape[1])
    tally = census.tally.at[census.kinds[at], blocks].add(-1, mode="drop")
    return census._replace(
        kinds=census.kinds.at[at].set(kinds, mode="drop"),
        tally=tally.at[kinds, blocks].add(1, mode="drop"),
    )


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


def first_of_each(census: Census, kinds: Int[Array, " kinds"], but: Ids) -> Ids:
    """The first node of each of these kinds, leaving out `but`."""
    none, blocks = len(census.counted), census.tally.shape[1]
    rows = census.kinds.reshape(blocks, -1)
    theirs = jnp.where(but < none, _first(census.kinds[but][:, None] == kinds), len(kinds))
    their_block, their_place = jnp.divmod(but, rows.shape[1])
    tally = census.tally.at[kinds].get(mode="fill", fill_value=0)
    block = _first(tally.at[theirs, their_block].add(-1, mode="drop") > 0)
    hidden = jnp.where(block[theirs] == their_block, theirs, len(kinds)), their_place
    place = _first((rows[block] == kinds[:, None]).at[hidden].set(False, mode="drop"))
    return jnp.where(block < blocks, block * rows.shape[1] + place, none)
