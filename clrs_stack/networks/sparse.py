"""The driver "sparse", under which a step of the exact network reads only the named nodes' edges.

A node that no pointer or frame names, and that hears from none that is, has only its *kind* to go
by: its own state, and which states it hears. All nodes of one kind compute the same. So a step runs
the network on a small graph: the named nodes, their neighbours unless they are hubs, and the first
two of each kind. If a pointer goes by the order of naming, the earliest of each kind joins them.
A step that changes a whole kind is taken densely.
"""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import jraph
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int

from clrs_stack.graphs import Graph
from clrs_stack.networks import base
from clrs_stack.networks import census as counting
from clrs_stack.networks.base import Progress
from clrs_stack.networks.census import Census, Ids, Lists, count_kinds
from clrs_stack.spec import Spec

MOST_KINDS, MOST_HUBS = 200, 3
MOST_CHANGES = 2  # of nodes' states, in a sparse step
SMALLEST, GROWTH = 32, 8  # the least room for edges, and its factor from one loop to the next


class Sizes(NamedTuple):
    """The driver's static shapes.

    Attributes:
        rooms: for the named nodes' edges, from the usual need upward.
        hubs: how many the census holds.
    """

    rooms: tuple[int, ...]
    hubs: int


def sizes(model: Any, graph: Graph) -> Sizes | None:
    """None if this driver cannot serve."""
    spec = model.spec
    if not hasattr(model, "move") or count_kinds(spec) > MOST_KINDS:
        return None
    degrees = np.sort(np.bincount(graph.edges[:, : 1 + spec.replies].T.ravel(), minlength=1))[::-1]
    rooms = [SMALLEST]
    while rooms[0] < 4 * len(graph.edges) / graph.n:
        rooms[0] *= GROWTH
    hubs = min(MOST_HUBS, int((degrees > rooms[0]).sum()))
    while hubs > 1 and count_kinds(spec, hubs) > MOST_KINDS:
        hubs -= 1
    most = degrees[hubs : hubs + len(spec.pointers) + model.slots + MOST_CHANGES].sum()
    while rooms[-1] < most and GROWTH * rooms[-1] < len(graph.edges) / 4:
        rooms.append(GROWTH * rooms[-1])
    if hubs and rooms[-1] < count_kinds(spec, hubs):  # a room holds as many kinds as edges
        rooms.append(GROWTH * rooms[-1])
    return Sizes(tuple(rooms), hubs)


def take_census(spec: Spec, sizes: Sizes, graph: jraph.GraphsTuple, progress: Progress) -> Census:
    return counting.take_census(spec, sizes.hubs, MOST_CHANGES, graph, progress)


def _distinct(ids: Ids, none: int) -> Ids:
    ids = jnp.sort(ids)
    return jnp.where(jnp.diff(ids, prepend=-1) > 0, ids, none)


def _named(progress: Progress, top: Array, census: Census) -> Ids:
    named = jnp.concatenate([progress.snapshot.pointers, top, census.stale])
    return _distinct(jnp.where(named < 0, len(census.counted), named), len(census.counted))


def _among(ids: Ids, others: Ids) -> Bool[Array, " some"]:
    return (ids[:, None] == others).any(1)


def _present(spec: Spec, census: Census, room: int) -> tuple[Array, Any]:
    """The kinds to look for, and the room that they need. Of those with hubs, few occur."""
    count, usual = len(census.register.tally), count_kinds(spec)
    if count <= (size := max(usual, room)):
        return jnp.arange(count), 0
    occurs = census.register.tally.max(1) > 0
    kinds = _distinct(jnp.where(occurs, jnp.arange(count), count), count)[:size]
    return kinds, jnp.where(occurs.sum() > usual, occurs.sum(), 0)


def _edges_from(named: Ids, lists: Lists, room: int, none: int) -> tuple[Ids, Ids, Array]:
    """The first so many edges of these nodes, and how many there are."""
    first, counts = lists.starts[named], lists.degree(named)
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
    named, hubs = _named(progress, top, census), census.hubs
    listed = jnp.where(_among(named, hubs), none, named)
    speakers, hearers, needs = zip(
        *(_edges_from(listed, x, room, none) for x in lists), strict=True
    )
    ids = _distinct(jnp.concatenate([named, hubs, *hearers]), none)
    present, room_for_kinds = _present(spec, census, room)
    if census.ranking:
        ids = jnp.append(ids, counting.earliest_of_each(census.ranking, present, ids))
    ids = jnp.append(ids, counting.first_of_each(census, present, ids))
    seconds = counting.first_of_each(census, present, ids)  # a pointer may name only the first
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
    hubs_heard, slots = census.hubs_heard[ids] * real, np.arange(len(hubs))[:, None]
    for direction, (speaker, hearer) in enumerate(edges):
        hears = (hubs_heard & counting.hub_bit(spec, slots, direction)) > 0
        from_hubs = (
            jnp.where(hears, x, count + spec.states)
            for x in (local(hubs)[:, None], np.arange(count))
        )
        edges[direction] = jnp.append(speaker, next(from_hubs)), jnp.append(hearer, next(from_hubs))
    move = model.move(
        _small_graph(spec, real, edges, others),
        last._replace(
            states=jnp.append(states, np.arange(spec.states)), pointers=local(last.pointers, -1)
        ),
        local(top, -1),
        shared,
        jnp.pad(progress.memory.named_at[ids], (0, spec.states)),
    )
    new, kinds = (
        move.snapshot.states[:count],
        counting.kind(spec, states, others + said, hubs_heard),
    )
    changed, need = real & (new != states), functools.reduce(jnp.maximum, needs, room_for_kinds)
    stale = jnp.where(
        changed & (changed.cumsum() == 1 + np.arange(MOST_CHANGES)[:, None]), ids, none
    ).min(1)
    whole_kind = (stale[:, None] == seconds).any(where=seconds < none)
    taken = (need <= room) & (changed.sum() <= MOST_CHANGES) & ~whole_kind
    pointers, frame = (jnp.where(x < 0, -1, ids[x]) for x in (move.snapshot.pointers, move.frame))

    def write(_: Array, both: tuple[Progress, Census]) -> tuple[Progress, Census]:
        progress, census = both
        snapshot = move.snapshot._replace(
            states=progress.snapshot.states.at[ids].set(jnp.int32(new), mode="drop"),
            pointers=pointers,
        )
        census = counting.with_ranked(census, pointers[spec.order or 0])
        census = counting.with_kinds(census, ids, kinds)._replace(
            counted=census.counted.at[ids].set(states, mode="drop"),
            heard=census.heard.at[ids].set(others + said, mode="drop"),
            stale=jnp.int32(stale),
        )
        return model.commit(progress, move._replace(snapshot=snapshot, frame=frame)), census

    # A loop of one turn or none, since a cond would copy the arrays.
    return *lax.fori_loop(0, jnp.int32(taken), write, (progress, census)), taken, need


def _with_named_hubs(
    model: Any, graph: Any, lists: list[Lists], least: int, progress: Progress, census: Census
) -> Census:
    """The named nodes with the most edges, if over `least`, become hubs. Small ones give way."""
    named = _named(progress, model.seen(graph, progress)[0], census)

    def degree(ids: Ids) -> Array:
        return sum(x.degree(ids) for x in lists)  # type: ignore[return-value]

    def wanted(hubs: Ids) -> tuple[Array, Array, Array]:
        gains = jnp.where(_among(named, hubs), 0, degree(named))
        losses = jnp.where(_among(hubs, named), degree(hubs), 0)
        slot = jnp.where(losses == losses.min(), degree(hubs), base.NEVER).argmin()
        return gains.max() > jnp.maximum(least, losses.min()), slot, named[gains.argmax()]

    return lax.while_loop(
        lambda census: wanted(census.hubs)[0],
        lambda census: counting.with_hub(model.spec, lists, census, *wanted(census.hubs)[1:]),
        census,
    )


def run_sparse(
    model: Any,
    graph: jraph.GraphsTuple,
    lists: list[Lists],
    sizes: Sizes,
    carry: tuple[Progress, Census],
    until: Any,
) -> tuple[Progress, Census]:
    """Each room takes the step that the one before refused, and any more that need it."""

    def in_room(room: int, smaller: int, loop: tuple) -> tuple:
        progress, census, taken, need = _sparse_step(model, graph, lists, room, *loop[:2])
        stays = need > smaller if smaller < 0 or not sizes.hubs else False  # a new hub may serve
        return progress, census, ~taken, taken & stays & base.going(progress, until)

    def densely(loop: tuple) -> tuple:
        progress = model.step(graph, loop[0])
        census = take_census(model.spec, sizes, graph, progress)
        return progress, census, jnp.bool(False)

    def climb(carry: tuple[Progress, Census]) -> tuple[Progress, Census]:
        loop = *carry, jnp.bool(True)  # the last says whether a step is still to be taken
        for room, smaller in zip(sizes.rooms, (-1, *sizes.rooms), strict=False):
            body = functools.partial(in_room, room, smaller)
            loop = lax.while_loop(lambda loop: loop[3], body, (*loop, loop[2]))[:3]
            if sizes.hubs and smaller < 0:  # with new hubs, the smallest room tries again
                census = _with_named_hubs(model, graph, lists, room, *loop[:2])
                loop = loop[0], census, loop[2] & (census.hubs == loop[1].hubs).all()
        return lax.while_loop(lambda loop: loop[2], densely, loop)[:2]

    return lax.while_loop(lambda carry: base.going(carry[0], until), climb, carry)
