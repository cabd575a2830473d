"""A user's graph or numbers with their names, from any source, and the limits on them."""

import math
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import jraph
import networkx as nx
import numpy as np

from adrnn_jax.base.graph_files import Listing, check_size, from_rows
from clrs_stack.graphs import Graph
from clrs_stack.spec import Spec

MOST_NUMBERS = 50_000


class NamedGraph(NamedTuple):
    """An undirected graph has each edge both ways. A row's names are its numbers.

    Attributes:
        dropped: the lines of its file that were left out, other than comments and a known header.
        classes: what it gave as each node's class, by number or by name.
        format: that in which its file was read.
    """

    graph: Graph
    names: list[Any]
    undirected: bool = False
    dropped: Sequence[int] = ()
    format: str = ""
    classes: Sequence[Any] | None = None

    def as_undirected(self) -> "NamedGraph":
        return self._replace(graph=self.graph.undirected(), undirected=True)

    def as_taken(self, spec: Spec) -> "NamedGraph":
        """As an algorithm reads it: perhaps undirected, and with any classes as numbers."""
        named = self.as_undirected() if spec.undirected else self
        if not spec.given:
            return named
        row = spec.node_classes[spec.given]
        choices = list(row.names or range(row.classes))
        if self.classes is None or len(self.classes) != self.graph.n:
            raise ValueError(
                f"has no {spec.given} for each node; give a JSON list of classes, or in NetworkX "
                f"the attribute {spec.given!r}, from {choices}"
            )
        numbers = {None: 0} | {
            x: i for kind in (choices, range(row.classes)) for i, x in enumerate(kind)
        }
        said = [x.lower() if isinstance(x, str) and x not in numbers else x for x in self.classes]
        if odd := [x for x in said if not isinstance(x, Hashable) or x not in numbers]:
            raise ValueError(f"has the {spec.given} {odd[0]!r:.40}; give one of {choices}")
        classes = np.array([numbers[x] for x in said], int)
        return named._replace(graph=named.graph._replace(classes=classes))

    def as_read(self) -> dict[str, Any]:
        senders, receivers = self.graph.edges.T
        edges = int((senders <= receivers).sum()) if self.undirected else len(senders)
        read: dict[str, Any] = {"nodes": self.graph.n, "edges": 0}
        if self.graph.values is None:
            read |= {"edges": edges, "directed": not self.undirected}
        of_file = {"format": self.format, "dropped_lines": list(self.dropped)}
        return read | {key: value for key, value in of_file.items() if value}


def from_listing(listing: Listing) -> NamedGraph:
    graph = Graph.of(len(listing.names), listing.edges)
    named = NamedGraph(graph, listing.names, dropped=listing.dropped, format=listing.format)
    return named.as_undirected() if listing.undirected else named


def _from_networkx(network: nx.Graph, attribute: str | None) -> NamedGraph:
    rows = [(node,) for node in network] + list(network.edges())
    named = from_listing(from_rows(rows, undirected=not network.is_directed()))
    classes = nx.get_node_attributes(network, attribute)
    return named._replace(classes=list(map(classes.get, named.names)) if classes else None)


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


def _from_jraph(batch: jraph.GraphsTuple, has_classes: bool) -> list[NamedGraph]:
    counts = np.ravel(batch.n_node).tolist()
    edges = np.column_stack([() if x is None else x for x in (batch.senders, batch.receivers)])
    parts = np.split(edges, np.cumsum(batch.n_edge))
    features = np.ravel(batch.nodes).tolist() if has_classes and batch.nodes is not None else None
    if features is not None and len(features) != sum(counts):
        raise ValueError("the nodes' features must be their classes; give one number for each")
    found = []
    for n, first, part in zip(counts, np.cumsum([0, *counts]), parts, strict=False):
        check_size(n, len(part))
        if ((part < first) | (part >= first + n)).any():
            raise ValueError("an edge leaves its graph; n_node and n_edge must be as jraph.batch's")
        classes = None if features is None else features[first : first + n]
        found.append(NamedGraph(Graph.of(n, part - first), list(range(n)), classes=classes))
    return found


def from_python(problem: Any, spec: Spec) -> list[NamedGraph]:
    """Each graph of a batch by itself, as the algorithm takes it."""
    is_graph = isinstance(problem, nx.Graph | jraph.GraphsTuple)
    if spec.values and not is_graph and np.ndim(problem) == 1:
        return [
            from_numbers(problem.tolist() if hasattr(problem, "tolist") else problem).as_taken(spec)
        ]
    if spec.values or not is_graph:
        wanted = "a row of numbers" if spec.values else "a NetworkX graph or a jraph.GraphsTuple"
        raise ValueError(f"this model takes {wanted}, not this {type(problem).__name__}")
    if isinstance(problem, nx.Graph):
        return [_from_networkx(problem, spec.given).as_taken(spec)]
    return [named.as_taken(spec) for named in _from_jraph(problem, bool(spec.given))]
