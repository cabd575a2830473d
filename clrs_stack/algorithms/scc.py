"""Strongly connected components, by low links (Tarjan, 1972).

A node is open until it has its component. Its `low` is the earliest open node that its subtree
reaches, and a call returns it. If that is the node itself, it is the root of a component. In place
of Tarjan's second stack, a second search then gathers the open nodes that it reaches.
"""

from typing import Any

import networkx as nx
import numpy as np

from clrs_stack.graphs import Graph
from clrs_stack.spec import Collected, Edges, Frame, GraphClass, NodeClass, Operation, Pointer
from clrs_stack.stack import NOOP, POP, PUSH
from clrs_stack.traces import Algorithm, Answer, Call, Names

NEW, OPEN, PLACED = range(3)
SEARCHING, FINISHED, GATHERING = range(3)

TABLE = {
    "edges": Edges(),
    "status": NodeClass(3, ("new", "open", "placed")),
    "phase": GraphClass(3),
    "u": Pointer(),
    "parent": Pointer(optional=True),
    "low": Pointer(optional=True, order="u"),
    "stack_op": Operation(),
    "frame": Frame(("parent", "low")),
    "components": Collected("u", "low", when=("phase", GATHERING)),
}


def search(graph: Graph) -> Call:
    successors, status = graph.successors(), np.full(graph.n, NEW, np.int8)
    found: dict[int, int] = {}  # in what order
    low: dict[int, int] = {}

    def snapshot(phase: int, op: int, u: int, parent: int) -> dict:
        pointers = {"u": u, "parent": parent, "low": low.get(u, -1)}
        return {"status": status, "phase": phase, "stack_op": op} | pointers

    def gather(u: int, parent: int, root: int) -> Call:
        status[u], low[u] = PLACED, root
        yield snapshot(GATHERING, NOOP if u == root else PUSH, u, parent)
        for v in successors[u]:
            if status[v] == OPEN:
                yield gather(v, u, root)
                yield snapshot(GATHERING, POP, u, parent)

    def visit(u: int, parent: int) -> Call:
        status[u], found[u] = OPEN, len(found)
        yield snapshot(SEARCHING, PUSH if parent >= 0 else NOOP, u, parent)
        for v in successors[u]:
            if status[v] == NEW:
                yield visit(v, u)
                low[u] = min(low.get(u, low[v]), low[v], key=found.__getitem__)
                yield snapshot(SEARCHING, POP, u, parent)
        reached = [u, low.get(u, u), *(v for v in successors[u] if status[v] == OPEN)]
        low[u] = min(reached, key=found.__getitem__)
        yield snapshot(FINISHED, NOOP, u, parent)
        if low[u] == u:
            yield gather(u, parent, u)

    for root in range(graph.n):
        if status[root] == NEW:
            yield visit(root, -1)


def show(roots: Answer, names: Names) -> dict[str, Any]:
    components: dict[int, list] = {}
    for u in np.flatnonzero(roots >= 0).tolist():
        components.setdefault(roots[u], []).append(names[u])
    return {"components": list(components.values())}


def agrees_with_networkx(graph: Graph, roots: Answer) -> bool:
    true = sorted(map(sorted, nx.strongly_connected_components(graph.networkx())))
    return show(roots, range(graph.n))["components"] == true


SCC = Algorithm(
    search, table=TABLE, check=agrees_with_networkx, show=show, cap=lambda graph: 6 * graph.n
)
