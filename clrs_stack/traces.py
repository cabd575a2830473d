"""What a recursive algorithm declares, and the traces and answers that follow from it."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jraph
import numpy as np
from jaxtyping import Int

from clrs_stack.graphs import Graph
from clrs_stack.spec import NodeClass, Spec, Table, Written, apart, number, read_table
from clrs_stack.stack import NOOP

WHITE, GREY, BLACK = range(3)
COLOR = NodeClass(3, ("white", "grey", "black"))

# A call yields a dict of hints to take a snapshot, or another call to recurse into it.
Call = Iterator[Any]
Answer = Int[np.ndarray, " nodes"]
Outputs = dict[str, Any]  # by name, in the order of the table
Names = Sequence[Any]


@dataclasses.dataclass(frozen=True, eq=False)
class Algorithm:
    """A recursive algorithm, from whose traces a network learns.

    Attributes:
        run: the outermost call, as a generator. It yields a dict of hints to take a snapshot, or
            another such generator to recurse into it.
        table: the inputs, hints, frame and outputs, by name, from the kinds in `clrs_stack.spec`.
        check: whether an answer is right, by means other than `run`. It is given the graph and the
            table's first output, and any further outputs as keywords.
        baselines: simple rules to score beside a network.
        show: maps the first output, the nodes' names and any further outputs, as keywords, to what
            `solve` prints. By default, that is each output with its nodes and classes by name.
        cap: the most steps for an input, unless the user says.
        unfit: one word for why an input has no answer, or None.
        classes: draws the classes of a generated graph's nodes, if the table has one that is
            `given`, from a NumPy generator and the graph. By default, all are equally likely.
    """

    run: Callable[[Graph], Call]
    table: Table
    check: Callable[..., bool] | None = None
    baselines: tuple[Callable[[Graph], Answer], ...] = ()
    show: Callable[..., dict[str, Any]] | None = None
    cap: Callable[[Graph], int] = lambda graph: graph.n**2 + 16 * graph.n
    unfit: Callable[[Graph], str | None] = lambda graph: None
    classes: Callable[[np.random.Generator, Graph], Answer] | None = None

    @functools.cached_property
    def spec(self) -> Spec:
        return read_table(self.table)

    def shown(self, outputs: Outputs, names: Names) -> dict[str, Any]:
        (_, first), *further = outputs.items()
        if self.show:
            return self.show(first, names, **dict(further))
        return {name: _named(self.spec, name, x, names) for name, x in outputs.items()}

    def accepts(self, graph: Graph, outputs: Outputs) -> bool:
        (_, first), *further = outputs.items()
        return not self.check or bool(self.check(graph, first, **dict(further)))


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


def _named(spec: Spec, output: str, value: Any, names: Names) -> Any:
    row = spec.classes_of(output)
    meanings = (row.names or range(row.classes)) if row else names
    said = [meanings[x] if x >= 0 else None for x in np.ravel(value).tolist()]
    return dict(zip(names, said, strict=True)) if np.ndim(value) else said[0]


def snapshots(algorithm: Algorithm, graph: Graph) -> Iterator[dict[str, Any]]:
    """Run the calls on a list, clear of Python's recursion limit. Nodes' hints are live arrays."""
    calls = [algorithm.run(graph)]
    given = {name: graph.classes} if (name := algorithm.spec.given) else {}
    while calls:
        event = next(calls[-1], None)
        if event is None:
            calls.pop()
        elif isinstance(event, dict):
            yield given | event
        else:
            calls.append(event)


def trace(algorithm: Algorithm, graph: Graph) -> dict[str, np.ndarray]:
    """Every hint at every step."""
    live = algorithm.spec.node_classes
    taken = [x | {name: x[name].copy() for name in live} for x in snapshots(algorithm, graph)]
    classes = live | algorithm.spec.graph_classes  # as wide as their numbers together need
    return {
        name: np.array([hints[name] for hints in taken], np.int32 if name in classes else None)
        for name in taken[0]
    }


def blank_answer(output: Written, nodes: int, xp: Any = np) -> Any:
    return xp.arange(nodes, dtype=np.int32) if output.swaps else xp.full(nodes, -1, np.int32)


def write(spec: Spec, written: Sequence[Answer], hints: dict[str, Any]) -> None:
    """What one snapshot does to the outputs that are written on the way."""
    for output, answer in zip(spec.written, written, strict=True):
        a, b = hints[spec.pointers[output.a]], hints[spec.pointers[output.b]]
        if a >= 0 and output.writes[number(spec.graph_classes, hints)]:
            if not output.swaps:
                answer[a] = b
            elif b >= 0:
                answer[a], answer[b] = answer[b], answer[a]


def hints_of(spec: Spec, snapshot: Snapshot) -> dict[str, Any]:
    """A snapshot's classes, pointers and operation, by their names in the table."""
    classes = apart(spec.node_classes, snapshot.states) | apart(spec.graph_classes, snapshot.mode)
    pointers = {name: snapshot.pointers[..., i] for i, name in enumerate(spec.pointers)}
    return classes | pointers | {spec.operation: snapshot.operation}


def outputs_of(spec: Spec, written: Sequence[Any], last: dict[str, Any]) -> Outputs:
    found = {output.name: answer for output, answer in zip(spec.written, written, strict=True)}
    found |= {name: last[hint] for name, hint in spec.finals}
    return {name: found[name] for name in spec.outputs}


def blank_outputs(spec: Spec) -> Outputs:
    """Of a graph with no nodes."""
    none = np.zeros(0, int)
    last = Snapshot(none, np.full(len(spec.pointers), -1), none, NOOP, 0)
    return outputs_of(spec, [none] * len(spec.written), hints_of(spec, last))


def true_outputs(algorithm: Algorithm, graph: Graph) -> Outputs:
    spec, last = algorithm.spec, {}
    written = [blank_answer(output, graph.n) for output in spec.written]
    for hints in snapshots(algorithm, graph):
        write(spec, written, hints)
        last = {hint: np.array(hints[hint]) for _, hint in spec.finals}
    return outputs_of(spec, written, last)


def true_answer(algorithm: Algorithm, graph: Graph) -> Answer:
    """The first output."""
    return true_outputs(algorithm, graph)[algorithm.spec.outputs[0]]


def blank(spec: Spec, graph: jraph.GraphsTuple, xp: Any = np) -> Snapshot:
    """What a network sees of a padded graph before its first step, in NumPy or `jax.numpy`."""
    classes = dict.fromkeys(spec.node_classes, 0)
    if spec.given:
        classes[spec.given] = graph.globals["classes"]
    return Snapshot(
        xp.zeros(graph.nodes.shape, np.int32) + number(spec.node_classes, classes),
        np.full(len(spec.pointers), -1, np.int32),
        np.zeros(len(spec.scalars), np.float32),
        np.int32(NOOP),
        np.int32(0),
    )


def padded_trace(
    spec: Spec, hints: dict[str, np.ndarray], graph: jraph.GraphsTuple, length: int
) -> Snapshot:
    """The blank snapshot, the trace, and more blank ones up to `length` after the first."""
    rows = Snapshot(*(np.repeat([x], length + 1, axis=0) for x in blank(spec, graph)))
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
