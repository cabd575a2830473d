"""Topological sort (Cormen et al.): as each node finishes, it goes to the head of a linked list.

The answer is each node's follower in that list; the last node is its own.
"""

import numpy as np

from clrs_stack.graphs import Graph
from clrs_stack.stack import NOOP, POP, PUSH
from clrs_stack.traces import BLACK, GREY, WHITE, Algorithm, Answer, Call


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


def is_sorted(graph: Graph, followers: Answer) -> bool:
    """Whether the list holds every node once, and every edge points down it."""
    nodes = np.arange(graph.n)
    order = np.setdiff1d(nodes, followers[followers != nodes])[:1].tolist()
    while 0 < len(order) < graph.n:
        order.append(followers[order[-1]])
    if sorted(order) != nodes.tolist() or followers[order[-1]] != order[-1]:
        return False
    earlier, later = np.argsort(order)[graph.edges.T]
    return bool((earlier < later).all())


TOPOLOGICAL_SORT = Algorithm(
    sort,
    pointers=("u", "follower", "caller", "v", "head"),
    scalars=(),
    answer="followers",
    check=is_sorted,
)
