"""What a recursive algorithm declares, and the traces and answers that follow from it."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from clrs_stack.graphs import Graph
from clrs_stack.stack import NOOP

WHITE, GREY, BLACK = range(3)
COLOURS = 3

# A call yields a dict of hints to take a snapshot, or another call to recurse into it.
Call = Iterator[Any]
Answer = Int[np.ndarray, " nodes"]


class Algorithm(NamedTuple):
    """Each snapshot has `color`, `stack_op`, and the pointers and scalars named here.

    Attributes:
        run: the outermost call. It takes at most 3 snapshots a node.
        pointers: hints that name one node. The answer is collected from the first two: at each
            snapshot, the second overwrites the row of the first.
        scalars: hints that count ticks.
        answer: what that answer is called.
        check: whether an answer is right, by means other than `run`.
        baselines: simple rules to score beside a network.
    """

    run: Callable[[Graph], Call]
    pointers: tuple[str, ...]
    scalars: tuple[str, ...]
    answer: str
    check: Callable[[Graph, Answer], bool]
    baselines: tuple[Callable[[Graph], Answer], ...] = ()


class Snapshot(NamedTuple):
    """The hints of one step, or of many along leading axes. A pointer of -1 names no node."""

    color: Any
    pointers: Any
    scalars: Any
    operation: Any


def snapshots(algorithm: Algorithm, graph: Graph) -> Iterator[dict[str, Any]]:
    """Run the calls on a list, clear of Python's recursion limit. `color` is a live array."""
    calls = [algorithm.run(graph)]
    while calls:
        event = next(calls[-1], None)
        if event is None:
            calls.pop()
        elif isinstance(event, dict):
            yield event
        else:
            calls.append(event)


def trace(algorithm: Algorithm, graph: Graph) -> dict[str, np.ndarray]:
    """Every hint at every step."""
    taken = [hints | {"color": hints["color"].copy()} for hints in snapshots(algorithm, graph)]
    return {name: np.array([hints[name] for hints in taken]) for name in taken[0]}


def true_answer(algorithm: Algorithm, graph: Graph) -> Answer:
    row, value = algorithm.pointers[:2]
    answer = np.arange(graph.n)
    for hints in snapshots(algorithm, graph):
        answer[hints[row]] = hints[value]
    return answer


def blank(algorithm: Algorithm, nodes: int, xp: Any = np) -> Snapshot:
    """What a network sees before its first step, made with NumPy or `jax.numpy`."""
    return Snapshot(
        xp.full(nodes, WHITE, np.int32),
        np.full(len(algorithm.pointers), -1, np.int32),
        np.zeros(len(algorithm.scalars), np.float32),
        np.int32(NOOP),
    )


def padded_trace(algorithm: Algorithm, graph: Graph, nodes: int) -> tuple[Snapshot, int]:
    """The blank snapshot and 3 · `nodes` more, and how many of those are real."""
    hints = trace(algorithm, graph)
    steps = len(hints["stack_op"])
    rows = Snapshot(*(np.repeat([x], 3 * nodes + 1, axis=0) for x in blank(algorithm, nodes)))
    rows.color[1 : steps + 1, : graph.n] = hints["color"]
    rows.operation[1 : steps + 1] = hints["stack_op"]
    for table, names in [(rows.pointers, algorithm.pointers), (rows.scalars, algorithm.scalars)]:
        for column, name in enumerate(names):
            table[1 : steps + 1, column] = hints[name]
    return rows, steps
