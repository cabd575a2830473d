"""Check, before training, that an algorithm's traces fit its table and can be learned.

To the exact network, a node *looks like* its classes, the pointers and frame slots that name it,
and the set of those of the nodes that it hears. A snapshot looks like the set of its nodes, and the
graph's hints. No weights tell apart what looks alike, so a trace that needs them to is refused.
"""

import itertools
import textwrap
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from clrs_stack import traces
from clrs_stack.graphs import Graph, padded
from clrs_stack.spec import Spec
from clrs_stack.stack import POP, PUSH

MOST_SNAPSHOTS = 20_000  # of a small input
HALTING = ""  # in place of a hint's name

Hints = dict[str, Any]  # of plain numbers, and tuples of them


class Frame(NamedTuple):
    slots: dict[Hashable, int]  # the node in each
    classes: tuple[int, ...] | None


class Choice(NamedTuple):
    """What one hint becomes, in one snapshot, and all that the network has to go by."""

    hint: str
    seen: Any
    value: Any


class Place(NamedTuple):
    step: int
    graph: Graph

    def __str__(self) -> str:
        return f"snapshot {self.step} of {_described(self.graph)}"


class _Jump(Exception):
    """A pointer goes to a node that looks like an earlier one."""


def _described(graph: Graph) -> str:
    if graph.values is not None:
        return f"the row {textwrap.shorten(str(np.round(graph.values, 2).tolist()), 100)}"
    edges = textwrap.shorten(" ".join(f"{a}→{b}" for a, b in graph.edges.tolist()), 100)
    return f"a graph of {graph.n} nodes ({edges or 'no edges'})"


def _ranges(spec: Spec, n: int) -> dict[str, range]:
    classes = spec.node_classes | spec.graph_classes
    ranges = {name: range(row.classes) for name, row in classes.items()}
    return ranges | dict.fromkeys(spec.pointers, range(-1, n)) | {spec.operation: range(3)}


def _checked_trace(algorithm: traces.Algorithm, graph: Graph) -> list[Hints]:
    spec, taken = algorithm.spec, []
    ranges, per_node = _ranges(spec, graph.n), spec.node_classes
    for step, hints in enumerate(traces.snapshots(algorithm, graph), 1):
        if step > MOST_SNAPSHOTS:
            raise ValueError(f"it takes over {MOST_SNAPSHOTS:,} snapshots of {_described(graph)}")
        place = Place(step, graph)
        if missing := [name for name in [*ranges, *spec.scalars] if name not in hints]:
            raise ValueError(f"{place} lacks {missing[0]!r}; add it")
        taken.append({name: np.asarray(hints[name]).tolist() for name in ranges})
        for name, allowed in ranges.items():
            values = taken[-1][name] if name in per_node else [taken[-1][name]]
            shape = (graph.n,) if name in per_node else ()
            if np.shape(hints[name]) != shape or not all(x in allowed for x in values):
                raise ValueError(
                    f"{name!r} is {taken[-1][name]!s:.60} in {place}; give "
                    f"{'each node ' * bool(shape)}a whole number from "
                    f"{allowed[0]} to {allowed[-1]}"
                )
    if not taken:
        raise ValueError(f"it takes no snapshot of {_described(graph)}; yield a dict of hints")
    return taken


def _own(spec: Spec, hints: Hints, n: int) -> list[tuple]:
    """Each node's classes, and which pointers name it."""
    named = ([hints[name] == v for v in range(n)] for name in spec.pointers)
    return list(zip(*(hints[name] for name in spec.node_classes), *named, strict=True))


def _shared(spec: Spec, hints: Hints) -> tuple:
    return tuple(hints[name] for name in [*spec.graph_classes, spec.operation])


def _compared(spec: Spec, graph: Graph, order: traces.Answer, hints: Hints) -> Iterator[Any]:
    for a, b, places in spec.comparisons:
        pair = [hints[spec.pointers[i]] for i in (a, b)]
        x, y = pair if places else np.asarray(graph.values)[[order[i] for i in pair]]
        yield None if min(pair) < 0 else int(x > y) - int(x < y)


def _pushed(spec: Spec, last: Hints, new: Hints, n: int) -> Frame:
    if spec.frame is not None:
        slots: dict[Hashable, int] = {i: last[spec.pointers[i]] for i in spec.frame}
        return Frame(slots, tuple(last[name] for name in spec.frame_classes))
    # A learned frame might hold the first node of any look, so let it hold them all.
    return Frame({look: v for v, look in reversed(list(enumerate(_own(spec, new, n))))}, None)


def _blank(spec: Spec, graph: Graph) -> Hints:
    first = traces.blank(spec, padded(graph, graph.n, len(graph.edges)))
    return {name: np.asarray(x).tolist() for name, x in traces.hints_of(spec, first).items()}


def _pointing(
    name: str, to: int, candidates: Sequence[int], looks: Sequence[Any], whole: Any
) -> Iterator[Choice]:
    """The candidates before the right one must say no, and it must say yes."""
    refusing = {looks[v] for v in itertools.takewhile(lambda v: v != to, candidates)}
    if to >= 0 and (to not in candidates or looks[to] in refusing):
        raise _Jump(f"the pointer {name!r} jumps to node {to}")
    yield from (Choice(name, (whole, look), False) for look in refusing)
    if to >= 0:
        yield Choice(name, (whole, looks[to]), True)


def _painting(spec: Spec, last: Hints, new: Hints, n: int) -> Iterator[Choice]:
    """A node's new class goes by its own hints and the graph's, and by no message."""
    count, shared = len(spec.node_classes), (_shared(spec, last), _shared(spec, new))
    for before, after in zip(_own(spec, last, n), _own(spec, new, n), strict=True):
        for name, value in zip(spec.node_classes, after[:count], strict=True):
            yield Choice(name, (before, after[count:], shared), value)


def _choices(spec: Spec, graph: Graph, trace: list[Hints]) -> Iterator[Iterator[Choice]]:
    """For each snapshot, every choice that the network must make to get there."""
    n, nodes = graph.n, range(graph.n)
    speakers = [Graph.of(n, graph.edges[:, ::-1]).successors(), graph.successors()]
    speakers = speakers[: 1 + spec.replies]
    last, stack = _blank(spec, graph), [Frame({}, None)]
    written = [traces.blank_answer(output, n) for output in spec.written]
    in_order: dict[int, None] = {}  # the nodes that the ordering pointer has named

    def to(new: Hints) -> Iterator[Choice]:
        top, own = stack[-1], _own(spec, last, n)
        alone = [(own[v], frozenset(x for x in top.slots if top.slots[x] == v)) for v in nodes]
        looks = [(alone[v], *(frozenset(alone[u] for u in x[v]) for x in speakers)) for v in nodes]
        compared = tuple(_compared(spec, graph, written[0] if spec.swaps else np.arange(n), last))
        whole = _shared(spec, last), compared, top.classes, frozenset(looks)
        named = {*(last[name] for name in spec.pointers), *top.slots.values()}
        near = [v for v in in_order if named & {v}.union(*(x[v] for x in speakers))]
        for name, ordered in zip(spec.pointers, spec.ordered, strict=True):
            yield from _pointing(name, new[name], near if ordered else nodes, looks, whole)
        yield from (Choice(x, whole, new[x]) for x in [*spec.graph_classes, spec.operation])
        yield Choice(HALTING, whole, new is trace[-1])
        yield from _painting(spec, last, new, n)

    for new in trace:
        yield to(new)
        if new[spec.operation] == PUSH:
            stack.append(_pushed(spec, last, new, n))
        elif new[spec.operation] == POP and stack[1:]:
            stack.pop()
        if spec.order is not None and (v := new[spec.pointers[spec.order]]) >= 0:
            in_order[v] = None
        traces.write(spec, written, last := new)


def _conflict(spec: Spec, hint: str, first: Place, second: Place) -> ValueError:
    other = "the same" if first.graph is second.graph else _described(second.graph)
    where = f"before {first} and snapshot {second.step} of {other}"
    if hint in spec.node_classes:
        return ValueError(
            f"two nodes look alike {where}, and {hint!r} goes on differently; name a node with a "
            "pointer as its class changes, and say how in a GraphClass"
        )
    fault = "only one is the last" if hint == HALTING else f"{hint!r} goes on differently"
    return ValueError(
        f"the hints look alike {where}, and {fault}; keep what tells them apart in a class, a "
        "pointer, a comparison or the frame"
    )


def check(algorithm: traces.Algorithm, inputs: Sequence[Graph], exact: bool) -> None:
    """Raise a ValueError that names the first hint and snapshot at fault.

    Args:
        exact: whether it is for the exact network. The paper's sees every node and its position.
    """
    made: dict[tuple, tuple[Any, Place]] = {}
    for graph in inputs:
        trace = _checked_trace(algorithm, graph)
        for step, choices in enumerate(_choices(algorithm.spec, graph, trace) if exact else (), 1):
            place = Place(step, graph)
            try:
                for hint, seen, value in choices:
                    earlier, there = made.setdefault((hint, seen), (value, place))
                    if earlier != value:
                        raise _conflict(algorithm.spec, hint, there, place)
            except _Jump as jump:
                raise ValueError(
                    f"{jump} in {place}, where nothing marks it out; move a pointer along one edge "
                    "a snapshot, or to a node that a pointer, the frame or a class marks"
                ) from None
