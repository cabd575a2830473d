"""What a recursive algorithm declares, and the traces and answers that follow from it."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from clrs_stack.graphs import Graph
from clrs_stack.spec import (
    Collected,
    Edges,
    NodeClass,
    Operation,
    Pointer,
    Scalar,
    Spec,
    Table,
    number,
    read_table,
)
from clrs_stack.stack import NOOP

WHITE, GREY, BLACK = range(3)

# A call yields a dict of hints to take a snapshot, or another call to recurse into it.
Call = Iterator[Any]
Answer = Int[np.ndarray, " nodes"]
Names = Sequence[Any]


@dataclasses.dataclass(frozen=True, eq=False)
class Algorithm:
    """A recursive algorithm, from whose traces a network learns.

    Attributes:
        run: the outermost call, as a generator. It yields a dict of hints to take a snapshot, or
            another such generator to recurse into it.
        pointers: with `scalars` and `answer`, a short form of `table` for a search. Its hints are
            these, `color` and `stack_op`, and its first two pointers are `Collected` as `answer`.
        check: whether an answer is right, by means other than `run`.
        baselines: simple rules to score beside a network.
        table: the inputs, hints, frame and output, by name, from the kinds in `clrs_stack.spec`.
        show: maps an answer and the nodes' names to what `solve` prints, in place of a dict from
            name to name.
        cap: the most steps for an input, unless the user says.
        unfit: one word for why an input has no answer, or None.
    """

    run: Callable[[Graph], Call]
    pointers: tuple[str, ...] = ()
    scalars: tuple[str, ...] = ()
    answer: str = ""
    check: Callable[[Graph, Answer], bool] | None = None
    baselines: tuple[Callable[[Graph], Answer], ...] = ()
    table: Table | None = None
    show: Callable[[Answer, Names], dict[str, Any]] | None = None
    cap: Callable[[Graph], int] = lambda graph: graph.n**2 + 16 * graph.n
    unfit: Callable[[Graph], str | None] = lambda graph: None

    @functools.cached_property
    def spec(self) -> Spec:
        if self.table:
            return read_table(self.table)
        return read_table(
            {"edges": Edges(), "color": NodeClass(3), "stack_op": Operation()}
            | dict.fromkeys(self.pointers, Pointer())
            | dict.fromkeys(self.scalars, Scalar())
            | {self.answer: Collected(*self.pointers[:2])}  # type: ignore[arg-type]
        )

    def shown(self, answer: Answer, names: Names) -> dict[str, Any]:
        return self.show(answer, names) if self.show else {self.spec.output: by_name(answer, names)}


class Snapshot(NamedTuple):
    """The hints of one step, or of many along leading axes. A pointer of -1 names no node."""

    states: Any
    pointers: Any
    scalars: Any
    operation: Any
    mode: Any


def by_name(answer: Answer, names: Names) -> dict[Any, Any]:
    pointed = (names[node] if node >= 0 else None for node in answer.tolist())
    return dict(zip(names, pointed, strict=True))


def snapshots(algorithm: Algorithm, graph: Graph) -> Iterator[dict[str, Any]]:
    """Run the calls on a list, clear of Python's recursion limit. Nodes' hints are live arrays."""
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
    live = [name for name, _ in algorithm.spec.node_classes]
    taken = [x | {name: x[name].copy() for name in live} for x in snapshots(algorithm, graph)]
    return {name: np.array([hints[name] for hints in taken]) for name in taken[0]}


def blank_answer(spec: Spec, nodes: int, xp: Any = np) -> Any:
    return xp.arange(nodes) if spec.swaps else xp.full(nodes, -1, int)


def true_answer(algorithm: Algorithm, graph: Graph) -> Answer:
    spec, answer = algorithm.spec, blank_answer(algorithm.spec, graph.n)
    for hints in snapshots(algorithm, graph):
        a, b = (hints[spec.pointers[i]] for i in spec.written)
        if a >= 0 and spec.writes[number(spec.graph_classes, hints)]:
            if not spec.swaps:
                answer[a] = b
            elif b >= 0:
                answer[a], answer[b] = answer[b], answer[a]
    return answer


def blank(spec: Spec, nodes: int, xp: Any = np) -> Snapshot:
    """What a network sees before its first step, made with NumPy or `jax.numpy`."""
    return Snapshot(
        xp.zeros(nodes, np.int32),
        np.full(len(spec.pointers), -1, np.int32),
        np.zeros(len(spec.scalars), np.float32),
        np.int32(NOOP),
        np.int32(0),
    )


def padded_trace(spec: Spec, hints: dict[str, np.ndarray], nodes: int, length: int) -> Snapshot:
    """The blank snapshot, the trace, and more blank ones up to `length` after the first."""
    rows = Snapshot(*(np.repeat([x], length + 1, axis=0) for x in blank(spec, nodes)))
    taken = slice(1, len(hints[spec.operation]) + 1)
    if spec.node_classes:
        states = number(spec.node_classes, hints)
        rows.states[taken, : states.shape[1]] = states
    rows.operation[taken], rows.mode[taken] = (
        hints[spec.operation],
        number(spec.graph_classes, hints),
    )
    for table, names in [(rows.pointers, spec.pointers), (rows.scalars, spec.scalars)]:
        for column, name in enumerate(names):
            table[taken, column] = hints[name]
    return rows
