"""A graph as its file lists it, which is what each reader gives, and the limits on it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

MOST_NODES = 500_000
MOST_EDGES = 3_000_000
MOST_BYTES = 64 * 2**20  # of one graph

Attributes = Mapping[str, Any]  # of one edge, by name


class Listing(NamedTuple):
    """Edges are in the file's order, with any repeats.

    Attributes:
        undirected: every edge runs both ways. Otherwise, one that does is listed in each direction.
        attributes: those of each edge, or nothing. Readers give a generator where they can, so that
            a caller that needs no weights neither waits for them nor meets their faults.
        dropped: the lines that were left out, other than comments and a known header.
        format: that in which the file was read.
    """

    names: list[Any]
    edges: Int[np.ndarray, "edges 2"]
    undirected: bool = False
    attributes: Iterable[Attributes] = ()
    dropped: Sequence[int] = ()
    format: str = ""


class Link(NamedTuple):
    """An edge as a file gives it, between two ids."""

    source: str | None
    target: str | None
    directed: bool


def check_size(nodes: int, edges: int) -> None:
    if nodes > MOST_NODES or edges > MOST_EDGES:
        raise ValueError(
            f"has over {MOST_NODES:,} nodes or {MOST_EDGES:,} edges; give a smaller graph"
        )


def check_count(what: str, stated: int, *found: float) -> None:
    """The count that a file states must be that found, in one of the ways of counting."""
    if stated not in found:
        remedy = "give each node that has no edge a line, or " * (
            what == "nodes" and stated > found[0]
        )
        raise ValueError(
            f"declares {stated:,} {what}, and has {found[0]:,}; give the whole file, or {remedy}"
            "mend the count"
        )


def from_rows(
    rows: Sequence[tuple], undirected: bool = False, attributes: Iterable[Attributes] = ()
) -> Listing:
    """From rows of one name or two. Whole numbers go in order of value, and names as first met."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    if not names:
        raise ValueError("has no nodes; give one edge a line, such as: a,b")
    check_size(len(names), len(rows) - len(names))
    if all(re.fullmatch(r"-?\d+", str(name)) for name in names):
        names.sort(key=int)
    index = {name: i for i, name in enumerate(names)}
    edges = [(index[row[0]], index[row[1]]) for row in rows if len(row) == 2]
    check_size(len(names), len(edges))
    return Listing(names, pairs_of(edges), undirected, attributes)


def from_declared(
    nodes: Sequence[tuple[str | None, str | None]],
    links: Sequence[Link],
    directed: bool,
    attributes: Iterable[Attributes],
) -> Listing:
    """From each node's id and label. Names are labels, unless a node lacks one or shares it.

    The graph is directed if any link is or, with none, as `directed` says.
    """
    names = dict(nodes)
    if None in names or len(names) < len(set(nodes)):
        raise ValueError("has a node with no id, or with another's; give each its own")
    if len(set(names.values()) - {None}) < len(names):
        names = {node: node for node in names}
    rows: list[tuple] = list(zip(names.values()))
    for source, target, _ in links:
        if source not in names or target not in names:
            raise ValueError(
                f"has an edge from {source!r:.40} to {target!r:.40}, and does not declare both as "
                "nodes; add the node, or mend the edge"
            )
        rows.append((names[source], names[target]))
    if not (any(link.directed for link in links) if links else directed):
        return from_rows(rows, True, attributes)
    rows += [(names[b], names[a]) for a, b, one_way in links if not one_way]
    return from_rows(rows, False, and_back(attributes, (link.directed for link in links)))


def and_back(attributes: Iterable[Attributes], directed: Iterable[bool]) -> Iterable[Attributes]:
    """Those of each edge, and then again of each undirected one, for its way back."""
    given = list(attributes)
    yield from given
    yield from (x for x, one_way in zip(given, directed, strict=False) if not one_way)


def pairs_of(edges: Any) -> Int[np.ndarray, "edges 2"]:
    return np.asarray(edges, np.int64).reshape(-1, 2)
