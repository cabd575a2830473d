"""Depth-first search (Cormen et al.), with the hints of Jürß and Jayalath (2023).

Roots and neighbours are taken in index order. The answer is each node's parent; a root is its own.
"""

import networkx as nx
import numpy as np

from clrs_stack.graphs import Graph
from clrs_stack.spec import Collected, Edges, Operation, Pointer, Scalar
from clrs_stack.stack import NOOP, POP, PUSH
from clrs_stack.traces import BLACK, COLOR, GREY, WHITE, Algorithm, Answer, Call

TABLE = {
    "edges": Edges(),
    "color": COLOR,
    "u": Pointer(),
    "u_pi": Pointer(),
    "u_v": Pointer(),
    "u_d": Scalar(),
    "u_f": Scalar(),
    "time": Scalar(),
    "stack_op": Operation(),
    "parents": Collected("u", "u_pi"),
}


def search(graph: Graph) -> Call:
    successors, color, time = graph.successors(), np.full(graph.n, WHITE, np.int8), 0

    def snapshot(op: int, u: int, parent: int, v: int, found: int = 0, done: int = 0) -> dict:
        clocks = {"u_d": found, "u_f": done, "time": time}
        return {"color": color, "stack_op": op, "u": u, "u_pi": parent, "u_v": v} | clocks

    def visit(u: int, parent: int) -> Call:
        nonlocal time
        color[u] = GREY
        found = time = time + 1
        yield snapshot(NOOP, u, parent, u, found)
        for v in successors[u]:
            if color[v] == WHITE:
                color[v] = GREY
                yield snapshot(PUSH, u, parent, v, found)
                yield visit(v, u)
        color[u] = BLACK
        time += 1
        yield snapshot(POP, u, parent, u, found, time)

    for root in range(graph.n):
        if color[root] == WHITE:
            yield snapshot(NOOP, root, root, root)
            yield visit(root, root)


def agrees_with_networkx(graph: Graph, parents: Answer) -> bool:
    found = nx.dfs_predecessors(network := graph.networkx())
    return parents.tolist() == [found.get(node, node) for node in network]


def no_backtracking(graph: Graph) -> Answer:
    """Walk on to the first new neighbour; when there is none, start again from a new root."""
    successors, parents = graph.successors(), np.full(graph.n, -1)
    for root in range(graph.n):
        parent, u = root, root if parents[root] < 0 else None
        while u is not None:
            parents[u] = parent
            parent, u = u, next((v for v in successors[u] if parents[v] < 0), None)
    return parents


DFS = Algorithm(
    search,
    table=TABLE,
    cap=lambda graph: 4 * graph.n,
    check=agrees_with_networkx,
    baselines=(no_backtracking,),
)
