"""Bridges, by low links (Tarjan, 1974).

A node's `low` is the earliest node that its subtree reaches, other than by the edge from its
parent. If that is the node itself, the edge is a bridge. A call returns its `low`.
"""

from typing import Any

import networkx as nx
import numpy as np

from clrs_stack.graphs import Graph
from clrs_stack.spec import Collected, Edges, Frame, GraphClass, NodeClass, Operation, Pointer
from clrs_stack.stack import NOOP, POP, PUSH
from clrs_stack.traces import Algorithm, Answer, Call, Names

ENTERED, RESUMED, FINISHED, BRIDGE = range(4)

TABLE = {
    "edges": Edges(undirected=True),
    "seen": NodeClass(2, ("unseen", "seen")),
    "phase": GraphClass(4),
    "u": Pointer(),
    "parent": Pointer(optional=True),
    "low": Pointer(optional=True, order="u"),
    "stack_op": Operation(),
    "frame": Frame(("parent", "low")),
    "bridges": Collected("u", "parent", when=("phase", BRIDGE)),
}


def search(graph: Graph) -> Call:
    neighbours, seen = graph.successors(), np.zeros(graph.n, np.int8)
    found: dict[int, int] = {}  # in what order
    low: dict[int, int] = {}

    def visit(u: int, parent: int) -> Call:
        def snapshot(phase: int, op: int = NOOP) -> dict:
            pointers = {"u": u, "parent": parent, "low": low.get(u, -1)}
            return {"seen": seen, "phase": phase, "stack_op": op} | pointers

        seen[u], found[u] = 1, len(found)
        yield snapshot(ENTERED, PUSH if parent >= 0 else NOOP)
        for v in neighbours[u]:
            if not seen[v]:
                yield visit(v, u)
                low[u] = min(low.get(u, low[v]), low[v], key=found.__getitem__)
                yield snapshot(RESUMED, POP)
        reached = [u, low.get(u, u), *(v for v in neighbours[u] if v != parent)]
        low[u] = min(reached, key=found.__getitem__)
        yield snapshot(FINISHED)
        if low[u] == u and parent >= 0:
            yield snapshot(BRIDGE)

    for root in range(graph.n):
        if not seen[root]:
            yield visit(root, -1)


def show(parents: Answer, names: Names) -> dict[str, Any]:
    pairs = sorted(sorted([u, parent]) for u, parent in enumerate(parents.tolist()) if parent >= 0)
    return {"bridges": [[names[a], names[b]] for a, b in pairs]}


def agrees_with_networkx(graph: Graph, parents: Answer) -> bool:
    true = sorted(map(sorted, nx.bridges(graph.networkx(nx.Graph))))
    return show(parents, range(graph.n))["bridges"] == true


BRIDGES = Algorithm(
    search, table=TABLE, check=agrees_with_networkx, show=show, cap=lambda graph: 6 * graph.n
)
