"""A user's graph or numbers with their names, from any source, and the limits on them."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import jraph
import networkx as nx
import numpy as np

from clrs_stack.graphs import Graph
from clrs_stack.spec import Spec

MOST_NODES = 500_000
MOST_EDGES = 3_000_000
MOST_NUMBERS = 50_000


class NamedGraph(NamedTuple):
    """An undirected graph has each edge both ways. A row's names are its numbers.

    Attributes:
        dropped: the lines of its file that were left out, other than comments and a known header.
        format: that in which its file was read.
    """

    graph: Graph
    names: list[Any]
    undirected: bool = False
    dropped: Sequence[int] = ()
    format: str = ""

    def as_undirected(self) -> "NamedGraph":
        return self._replace(graph=self.graph.undirected(), undirected=True)

    def as_read(self) -> dict[str, Any]:
        senders, receivers = self.graph.edges.T
        edges = int((senders <= receivers).sum()) if self.undirected else len(senders)
        read: dict[str, Any] = {"nodes": self.graph.n, "edges": 0}
        if self.graph.values is None:
            read |= {"edges": edges, "directed": not self.undirected}
        of_file = {"format": self.format, "dropped_lines": list(self.dropped)}
        return read | {key: value for key, value in of_file.items() if value}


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


def from_rows(rows: Sequence[tuple], undirected: bool = False) -> NamedGraph:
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
    named = NamedGraph(Graph.of(len(names), edges), names)
    return named.as_undirected() if undirected else named


def from_declared(
    nodes: Sequence[tuple[str | None, str | None]], links: Sequence[Link], directed: bool
) -> NamedGraph:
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
        return from_rows(rows, undirected=True)
    return from_rows(rows + [(names[b], names[a]) for a, b, one_way in links if not one_way])


def from_networkx(network: nx.Graph) -> NamedGraph:
    rows = [(node,) for node in network] + list(network.edges())
    return from_rows(rows, undirected=not network.is_directed())


def from_numbers(values: Iterable[Any]) -> NamedGraph:
    given = list(values)
    if not 0 < len(given) <= MOST_NUMBERS:
        count = f"over {MOST_NUMBERS:,}" if given else 0
        raise ValueError(f"has {count} numbers; give from 1 to {MOST_NUMBERS:,}")
    rounded: dict[float, Any] = {}
    for x in given:
        if isinstance(x, Integral) and (int(x).bit_length() > 1023 or int(float(x)) != x):
            raise ValueError(f"has {x}, which a 64-bit float would round; give smaller numbers")
        if not isinstance(x, Real | Decimal) or not math.isfinite(x):
            raise ValueError(f"has {x!s:.40}, which is not a finite number; leave it out")
        if (other := rounded.setdefault(float(x), x)) != x:
            raise ValueError(
                f"has {other!s:.40} and {x!s:.40}, which a 64-bit float would round to one; "
                "subtract what they share"
            )
    names = [float(x) if isinstance(x, Decimal) else x for x in given]
    return NamedGraph(Graph.row(names), names)


def _from_jraph(batch: jraph.GraphsTuple) -> list[NamedGraph]:
    counts = np.ravel(batch.n_node).tolist()
    edges = np.column_stack([() if x is None else x for x in (batch.senders, batch.receivers)])
    parts = np.split(edges, np.cumsum(batch.n_edge))
    found = []
    for n, first, part in zip(counts, np.cumsum([0, *counts]), parts, strict=False):
        check_size(n, len(part))
        if ((part < first) | (part >= first + n)).any():
            raise ValueError("an edge leaves its graph; n_node and n_edge must be as jraph.batch's")
        found.append(NamedGraph(Graph.of(n, part - first), list(range(n))))
    return found


def from_python(problem: Any, spec: Spec) -> list[NamedGraph]:
    """Each graph of a batch by itself, as the algorithm takes it."""
    is_graph = isinstance(problem, nx.Graph | jraph.GraphsTuple)
    if spec.values and not is_graph and np.ndim(problem) == 1:
        return [from_numbers(problem.tolist() if hasattr(problem, "tolist") else problem)]
    if spec.values or not is_graph:
        wanted = "a row of numbers" if spec.values else "a NetworkX graph or a jraph.GraphsTuple"
        raise ValueError(f"this model takes {wanted}, not this {type(problem).__name__}")
    found = [from_networkx(problem)] if isinstance(problem, nx.Graph) else _from_jraph(problem)
    return [named.as_undirected() if spec.undirected else named for named in found]
