"""An algorithm's table: its inputs, hints, frame and output, each by name and kind.

Networks and tasks read only the `Spec` that a table gives, so none of them names a hint.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

When = tuple[str, int] | None


@dataclass(frozen=True)
class Edges:
    """The input is a graph. Messages pass along its edges.

    Attributes:
        undirected: whether any graph is read as undirected.
        replies: whether messages pass against the edges too.
    """

    undirected: bool = False
    replies: bool = False


@dataclass(frozen=True)
class Values:
    """The input is a row of numbers. Each place is a node, which hears from the two beside it."""


@dataclass(frozen=True)
class NodeClass:
    """A hint: for each node, a whole number under `classes`, which starts at 0."""

    classes: int


@dataclass(frozen=True)
class GraphClass:
    """A hint: one whole number under `classes`, which starts at 0."""

    classes: int


@dataclass(frozen=True)
class Pointer:
    """A hint that names a node. In the exact network, it is the first by index that says yes.

    Attributes:
        optional: whether it may name none, as -1.
        order: another pointer, if "first" is to mean the node which that one named first. The
            choice is then among the nodes that the last snapshot or the frame names, and those
            that hear from them.
    """

    optional: bool = False
    order: str | None = None


@dataclass(frozen=True)
class Scalar:
    """A hint that counts ticks. Only the paper's network uses it."""


@dataclass(frozen=True)
class Operation:
    """The hint that moves the stack: `POP`, `NOOP` or `PUSH`."""


@dataclass(frozen=True)
class Comparison:
    """An input at each step: whether the value at pointer `a` is under, equal to or over `b`'s.

    Attributes:
        places: whether to compare the two places themselves, and not the values there.
    """

    a: str
    b: str
    places: bool = False


@dataclass(frozen=True)
class Frame:
    """What a push saves: these pointers, as the snapshot before it had them.

    If a table has no frame, the network has to learn what to save.
    """

    pointers: tuple[str, ...]


@dataclass(frozen=True)
class Collected:
    """The output: at each snapshot, pointer `b` is written to the row of pointer `a`.

    Attributes:
        when: a `GraphClass` hint and one of its classes, if only such snapshots write.
    """

    a: str
    b: str
    when: When = None


@dataclass(frozen=True)
class Swapped:
    """The output: the input's places, in the order that swaps at two pointers leave them.

    Attributes:
        when: as for `Collected`.
    """

    a: str
    b: str
    when: When = None


Table = Mapping[str, Any]


class Spec(NamedTuple):
    """A table, with pointers by number.

    A node's classes are numbered together as its *state*, and the graph's as its *mode*.
    """

    values: bool
    undirected: bool
    replies: bool
    node_classes: tuple[tuple[str, int], ...]
    graph_classes: tuple[tuple[str, int], ...]
    pointers: tuple[str, ...]
    scalars: tuple[str, ...]
    operation: str
    optional: tuple[bool, ...]
    ordered: tuple[bool, ...]
    order: int | None
    comparisons: tuple[tuple[int, int, bool], ...]
    frame: tuple[int, ...] | None
    output: str
    swaps: bool
    written: tuple[int, int]
    writes: tuple[bool, ...]  # for each mode

    @property
    def states(self) -> int:
        return math.prod(count for _, count in self.node_classes)

    @property
    def modes(self) -> int:
        return len(self.writes)


def number(classes: tuple[tuple[str, int], ...], hints: Mapping[str, Any]) -> Any:
    """The one number that stands for these classes together."""
    if not classes:
        return 0
    names, counts = zip(*classes, strict=True)
    return np.ravel_multi_index([hints[name] for name in names], counts)


def read_table(table: Table) -> Spec:
    def rows(*kinds: type) -> dict[str, Any]:
        return {name: row for name, row in table.items() if isinstance(row, kinds)}

    def one(*kinds: type) -> tuple[str, Any]:
        if len(found := rows(*kinds)) != 1:
            names = " or ".join(kind.__name__ for kind in kinds)
            raise ValueError(f"an algorithm's table needs one {names}, and has {len(found)}")
        return found.popitem()

    def pointer(name: str) -> int:
        if name not in pointers:
            raise ValueError(f"an algorithm's table uses {name!r}, which is not a Pointer there")
        return list(pointers).index(name)

    pointers, (_, given), (name, output) = (
        rows(Pointer),
        one(Edges, Values),
        one(Collected, Swapped),
    )
    values, classes = isinstance(given, Values), rows(GraphClass)
    orders = {pointer(row.order) for row in pointers.values() if row.order}
    comparisons = tuple((pointer(x.a), pointer(x.b), x.places) for x in rows(Comparison).values())
    if len(orders) > 1:
        raise ValueError("an algorithm's pointers must all take their order from the same one")
    if not values and not all(places for *_, places in comparisons):
        raise ValueError("an algorithm that compares values needs Values as its input")
    if output.when and output.when[0] not in classes:
        raise ValueError(f"an algorithm's table has no GraphClass {output.when[0]!r}")
    modes = [
        dict(zip(classes, mode, strict=True))
        for mode in np.ndindex(*(row.classes for row in classes.values()))
    ]
    return Spec(
        values=values,
        undirected=not values and given.undirected,
        replies=values or given.replies,
        node_classes=tuple((name, row.classes) for name, row in rows(NodeClass).items()),
        graph_classes=tuple((name, row.classes) for name, row in classes.items()),
        pointers=tuple(pointers),
        scalars=tuple(rows(Scalar)),
        operation=one(Operation)[0],
        optional=tuple(row.optional for row in pointers.values()),
        ordered=tuple(bool(row.order) for row in pointers.values()),
        order=min(orders, default=None),
        comparisons=comparisons,
        frame=tuple(map(pointer, one(Frame)[1].pointers)) if rows(Frame) else None,
        output=name,
        swaps=isinstance(output, Swapped),
        written=(pointer(output.a), pointer(output.b)),
        writes=tuple(not output.when or x[output.when[0]] == output.when[1] for x in modes),
    )
