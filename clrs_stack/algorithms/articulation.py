"""Articulation points, by low links (Hopcroft and Tarjan, 1973).

A node's `low` is the earliest node next to its subtree, and a call returns it. A node is a cut if
it is a child's `low`; a root, if it has a second child.
"""

from typing import Any

import networkx as nx
import numpy as np

from clrs_stack.graphs import Graph
from clrs_stack.spec import Collected, Edges, Frame, GraphClass, NodeClass, Operation, Pointer
from clrs_stack.stack import NOOP, POP, PUSH
from clrs_stack.traces import Algorithm, Answer, Call, Names

ENTERED, RESUMED, FINISHED, CUT = range(4)

TABLE = {
    "edges": Edges(undirected=True),
    "seen": NodeClass(2, ("unseen", "seen")),
    "phase": GraphClass(4),
    "u": Pointer(),
    "parent": Pointer(optional=True),
    "low": Pointer(optional=True, order="u"),
    "stack_op": Operation(),
    "frame": Frame(("parent", "low")),
    "articulation_points": Collected("u", "u", when=("phase", CUT)),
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
                if parent < 0 and u in low:
                    yield snapshot(CUT)
                yield visit(v, u)
                low[u] = min(low.get(u, low[v]), low[v], key=found.__getitem__)
                yield snapshot(CUT if low[v] == u and parent >= 0 else RESUMED, POP)
        low[u] = min([u, low.get(u, u), *neighbours[u]], key=found.__getitem__)
        yield snapshot(FINISHED)

    for root in range(graph.n):
        if not seen[root]:
            yield visit(root, -1)


def show(cuts: Answer, names: Names) -> dict[str, Any]:
    return {"articulation_points": [names[u] for u in np.flatnonzero(cuts >= 0).tolist()]}


def agrees_with_networkx(graph: Graph, cuts: Answer) -> bool:
    true = sorted(nx.articulation_points(graph.networkx(nx.Graph)))
    return np.flatnonzero(cuts >= 0).tolist() == true


ARTICULATION = Algorithm(
    search, table=TABLE, check=agrees_with_networkx, show=show, cap=lambda graph: 6 * graph.n
)
