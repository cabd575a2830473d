"""What a problem's graphs or numbers are: the columns of their features, and the kind of answer."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from adrnn_jax.arrays.files import Part, as_array
from adrnn_jax.arrays.graphs import Columns, Graph, as_graph, is_graph
from adrnn_jax.arrays.layout import MOST_POSITIONS, check_classes, finite, whole
from adrnn_jax.base.files import listed
from adrnn_jax.supervised.examples import UNGRADED

MOST_SYMBOLS = 32  # in a column of whole numbers; one with more holds amounts
FAR_FROM_ZERO = 2  # deviations of the mean, beyond which an amount is centred


class Tables(NamedTuple):
    """A graph as the network takes it. A symbol that is a word is given as its place in order."""

    nodes: Float[Any, "*batch nodes columns"]
    edges: Float[Any, "*batch edges edge_columns"]
    senders: Int[Any, "*batch edges"]
    receivers: Int[Any, "*batch edges"]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its positions, as for an array."""
        return self.nodes.shape[:-1]


def _unit(values: np.ndarray, centred: bool) -> tuple[float, float]:
    """A shift and a scale. Sums need their zero, and a power of two divides without rounding."""
    mean, deviation = values.mean(dtype=np.float64), values.std(dtype=np.float64)
    shift = (
        float(np.float32(mean)) if centred and abs(mean) > FAR_FROM_ZERO * deviation > 0 else 0.0
    )
    return shift, 2.0 ** round(math.log2(math.hypot(mean - shift, deviation) or 1))


class Column(NamedTuple):
    """One feature: symbols, with each one's share of the rows, or else an amount."""

    name: str
    symbols: Sequence[int | str] = ()
    shares: Sequence[float] = ()
    shift: float = 0.0
    scale: float = 1.0
    positive: bool = False

    @classmethod
    def of(cls, name: str, values: np.ndarray, centred: bool) -> Self:
        """A table of floats may hold codes too, which count from 0."""
        found, counts = np.unique(values, return_counts=True)
        few, words = len(found) <= MOST_SYMBOLS and name != "weight", values.dtype.kind == "U"
        codes = values.dtype.kind in "biu" or np.array_equal(found, range(len(found)))
        if words and not few:
            raise ValueError(f"{name!r} holds over {MOST_SYMBOLS} different words; remove it")
        if words or (few and codes):
            symbols = found if words else found.astype(int)
            return cls(name, tuple(symbols.tolist()), tuple((counts / counts.sum()).tolist()))
        return cls(name, (), (), *_unit(finite(values, "x"), centred), bool(found[0] > 0))

    @property
    def codes(self) -> Sequence[Any]:
        words = self.symbols and isinstance(self.symbols[0], str)
        return range(len(self.symbols)) if words else self.symbols

    def checked(self, values: np.ndarray, name: str) -> np.ndarray:
        if not self.symbols:
            return finite(values, name)
        if unknown := set(np.unique(values).tolist()) - set(self.symbols):
            raise ValueError(
                f"{name} has the symbol {min(unknown)!r} in its column {self.name!r}, which "
                f"training does not; use only {listed(self.symbols)}, or train on floats if "
                "they are amounts"
            )
        return np.asarray(self.codes, np.float32)[np.searchsorted(self.symbols, values)]


def _surveyed(parts: Sequence[Columns], centred: bool) -> tuple[Column, ...]:
    names = dict.fromkeys(name for part in parts for name in part)
    joined = ((name, np.concatenate([x[name] for x in parts if name in x])) for name in names)
    return tuple(Column.of(name, values, centred) for name, values in joined if len(values))


def _table(columns: Sequence[Column], given: Columns, count: int, name: str) -> np.ndarray:
    """By name or, where one side has only a plain array's columns, in order."""
    names = [column.name for column in columns]
    if len(given) == len(names) and any(all(map(str.isdigit, x)) for x in (given, names)):
        given = dict(zip(names, given.values(), strict=True))
    table = np.zeros((count, len(columns)), np.float32)
    for i, column in enumerate(columns if count else ()):
        blank = next(
            (x for x in (0, "") if x in column.symbols and not column.name.isdigit()), None
        )
        if column.name not in given and blank is None:
            raise ValueError(f"{name} has the features {list(given)}; training had {names}")
        table[:, i] = column.checked(given.get(column.name, np.full(count, blank)), name)
    return table


def _channels(x: np.ndarray, axes: int) -> Columns:
    """Of a batch of rows, grids or volumes."""
    table = x.reshape(math.prod(x.shape[: 1 + axes]), -1)
    return {str(i): column for i, column in enumerate(table.T)}


class LinkLayout(NamedTuple):
    """The facts of a training set.

    Attributes:
        answers: "classes", "numbers" or "pointers".
        per: what has an answer: each "position", "node", "edge" or "graph".
        axes: of positions. A graph has 1.
        nodes: the features of a node or a position.
        edges: those of an edge.
        directed: whether some graph is not symmetric, so that values may flow against its edges.
        classes: the values in `y`, in the order of the logits.
        shift: with numbers, what is added to the cell's value to make the answer.
        scale: what that value is multiplied by.
        far: a value that is further from 0 than any finite one in training.
        tolerance: within which a number is right, as `readout.tolerance` says.
        padded: the sides, or the nodes and the edges, to which training examples are padded.
        longest: the longest side, or the most nodes.
    """

    answers: str
    per: str
    axes: int = 1
    nodes: Sequence[Column] = ()
    edges: Sequence[Column] = ()
    directed: bool = False
    classes: Sequence[int] = ()
    shift: float = 0.0
    scale: float = 1.0
    far: float = 0.0
    tolerance: float = 0.0
    padded: Sequence[int] | None = None
    longest: int = 0

    @classmethod
    def stored(cls, facts: dict[str, Any]) -> Self:
        """With tuples for lists, since the network holds it as static."""

        def frozen(x: Any) -> Any:
            return tuple(map(frozen, x)) if isinstance(x, list | tuple) else x

        found: dict[str, Any] = {key: frozen(x) for key, x in facts.items()}
        found |= {key: tuple(Column(*x) for x in found[key]) for key in ("nodes", "edges")}
        return cls(**found)

    @classmethod
    def of(cls, parts: Sequence[Part], answers: str) -> Self:
        first, numbers = parts[0], answers == "numbers"
        if first.per == "position":
            axes = first.y.ndim - 1
            if not numbers or axes not in (1, 2, 3) or first.x.shape[: 1 + axes] != first.y.shape:
                raise ValueError(
                    f"x has shape {first.x.shape}, and y {first.y.shape}; numbers need an "
                    "answer for each position, and pointers a graph"
                )
            shapes = [part.x.shape[1 : 1 + axes] for part in parts]
            nodes = _surveyed([_channels(part.x, axes) for part in parts], True)
            layout = cls(answers, first.per, axes, nodes, longest=max(map(max, shapes)))
        else:
            if answers != "classes" and first.per != "node":
                raise ValueError(
                    f"y has an answer for each {first.per}; {answers} are for each node"
                )
            graphs = [graph for part in parts for graph in part.x]
            shapes = [(len(x.names), len(x.senders)) for x in graphs]
            nodes = _surveyed([x.nodes for x in graphs], numbers)
            edges = _surveyed([x.edges for x in graphs], False)
            directed = not all(x.is_symmetric() for x in graphs)
            layout = cls(answers, first.per, 1, nodes, edges, directed, longest=max(shapes)[0])
        if len(set(shapes)) > 1 or layout.is_graph:
            layout = layout._replace(padded=tuple(np.maximum(np.max(shapes, 0), 1).tolist()))
        y = np.concatenate([np.ravel(y) for part in parts for y in part.y])
        if numbers:
            if y.dtype.kind not in "biuf" or not len(bounded := y[np.isfinite(y)]):
                raise ValueError("y has no finite number; there is nothing to learn")
            shift, scale = _unit(bounded, True)
            far = 1 + 1.5 * float(abs(bounded - shift).max()) / scale
            return layout._replace(shift=shift, scale=scale, far=far)
        y = whole(y, "y")
        if answers == "pointers":
            return layout
        check_classes(classes := tuple(np.unique(y[y >= 0]).tolist()))
        return layout._replace(classes=classes)

    @property
    def is_graph(self) -> bool:
        return self.per != "position"

    @property
    def one_label(self) -> bool:
        return self.per == "graph"

    @property
    def symbols(self) -> None:
        """No single column decides which positions are graded."""

    def graded(self, y: np.ndarray) -> np.ndarray:
        return ~np.isnan(y) if self.answers == "numbers" else y != UNGRADED

    def right(self, answer: np.ndarray, y: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            near = abs(answer - y) <= self.tolerance * np.maximum(abs(y), min(1, self.scale))
        return (answer == y) | (near & np.isfinite(y) & (self.answers == "numbers"))

    def input(self, x: Any, name: str) -> Any:
        """One example as the network takes it: `Tables`, or positions with their channels last."""
        if self.is_graph != is_graph(x):
            wanted = "a graph" if self.is_graph else "an array"
            raise ValueError(f"{name} is a {type(x).__name__}; this model takes {wanted}")
        if self.is_graph:
            return self._tables(self.graph(x, name), name)
        x, channels = as_array(x, name), len(self.nodes)
        if (
            x.ndim < self.axes
            or x.shape[self.axes :] not in [(channels,), *[()] * (channels == 1)]
            or not x.size
        ):
            raise ValueError(
                f"{name} has shape {x.shape}; give {self.axes} axes of positions, with {channels} "
                "channel(s)"
            )
        if (count := math.prod(sides := x.shape[: self.axes])) > MOST_POSITIONS:
            raise ValueError(f"{name} has over {MOST_POSITIONS:,} positions; give a smaller one")
        return _table(self.nodes, _channels(x[None], self.axes), count, name).reshape(*sides, -1)

    def graph(self, x: Any, name: str) -> Graph:
        names = [column.name for column in (*self.nodes, *self.edges)]
        return as_graph(x, name, () if any(map(str.isdigit, names)) else names)

    def _tables(self, graph: Graph, name: str) -> Tables:
        if max(len(graph.names), len(graph.senders) / 4) > MOST_POSITIONS:
            raise ValueError(f"{name} has over {MOST_POSITIONS:,} nodes, or 4 times as many edges")
        nodes = _table(self.nodes, graph.nodes, len(graph.names), name)
        edges = _table(self.edges, graph.edges, len(graph.senders), name)
        return Tables(nodes, edges, graph.senders, graph.receivers)

    def checked(self, part: Part) -> Part:
        """With lists of inputs and answers as the network takes them."""
        if len(part.x) != len(part.y) or not len(part.x):
            raise ValueError(
                f"x{part.suffix} has {len(part.x)} examples and y{part.suffix} {len(part.y)}; "
                "give as many of each"
            )
        names = [f"{part.suffix}[{i}]" for i in range(len(part.x))]
        xs, ys = [self.input(x, f"x{name}") for x, name in zip(part.x, names, strict=True)], part.y
        if self.answers == "pointers":
            firsts = np.cumsum([0, *map(len, ys)])
            if all((y >= first).all() for y, first in zip(ys, firsts, strict=False)):
                ys = list(map(np.subtract, ys, firsts))  # numbered across the graphs, as edges are
        return part._replace(
            x=xs,
            y=[self._answer(x, y, f"y{name}") for x, y, name in zip(xs, ys, names, strict=True)],
        )

    def _answer(self, x: Any, y: np.ndarray, name: str) -> np.ndarray:
        """Of one input, with each class as its place in `classes`."""
        shapes = {"graph": (), "edge": np.shape(getattr(x, "senders", ()))}
        if y.shape != (shape := shapes.get(self.per, x.shape[: self.axes])):
            raise ValueError(
                f"{name} has shape {y.shape}; give an answer for each {self.per}, as {shape}"
            )
        if self.answers == "numbers":
            return np.asarray(y, np.float32)
        y = whole(y, name)
        if self.answers == "pointers":
            near = (y == UNGRADED) | (y == np.arange(len(y)))
            for own, other in (x.senders, x.receivers), (x.receivers, x.senders):
                near[own[y[own] == other]] = True
            if not near.all():
                raise ValueError(
                    f"{name} points from node {near.argmin()} to {y[near.argmin()]}, which is no "
                    "neighbour of it; give a neighbour's number, the node's own, or −1"
                )
            return y
        if unknown := set(np.unique(y).tolist()) - {*self.classes, *[UNGRADED] * y.ndim}:
            raise ValueError(f"{name} has {min(unknown)}, which is no class in training")
        return np.where(y == UNGRADED, UNGRADED, np.searchsorted(self.classes, y)).astype(np.int32)
