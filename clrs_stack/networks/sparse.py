"""A driver for the exact network, whose step costs what the named nodes' edges do.

A node that no pointer or frame names, and that hears from none that is, has only its *kind* to go
by: its own state, and which states it hears. All nodes of one kind compute the same. So a step runs
the network on a small graph: the named nodes, their neighbours, and the first two of each kind. A
census of the kinds is kept up from step to step. A step that changes a whole kind is taken densely.
"""

import functools
import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import jraph
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int

from clrs_stack.graphs import Graph, bucket
from clrs_stack.networks import base
from clrs_stack.networks.base import Progress
from clrs_stack.spec import Spec

MOST_KINDS = 200
MOST_CHANGES = 2  # of nodes' states, in a sparse step
SMALLEST, GROWTH = 32, 8  # the least room for edges, and its factor from one loop to the next

Ids = Int[Array, " some"]  # one past the last node names none


class Lists(NamedTuple):
    """Who hears each node, in one direction: node v's are `hearers[starts[v] : starts[v + 1]]`."""

    starts: Int[Array, " nodes+2"]
    hearers: Int[Array, " edges"]


class Census(NamedTuple):
    counted: Int[Array, " nodes"]  # each node's state, as the rest has it
    heard: Int[Array, "nodes directions states"]  # from how many nodes in each state
    kinds: Int[Array, " blocks*block"]
    tally: Int[Array, "kinds blocks"]  # so that no step scans every node for the first of a kind
    stale: Ids  # whose state has changed since it was counted


def _kinds(spec: Spec) -> int:
    return spec.states * 2 ** (spec.states * (1 + spec.replies))


def _kind(spec: Spec, real: Array, states: Array, heard: Array) -> Array:
    bits = (heard > 0).reshape(len(heard), -1)
    kinds = states + spec.states * (bits * 2 ** np.arange(bits.shape[1])).sum(1)
    return jnp.where(real, kinds, _kinds(spec)).astype(jnp.int32)


def _directions(spec: Spec, graph: jraph.GraphsTuple) -> list[tuple[Any, Any]]:
    return [(graph.senders, graph.receivers), (graph.receivers, graph.senders)][: 1 + spec.replies]


def sizes(model: Any, graph: Graph) -> tuple[int, ...]:
    """Rooms for the named nodes' edges, from the usual need upward. Empty if none can serve."""
    spec = model.spec
    if not hasattr(model, "move") or _kinds(spec) > MOST_KINDS:
        return ()
    degrees = np.bincount(graph.edges[:, : 1 + spec.replies].T.ravel(), minlength=1)
    most = np.sort(degrees)[-len(spec.pointers) - model.slots - MOST_CHANGES :].sum()
    rooms = [SMALLEST]
    while rooms[0] < 4 * len(graph.edges) / graph.n:
        rooms[0] *= GROWTH
    while rooms[-1] < most and GROWTH * rooms[-1] < len(graph.edges) / 4:
        rooms.append(GROWTH * rooms[-1])
    return tuple(rooms)


def lists(spec: Spec, graph: jraph.GraphsTuple) -> list[Lists]:
    """On the host."""
    made, nodes = [], len(graph.nodes)
    for speakers, hearers in _directions(spec, graph):
        order = np.argsort(speakers, kind="stable")
        starts = np.searchsorted(speakers[order], np.arange(nodes + 2).clip(max=nodes))
        made.append(Lists(starts.astype(np.int32), hearers[order]))  # type: ignore[arg-type]
    return made


def take_census(spec: Spec, graph: jraph.GraphsTuple, states: Array) -> Census:
    nodes, directions = len(states), _directions(spec, graph)
    heard = jnp.zeros((nodes, len(directions), spec.states), jnp.int32)
    for direction, (speakers, hearers) in enumerate(directions):
        heard = heard.at[hearers, direction, states[speakers]].add(1, mode="drop")
    block = bucket(math.isqrt(nodes))
    kinds = _kind(spec, graph.nodes, states, heard)
    kinds = jnp.pad(kinds, (0, -nodes % block), constant_values=_kinds(spec))
    tally = jnp.zeros((_kinds(spec), len(kinds) // block), jnp.int32)
    tally = tally.at[kinds, jnp.arange(len(kinds)) // block].add(1, mode="drop")
    return Census(states + 0, heard, kinds, tally, jnp.full(MOST_CHANGES, nodes, jnp.int32))


def _distinct(ids: Ids, none: int) -> Ids:
    ids = jnp.sort(ids)
    return jnp.where(jnp.diff(ids, prepend=-1) > 0, ids, none)


def _first(mask: Bool[Array, "rows columns"]) -> Array:
    """As `argmax`, which is slower, but one past the end in a row with nothing."""
    return jnp.where(mask, jnp.arange(mask.shape[1]), mask.shape[1]).min(1)


def _first_of_each_kind(census: Census, but: Ids, none: int) -> Ids:
    count, blocks = census.tally.shape
    rows, every = census.kinds.reshape(blocks, -1), jnp.arange(count)
    kinds = jnp.where(but < none, census.kinds[but], count)
    their_block, their_place = jnp.divmod(but, rows.shape[1])
    block = _first(census.tally.at[kinds, their_block].add(-1, mode="drop") > 0)
    hidden = jnp.where(block[kinds] == their_block, kinds, count), their_place
    place = _first((rows[block] == every[:, None]).at[hidden].set(False, mode="drop"))
    return jnp.where(block < blocks, block * rows.shape[1] + place, none)


def _edges_from(named: Ids, lists: Lists, room: int, none: int) -> tuple[Ids, Ids, Array]:
    """The first so many edges of these nodes, and how many there are."""
    first, counts = lists.starts[named], lists.starts[named + 1] - lists.starts[named]
    ends, slots = counts.cumsum(), jnp.arange(room)
    owner, used = (slots[:, None] >= ends).sum(1), slots < ends[-1]
    hearers = lists.hearers[slots + (first + counts - ends)[owner]]
    return jnp.where(used, named[owner], none), jnp.where(used, hearers, none), ends[-1]


def _small_graph(spec: Spec, real: Array, edges: list[tuple[Ids, Ids]], others: Array) -> Any:
    """After the real nodes comes one for each state, which speaks for the unnamed nodes in it."""
    count, none = len(real), len(real) + spec.states
    pairs = []
    for direction, (speakers, hearers) in enumerate(edges):
        hears = jnp.where(others[:, direction] > 0, jnp.arange(count)[:, None], none).ravel()
        pair = (
            jnp.append(speakers, np.tile(np.arange(count, none), count)),
            jnp.append(hearers, hears),
        )
        pairs.append(pair[::-1] if direction else pair)
    senders, receivers = (jnp.concatenate(ends) for ends in zip(*pairs, strict=True))
    sizes = jnp.array([[none], [len(senders)]])
    return jraph.GraphsTuple(
        jnp.pad(real, (0, spec.states)), None, receivers, senders, None, *sizes
    )


def _sparse_step(
    model: Any, graph: Any, lists: list[Lists], room: int, progress: Progress, census: Census
) -> tuple[Progress, Census, Bool[Array, ""], Int[Array, ""]]:
    """Also whether the step could be taken, and the room that it needs."""
    spec, last, none = model.spec, progress.snapshot, len(graph.nodes)
    top, shared = model.seen(graph, progress)
    named = jnp.concatenate([last.pointers, top, census.stale])
    named = _distinct(jnp.where(named < 0, none, named), none)
    speakers, hearers, needs = zip(*(_edges_from(named, x, room, none) for x in lists), strict=True)
    ids = _distinct(jnp.concatenate([named, *hearers]), none)
    ids = jnp.append(ids, _first_of_each_kind(census, ids, none))
    seconds = _first_of_each_kind(census, ids, none)  # a pointer may name the first, but not this
    ids = jnp.sort(jnp.append(ids, seconds))[:none]
    real, states, count = ids < none, last.states[ids], len(ids)

    def local(nodes: Array, missing: int = count + spec.states) -> Array:
        at = jnp.searchsorted(ids, nodes, method="compare_all" if count < 500 else "scan_unrolled")
        return jnp.where((nodes >= 0) & (nodes < none), at, missing)

    edges, others = (
        [(local(a), local(b)) for a, b in zip(speakers, hearers, strict=True)],
        census.heard[ids],
    )
    said = jnp.zeros_like(others)
    for direction, (speaker, (_, hearer)) in enumerate(zip(speakers, edges, strict=True)):
        others = others.at[hearer, direction, census.counted[speaker]].add(-1, mode="drop")
        said = said.at[hearer, direction, last.states[speaker]].add(1, mode="drop")
    move = model.move(
        _small_graph(spec, real, edges, others),
        last._replace(
            states=jnp.append(states, np.arange(spec.states)), pointers=local(last.pointers, -1)
        ),
        local(top, -1),
        shared,
        jnp.pad(progress.memory.named_at[ids], (0, spec.states)),
    )
    new, kinds = move.snapshot.states[:count], _kind(spec, real, states, others + said)
    changed, need = real & (new != states), functools.reduce(jnp.maximum, needs)
    stale = jnp.where(
        changed & (changed.cumsum() == 1 + np.arange(MOST_CHANGES)[:, None]), ids, none
    ).min(1)
    whole_kind = (stale[:, None] == seconds).any(where=seconds < none)
    taken = (need <= room) & (changed.sum() <= MOST_CHANGES) & ~whole_kind
    pointers, frame = (jnp.where(x < 0, -1, ids[x]) for x in (move.snapshot.pointers, move.frame))
    blocks = ids // (len(census.kinds) // census.tally.shape[1])
    old_kinds, at = (
        jnp.where(real, census.kinds[ids], _kinds(spec)),
        jnp.where(real, ids, len(census.kinds)),
    )

    def write(_: Array, both: tuple[Progress, Census]) -> tuple[Progress, Census]:
        progress, census = both
        snapshot = move.snapshot._replace(
            states=progress.snapshot.states.at[at].set(jnp.int32(new), mode="drop"),
            pointers=pointers,
        )
        return model.commit(progress, move._replace(snapshot=snapshot, frame=frame)), Census(
            census.counted.at[at].set(states, mode="drop"),
            census.heard.at[at].set(others + said, mode="drop"),
            census.kinds.at[at].set(kinds, mode="drop"),
            census.tally.at[old_kinds, blocks]
            .add(-1, mode="drop")
            .at[kinds, blocks]
            .add(1, mode="drop"),
            jnp.int32(stale),
        )

    # A loop of one turn or none, since a cond would copy the arrays.
    return *lax.fori_loop(0, jnp.int32(taken), write, (progress, census)), taken, need


def run_sparse(
    model: Any,
    graph: jraph.GraphsTuple,
    lists: list[Lists],
    rooms: tuple[int, ...],
    carry: tuple[Progress, Census],
    until: Any,
) -> tuple[Progress, Census]:
    """Each room takes the step that the one before refused, and any more that need it."""

    def in_room(room: int, smaller: int, loop: tuple) -> tuple:
        progress, census, taken, need = _sparse_step(model, graph, lists, room, *loop[:2])
        return progress, census, ~taken, taken & (need > smaller) & base.going(progress, until)

    def densely(loop: tuple) -> tuple:
        progress = model.step(graph, loop[0])
        return progress, take_census(model.spec, graph, progress.snapshot.states), jnp.bool(False)

    def climb(carry: tuple[Progress, Census]) -> tuple[Progress, Census]:
        loop = *carry, jnp.bool(True)  # the last says whether a step is still to be taken
        for room, smaller in zip(rooms, (-1, *rooms), strict=False):
            body = functools.partial(in_room, room, smaller)
            loop = lax.while_loop(lambda loop: loop[3], body, (*loop, loop[2]))[:3]
        return lax.while_loop(lambda loop: loop[2], densely, loop)[:2]

    return lax.while_loop(lambda carry: base.going(carry[0], until), climb, carry)
