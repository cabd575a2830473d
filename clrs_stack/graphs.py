"""Directed graphs, rows of numbers, and their padded jraph form."""

from typing import NamedTuple

import jraph
import networkx as nx
import numpy as np
from jaxtyping import Float, Int, UInt32

Edges = Int[np.ndarray, "edges 2"]


class Graph(NamedTuple):
    """Nodes 0 to n - 1, and edges as sorted (from, to) rows without repeats.

    A row of numbers is a path through its places, with `values`. For an algorithm that is given a
    class on each node, `classes` has them.
    """

    n: int
    edges: Edges
    values: Float[np.ndarray, " nodes"] | None = None
    classes: Int[np.ndarray, " nodes"] | None = None

    @classmethod
    def of(cls, n: int, edges: object) -> "Graph":
        pairs = np.asarray(edges, np.int64).reshape(-1, 2)
        return cls(n, np.stack(np.divmod(np.unique(pairs @ [n, 1]), n), axis=1))

    @classmethod
    def row(cls, values: object) -> "Graph":
        numbers = np.asarray(values, np.float64)
        places = np.arange(len(numbers))
        return cls(len(numbers), np.stack([places[:-1], places[1:]], axis=1), numbers)

    def undirected(self) -> "Graph":
        return self._replace(edges=Graph.of(self.n, both_ways(self.edges)).edges)

    def networkx(self, kind: type[nx.Graph] = nx.DiGraph) -> nx.Graph:
        network = nx.empty_graph(self.n, kind)
        network.add_edges_from(self.edges.tolist())
        return network

    def successors(self) -> list[list[int]]:
        ends = np.searchsorted(self.edges[:, 0], np.arange(1, self.n))
        return [row.tolist() for row in np.split(self.edges[:, 1], ends)]


def both_ways(edges: Edges) -> Edges:
    return np.concatenate([edges, edges[:, ::-1]])


def bucket(size: int) -> int:
    """The next of 4, 6, 8, 12, 16, 24, …, so that few shapes are compiled."""
    power = max(4, 1 << (size - 1).bit_length())
    return 3 * power // 4 if 4 < size <= 3 * power // 4 else power


def words(values: Float[np.ndarray, " nodes"]) -> UInt32[np.ndarray, "nodes 2"]:
    """Each float64 as two words that compare as it does, since JAX would round it to float32."""
    bits = (values + 0.0).view(np.uint64)  # the sum makes −0 into 0
    bits = np.where(values < 0, ~bits, bits | np.uint64(2**63))
    return np.stack(np.divmod(bits, np.uint64(2**32)), axis=1).astype(np.uint32)


def padded(graph: Graph, nodes: int, edges: int) -> jraph.GraphsTuple:
    """One graph whose node feature is "is real", with any "words" and "classes" as globals.

    Spare edges lie past the last node.
    """
    spare = np.full((edges - len(graph.edges), 2), nodes)
    inputs = {}
    if graph.values is not None:
        inputs["words"] = words(np.pad(graph.values, (0, nodes - graph.n)))
    if graph.classes is not None:
        inputs["classes"] = np.pad(graph.classes, (0, nodes - graph.n)).astype(np.int32)
    senders, receivers = np.concatenate([graph.edges, spare]).astype(np.int32).T
    return jraph.GraphsTuple(
        nodes=np.arange(nodes) < graph.n,
        edges=None,
        senders=senders,
        receivers=receivers,
        globals=inputs,
        n_node=np.array([nodes], np.int32),
        n_edge=np.array([edges], np.int32),
    )
