"""Two colours for a graph's nodes, such that every edge has both, or the finding that none do.

A depth-first search gives each node the other colour than its parent's. It stops at a node that
then has a neighbour of its own colour, since that edge closes a cycle of odd length.
"""

from typing import Any

import networkx as nx
import numpy as np

from clrs_stack.graphs import Graph
from clrs_stack.spec import Edges, Final, Frame, GraphClass, NodeClass, Operation, Pointer
from clrs_stack.stack import NOOP, POP, PUSH
from clrs_stack.traces import Algorithm, Answer, Call, Names

NONE, FIRST, SECOND = range(3)
UNKNOWN, BIPARTITE, ODD_CYCLE = range(3)

TABLE = {
    "edges": Edges(undirected=True),
    "colour": NodeClass(3, ("no side", "first side", "second side")),
    "side": GraphClass(2),
    "found": GraphClass(3),
    "u": Pointer(),
    "parent": Pointer(optional=True),
    "stack_op": Operation(),
    "frame": Frame(("parent",)),
    "colours": Final("colour"),
    "verdict": Final("found"),
}


def search(graph: Graph) -> Call:
    neighbours, colour = graph.successors(), np.full(graph.n, NONE)
    last: dict[str, Any] = {"colour": colour, "found": UNKNOWN}

    def snapshot(op: int, **changes: int) -> dict:
        last.update(changes, stack_op=op)
        return dict(last)

    def visit(u: int, parent: int, side: int) -> Call:
        colour[u] = FIRST + side
        yield snapshot(PUSH if parent >= 0 else NOOP, u=u, parent=parent, side=side)
        if colour[u] in colour[neighbours[u]]:
            yield snapshot(NOOP, found=ODD_CYCLE)
        for v in neighbours[u]:
            if colour[v] == NONE and last["found"] == UNKNOWN:
                yield visit(v, u, 1 - side)
                if last["found"] == UNKNOWN:
                    yield snapshot(POP, u=u, parent=parent, side=side)

    for root in range(graph.n):
        if colour[root] == NONE and last["found"] == UNKNOWN:
            yield visit(root, -1, 0)
    if last["found"] == UNKNOWN:
        yield snapshot(NOOP, found=BIPARTITE)


def show(colours: Answer, names: Names, verdict: int) -> dict[str, Any]:
    if verdict != BIPARTITE:
        return {"bipartite": False if verdict == ODD_CYCLE else None}
    sides = [[names[u] for u in np.flatnonzero(colours == x).tolist()] for x in (FIRST, SECOND)]
    return {"bipartite": True, "sides": sides}


def is_right(graph: Graph, colours: Answer, verdict: int) -> bool:
    if verdict != BIPARTITE:
        return verdict == ODD_CYCLE and not nx.is_bipartite(graph.networkx(nx.Graph))
    return NONE not in colours and bool(np.not_equal(*colours[graph.edges.T]).all())


TWO_COLOURING = Algorithm(
    search, table=TABLE, check=is_right, show=show, cap=lambda graph: 4 * graph.n
)
