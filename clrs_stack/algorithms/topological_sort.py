"""Topological sort (Cormen et al.): as each node finishes, it goes to the head of a linked list.

The answer is the list's first node, and each node's follower; the last node is its own.
"""

from typing import Any

import networkx as nx
import numpy as np

from clrs_stack.graphs import Graph
from clrs_stack.spec import Collected, Edges, Final, Operation, Pointer
from clrs_stack.stack import NOOP, POP, PUSH
from clrs_stack.traces import BLACK, COLOR, GREY, WHITE, Algorithm, Answer, Call, Names, by_name

TABLE = {
    "edges": Edges(),
    "color": COLOR,
    "u": Pointer(),
    "follower": Pointer(),
    "caller": Pointer(),
    "v": Pointer(),
    "head": Pointer(),
    "stack_op": Operation(),
    "followers": Collected("u", "follower"),
    "first": Final("head"),
}


def sort(graph: Graph) -> Call:
    successors, color = graph.successors(), np.full(graph.n, WHITE, np.int8)
    head = None

    def snapshot(op: int, u: int, caller: int, v: int, follower: int) -> dict:
        pointers = {"u": u, "follower": follower, "caller": caller, "v": v}
        return {"color": color, "stack_op": op, "head": u if head is None else head} | pointers

    def visit(u: int, caller: int) -> Call:
        nonlocal head
        color[u] = GREY
        yield snapshot(NOOP, u, caller, u, u)
        for v in successors[u]:
            if color[v] == WHITE:
                yield snapshot(PUSH, u, caller, v, u)
                yield visit(v, u)
        color[u] = BLACK
        follower, head = u if head is None else head, u
        yield snapshot(POP, u, caller, u, follower)

    for root in range(graph.n):
        if color[root] == WHITE:
            yield visit(root, root)


def _walk(followers: Answer, node: int) -> list[int]:
    """The list from this node, until it ends or comes round."""
    order: dict[int, None] = {}
    while 0 <= node < len(followers) and int(node) not in order:
        order[int(node)] = None
        node = followers[node]
    return list(order)


def is_sorted(graph: Graph, followers: Answer, first: int) -> bool:
    """Whether the list holds every node once, and every edge points down it."""
    order = _walk(followers, first)
    if len(order) < graph.n or followers[order[-1]] != order[-1]:
        return False
    earlier, later = np.argsort(order)[graph.edges.T]
    return bool((earlier < later).all())


def show(followers: Answer, names: Names, first: int) -> dict[str, Any]:
    order = [names[i] for i in _walk(followers, first)]
    return {"order": order, "followers": by_name(followers, names)}


TOPOLOGICAL_SORT = Algorithm(
    sort,
    table=TABLE,
    check=is_sorted,
    show=show,
    cap=lambda graph: 4 * graph.n,
    unfit=lambda graph: None if nx.is_directed_acyclic_graph(graph.networkx()) else "cyclic",
)
