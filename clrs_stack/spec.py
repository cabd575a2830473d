"""An algorithm's table: its inputs, hints, frame and outputs, each by name and kind.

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
    """A hint: for each node, a whole number under `classes`, which starts at 0.

    Attributes:
        names: one for each class, for answers, pictures and users' files.
        given: whether it is an input, and so starts as the graph's `classes` have it. A snapshot
            that leaves it out has it unchanged from then.
    """

    classes: int
    names: tuple[str, ...] = ()
    given: bool = False


@dataclass(frozen=True)
class GraphClass:
    """A hint: one whole number under `classes`, which starts at 0.

    The network chooses all of a table's together, so keep the product of their sizes small.

    Attributes:
        names: one for each class, for answers and pictures.
    """

    classes: int
    names: tuple[str, ...] = ()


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
    """What a push saves: these pointers and `GraphClass` hints, as the snapshot before had them.

    If a table has no frame, the network has to learn what to save.
    """

    pointers: tuple[str, ...]


@dataclass(frozen=True)
class Collected:
    """An output: at each snapshot, pointer `b` is written to the row of pointer `a`.

    Attributes:
        when: a `GraphClass` hint and one of its classes, if only such snapshots write.
    """

    a: str
    b: str
    when: When = None


@dataclass(frozen=True)
class Swapped:
    """An output: the input's places, in the order that swaps at two pointers leave them.

    Attributes:
        when: as for `Collected`.
    """

    a: str
    b: str
    when: When = None


@dataclass(frozen=True)
class Final:
    """An output: a `NodeClass`, a `GraphClass` or a `Pointer`, as the last snapshot has it."""

    hint: str


INPUTS, HINTS = (Edges, Values), (NodeClass, GraphClass, Pointer, Scalar, Operation)
OUTPUTS = Collected, Swapped, Final
KINDS = *INPUTS, *HINTS, Comparison, Frame, *OUTPUTS

Table = Mapping[str, Any]
Classes = Mapping[str, NodeClass | GraphClass]


class Written(NamedTuple):
    """An output that is written on the way, by two pointers."""

    name: str
    a: int
    b: int
    swaps: bool
    writes: tuple[bool, ...]  # in each mode


class Spec(NamedTuple):
    """A table, with pointers by number.

    A node's classes are numbered together as its *state*, and the graph's as its *mode*.
    """

    values: bool
    undirected: bool
    replies: bool
    node_rows: tuple[tuple[str, NodeClass], ...]
    graph_rows: tuple[tuple[str, GraphClass], ...]
    pointers: tuple[str, ...]
    scalars: tuple[str, ...]
    operation: str
    optional: tuple[bool, ...]
    ordered: tuple[bool, ...]
    order: int | None
    comparisons: tuple[tuple[int, int, bool], ...]
    frame: tuple[int, ...] | None
    frame_classes: tuple[str, ...]
    outputs: tuple[str, ...]
    written: tuple[Written, ...]  # any swaps come first
    finals: tuple[tuple[str, str], ...]  # each output and its hint

    @property
    def node_classes(self) -> dict[str, NodeClass]:
        return dict(self.node_rows)

    @property
    def graph_classes(self) -> dict[str, GraphClass]:
        return dict(self.graph_rows)

    @property
    def states(self) -> int:
        return math.prod(row.classes for _, row in self.node_rows)

    @property
    def modes(self) -> int:
        return math.prod(row.classes for _, row in self.graph_rows)

    @property
    def given(self) -> str | None:
        """The `NodeClass` that is an input."""
        return next((name for name, row in self.node_rows if row.given), None)

    @property
    def swaps(self) -> bool:
        return any(output.swaps for output in self.written)

    def classes_of(self, output: str) -> NodeClass | GraphClass | None:
        """The row of an output that holds classes, or None for one that names nodes."""
        return (self.node_classes | self.graph_classes).get(dict(self.finals).get(output, ""))


def number(classes: Classes, hints: Mapping[str, Any]) -> Any:
    """The one number that stands for these classes together."""
    together = 0
    for name, row in classes.items():
        together = together * row.classes + hints[name]
    return together


def apart(classes: Classes, together: Any) -> dict[str, Any]:
    """The inverse of `number`."""
    hints = {}
    for name, row in reversed(list(classes.items())):
        together, hints[name] = divmod(together, row.classes)
    return {name: hints[name] for name in classes}


def _check_rows(table: Table) -> None:
    for name, row in table.items():
        if not isinstance(row, KINDS):
            kinds = ", ".join(f"{kind.__name__}()" for kind in KINDS)
            raise ValueError(f"an algorithm's table has {row!r} for {name!r}; give one of {kinds}")
        if isinstance(row, NodeClass | GraphClass) and len(row.names) not in (0, row.classes):
            raise ValueError(f"an algorithm's {name!r} needs a name for each class, or none")


def read_table(table: Table) -> Spec:
    def rows(*kinds: type) -> dict[str, Any]:
        return {name: row for name, row in table.items() if isinstance(row, kinds)}

    def one(*kinds: type) -> tuple[str, Any]:
        if len(found := rows(*kinds)) != 1:
            raise ValueError(
                f"an algorithm's table needs one {either(kinds)}, and has {len(found)}"
            )
        return found.popitem()

    def either(kinds: tuple[type, ...]) -> str:
        return " or ".join(kind.__name__ for kind in kinds)

    def hint(name: str, *kinds: type) -> str:
        if name not in rows(*kinds):
            raise ValueError(
                f"an algorithm's table uses {name!r}, which is no {either(kinds)} there"
            )
        return name

    def pointer(name: str) -> int:
        return list(pointers).index(hint(name, Pointer))

    def written(name: str, row: Collected | Swapped) -> Written:
        writes = np.ones(modes, bool)
        if row.when:
            writes = apart(classes, np.arange(modes))[hint(row.when[0], GraphClass)] == row.when[1]
        swaps = isinstance(row, Swapped)
        return Written(name, pointer(row.a), pointer(row.b), swaps, tuple(writes.tolist()))

    _check_rows(table)
    pointers, (_, given), classes = rows(Pointer), one(*INPUTS), rows(GraphClass)
    values, modes = isinstance(given, Values), math.prod(row.classes for row in classes.values())
    orders = {pointer(row.order) for row in pointers.values() if row.order}
    comparisons = tuple((pointer(x.a), pointer(x.b), x.places) for x in rows(Comparison).values())
    saved = [hint(x, Pointer, GraphClass) for x in one(Frame)[1].pointers] if rows(Frame) else []
    if not pointers or not rows(*OUTPUTS):
        raise ValueError(f"an algorithm's table needs a Pointer, and a {either(OUTPUTS)}")
    if len(rows(Swapped)) > 1 or sum(row.given for row in rows(NodeClass).values()) > 1:
        raise ValueError("an algorithm's table may have one Swapped, and one class that is given")
    if len(orders) > 1:
        raise ValueError("an algorithm's pointers must all take their order from the same one")
    if not values and not all(places for *_, places in comparisons):
        raise ValueError("an algorithm that compares values needs Values as its input")
    return Spec(
        values=values,
        undirected=not values and given.undirected,
        replies=values or given.replies,
        node_rows=tuple(rows(NodeClass).items()),
        graph_rows=tuple(classes.items()),
        pointers=tuple(pointers),
        scalars=tuple(rows(Scalar)),
        operation=one(Operation)[0],
        optional=tuple(row.optional for row in pointers.values()),
        ordered=tuple(bool(row.order) for row in pointers.values()),
        order=min(orders, default=None),
        comparisons=comparisons,
        frame=tuple(pointer(x) for x in saved if x in pointers) if rows(Frame) else None,
        frame_classes=tuple(x for x in saved if x in classes),
        outputs=tuple(rows(*OUTPUTS)),
        written=tuple(written(*x) for x in (rows(Swapped) | rows(Collected)).items()),
        finals=tuple(
            (name, hint(row.hint, NodeClass, GraphClass, Pointer))
            for name, row in rows(Final).items()
        ),
    )
