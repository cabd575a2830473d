"""The value of a game tree, by alpha-beta search (Knuth and Moore, 1975), over three outcomes.

Edges run from a position to those after each move. A position is open, or is a loss, a draw or a
win for the player at the root. She is sure of `alpha`, and her opponent can hold her to `beta`.
Once these meet, the position's other moves are cut off. A call returns its `value`.
"""

from typing import Any

import networkx as nx
import numpy as np

from clrs_stack.graphs import Graph
from clrs_stack.spec import Edges, Final, Frame, GraphClass, NodeClass, Operation, Pointer
from clrs_stack.stack import NOOP, POP, PUSH
from clrs_stack.traces import Algorithm, Answer, Call, Names

OPEN, LOSS, DRAW, WIN, SEARCHED = range(5)
OUTCOMES = "open", "loss", "draw", "win"
FIRST, SECOND = range(2)

TABLE = {
    "edges": Edges(),
    "outcome": NodeClass(5, (*OUTCOMES, "searched"), given=True),
    "player": GraphClass(2),
    "alpha": GraphClass(3, OUTCOMES[LOSS:]),
    "beta": GraphClass(3, OUTCOMES[LOSS:]),
    "returned": GraphClass(4, OUTCOMES),
    "u": Pointer(),
    "parent": Pointer(optional=True),
    "stack_op": Operation(),
    "frame": Frame(("parent", "alpha", "beta")),
    "value": Final("returned"),
    "positions": Final("outcome"),
}


def _root(graph: Graph) -> int:
    return int(np.bincount(graph.edges[:, 1], minlength=graph.n).argmin())


def search(graph: Graph) -> Call:
    moves, outcome = graph.successors(), np.array(graph.classes)
    values: dict[int, int] = {}

    def visit(u: int, parent: int, player: int, alpha: int, beta: int) -> Call:
        def snapshot(op: int, returned: int = OPEN) -> dict:
            window = {"alpha": alpha - LOSS, "beta": beta - LOSS, "returned": returned}
            pointers = {"u": u, "parent": parent}
            return {"outcome": outcome, "player": player, "stack_op": op} | window | pointers

        yield snapshot(PUSH if parent >= 0 else NOOP)
        is_open, values[u] = outcome[u] == OPEN, min(outcome[u], WIN)
        for v in moves[u] if is_open else ():
            if alpha < beta and v not in values:
                yield visit(v, u, 1 - player, alpha, beta)
                if player == FIRST:
                    alpha = max(alpha, values[v])
                else:
                    beta = min(beta, values[v])
                yield snapshot(POP)
        if is_open:
            values[u] = alpha if player == FIRST else beta
        outcome[u] = SEARCHED
        yield snapshot(NOOP, values[u])

    return visit(_root(graph), -1, FIRST, LOSS, WIN)


def _best_move_last(rng: np.random.Generator, graph: Graph) -> Answer:
    """Values, from the root down, that leave the search little to cut off."""
    values = rng.integers(LOSS, WIN + 1, graph.n)
    players = np.full(graph.n, FIRST)
    for u, after in nx.bfs_successors(graph.networkx(), _root(graph)):
        worse = range(LOSS, values[u]) if players[u] == FIRST else range(values[u] + 1, WIN + 1)
        values[after] = rng.choice(worse or [values[u]], len(after))
        values[after[-1:]], players[after] = values[u], 1 - players[u]
    return values


def outcomes(rng: np.random.Generator, graph: Graph) -> Answer:
    """At the leaves, and now and then at an inner node. Half the trees have them at random."""
    at_random = rng.choice([LOSS, DRAW, WIN], graph.n, p=rng.dirichlet([2, 2, 2]))
    drawn = at_random if rng.random() < 0.5 else _best_move_last(rng, graph)
    is_leaf = np.bincount(graph.edges[:, 0], minlength=graph.n) == 0
    return np.where(is_leaf | (rng.random(graph.n) < 0.25 / graph.n), drawn, OPEN)


def unfit(graph: Graph) -> str | None:
    if not nx.is_arborescence(graph.networkx()):
        return "not_a_tree"
    leaves = np.setdiff1d(np.arange(graph.n), graph.edges[:, 0])
    classes = np.asarray(graph.classes)
    return "unfinished" if OPEN in classes[leaves] or SEARCHED in classes else None


def agrees_with_minimax(graph: Graph, value: int, positions: Answer) -> bool:
    """Minimax looks at every position, with no cut-offs."""
    if unfit(graph):
        return False
    moves, values = graph.successors(), np.array(graph.classes)
    depths = nx.single_source_shortest_path_length(graph.networkx(), root := _root(graph))
    for u in sorted(depths, key=depths.__getitem__, reverse=True):
        if values[u] == OPEN:
            values[u] = (min if depths[u] % 2 else max)(values[moves[u]])
    return bool(value == values[root])


def show(value: int, names: Names, positions: Answer) -> dict[str, Any]:
    return {"value": OUTCOMES[value], "searched": int((positions == SEARCHED).sum())}


ALPHA_BETA = Algorithm(
    search,
    table=TABLE,
    check=agrees_with_minimax,
    show=show,
    cap=lambda graph: 4 * graph.n,
    unfit=unfit,
    classes=outcomes,
)
