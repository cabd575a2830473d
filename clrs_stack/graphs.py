"""Directed graphs, and their padded jraph form."""

from typing import NamedTuple

import jraph
import numpy as np
from jaxtyping import Int

Edges = Int[np.ndarray, "edges 2"]


class Graph(NamedTuple):
    """Nodes 0 to n - 1, and edges as sorted (from, to) rows without repeats."""

    n: int
    edges: Edges

    @classmethod
    def of(cls, n: int, edges: object) -> "Graph":
        pairs = np.asarray(edges, np.int64).reshape(-1, 2)
        return cls(n, np.stack(np.divmod(np.unique(pairs @ [n, 1]), n), axis=1))

    def successors(self) -> list[list[int]]:
        ends = np.searchsorted(self.edges[:, 0], np.arange(1, self.n))
        return [row.tolist() for row in np.split(self.edges[:, 1], ends)]


def both_ways(edges: Edges) -> Edges:
    return np.concatenate([edges, edges[:, ::-1]])


def bucket(size: int) -> int:
    """The next of 4, 6, 8, 12, 16, 24, …, so that few shapes are compiled."""
    power = max(4, 1 << (size - 1).bit_length())
    return 3 * power // 4 if 4 < size <= 3 * power // 4 else power


def padded(graph: Graph, nodes: int, edges: int) -> jraph.GraphsTuple:
    """One graph whose node feature is "is real". Spare edges lead past the last node."""
    spare = np.broadcast_to([0, nodes], (edges - len(graph.edges), 2))
    senders, receivers = np.concatenate([graph.edges, spare]).astype(np.int32).T
    return jraph.GraphsTuple(
        nodes=np.arange(nodes) < graph.n,
        edges=None,
        senders=senders,
        receivers=receivers,
        globals=None,
        n_node=np.array([nodes], np.int32),
        n_edge=np.array([edges], np.int32),
    )
