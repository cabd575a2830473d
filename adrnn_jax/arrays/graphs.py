"""A user's graphs: from NetworkX or jraph, and as arrays in PyTorch Geometric's layout."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

Columns = dict[str, np.ndarray]  # by name. Those of a plain array are named by their numbers
ROLES = "edge_index", "edge_attr", "edge_weight", "ptr", "batch"  # of a file's arrays, with x and y


class Graph(NamedTuple):
    """An undirected edge is listed in both directions.

    Attributes:
        names: of the nodes, in order.
        doubled: whether the second half of the edges is the first, reversed.
    """

    nodes: Columns
    edges: Columns
    senders: Int[np.ndarray, " edges"]
    receivers: Int[np.ndarray, " edges"]
    names: Sequence
    doubled: bool = False

    def both_ways(self) -> "Graph":
        edges = {name: np.tile(x, 2) for name, x in self.edges.items()}
        senders, receivers = np.hstack(
            [[self.senders, self.receivers], [self.receivers, self.senders]]
        )
        return Graph(self.nodes, edges, senders, receivers, self.names, True)

    def is_symmetric(self) -> bool:
        def listed(*ends: np.ndarray) -> set[tuple]:
            return set(zip(*(x.tolist() for x in (*ends, *self.edges.values())), strict=True))

        ends = self.senders, self.receivers
        return self.doubled or listed(*ends) == listed(*ends[::-1])


def is_graph(x: Any) -> bool:
    return hasattr(x, "nodes") and hasattr(x, "edges")


def columns_of(features: Any, count: int, name: str = "") -> Columns:
    """Of an array with a row for each of `count` nodes or edges, or of a dict of such arrays."""
    if features is None:
        return {}
    if not isinstance(features, Mapping) and (features := np.asarray(features)).dtype.names:
        features = {key: features[key] for key in features.dtype.names}
    if isinstance(features, Mapping):
        parts = (columns_of(x, count, str(key)) for key, x in features.items())
        return {key: x for part in parts for key, x in part.items()}
    if features.dtype == object or features.ndim not in (1, 2) or len(features) != count:
        raise ValueError(
            f"has features {name} of shape {features.shape}, for {count} nodes or edges; give "
            "each the same numbers or words"
        )
    if features.ndim == 1:
        return {name or "0": features}
    return {f"{name}{i}": x for i, x in enumerate(features.T)}


def _attributes(rows: Sequence[dict], wanted: Sequence[str]) -> Columns:
    """A mark, such as `source=True`, is often set on one node alone, and is then 0 elsewhere."""
    found = {}
    for key in dict.fromkeys(itertools.chain(*rows)):
        if wanted and not any(name.startswith(str(key)) for name in wanted):
            continue
        given = [row[key] for row in rows if key in row]
        blank = "" if isinstance(given[0], str) else 0
        if (
            len(given) < len(rows)
            and isinstance(given[0], float | np.floating | Sequence)
            and blank == 0
        ):
            raise ValueError(f"has {key!r} on only some of its nodes or edges; give it to all")
        found[key] = np.array([row.get(key, blank) for row in rows])
    return columns_of(found, len(rows))


def _from_jraph(x: Any) -> Graph:
    if np.size(x.n_node) != 1:
        raise ValueError("is a batch of graphs; give a list of them, as jraph.unbatch does")
    count, ends = int(np.sum(x.n_node)), [[], []] if x.senders is None else [x.senders, x.receivers]
    return from_ends(
        columns_of(x.nodes, count), columns_of(x.edges, len(ends[0])), ends, range(count)
    )


def _from_networkx(x: Any, wanted: Sequence[str]) -> Graph:
    """The nodes and the edges are in the order in which it lists them."""
    number, edges = {node: i for i, node in enumerate(x)}, list(x.edges(data=True))
    ends = np.reshape([(number[u], number[v]) for u, v, _ in edges], (-1, 2)).T
    of_nodes = _attributes(list(x.nodes.values()), wanted)
    graph = from_ends(of_nodes, _attributes([edge[2] for edge in edges], wanted), ends, list(x))
    return graph if x.is_directed() else graph.both_ways()


def as_graph(x: Any, name: str, wanted: Sequence[str] = ()) -> Graph:
    """If some columns are `wanted`, a NetworkX graph's other attributes may hold anything."""
    try:
        if not is_graph(x):
            raise ValueError(f"is a {type(x).__name__}, among graphs")
        if isinstance(x, Graph):
            return x
        return _from_jraph(x) if hasattr(x, "n_node") else _from_networkx(x, wanted)
    except ValueError as error:
        raise ValueError(f"{name} {error}") from error


def from_ends(nodes: Columns, edges: Columns, ends: Any, names: Sequence) -> Graph:
    """`ends` has the senders and the receivers."""
    ends = np.asarray(ends, np.int32)
    if not names or ends.min(initial=0) < 0 or ends.max(initial=0) >= len(names):
        raise ValueError("has no nodes, or an edge to a node that it lacks; number them from 0")
    return Graph(nodes, edges, ends[0], ends[1], names)


def _answer(graph: Graph, y: Any, pointers: bool) -> np.ndarray:
    """From an array, or a dict by node or by edge. An edge's answer is doubled as the edge is."""
    if isinstance(y, Mapping):
        names = graph.names
        if all(name in y for name in names):
            number = {name: i for i, name in enumerate(names)}
            return np.array([number.get(y[name], -2) if pointers else y[name] for name in names])
        edges = [(names[u], names[v]) for u, v in zip(graph.senders, graph.receivers, strict=True)]
        if not all(edge in y or (graph.doubled and edge[::-1] in y) for edge in edges):
            raise ValueError("y lacks an answer for some node or edge; give one for each")
        return np.array([y.get(edge, y.get(edge[::-1])) for edge in edges])
    return np.asarray(y)


def _table(parts: Sequence[Columns], counts: Sequence[int]) -> np.ndarray:
    """With a named field for each column."""
    kinds = {name: x.dtype for part in parts for name, x in part.items() if len(x)}
    for name, kind in kinds.items():
        if kind.kind == "f" and any(
            n and name not in x for x, n in zip(parts, counts, strict=True)
        ):
            raise ValueError(f"only some of the graphs have {name!r}; give it to all")
    columns = [
        np.concatenate([x.get(name, np.zeros(n, kind)) for x, n in zip(parts, counts, strict=True)])
        for name, kind in kinds.items()
    ]
    return (
        np.rec.fromarrays(
            columns, [(name, x.dtype) for name, x in zip(kinds, columns, strict=True)]
        )
        if kinds
        else np.zeros((sum(counts), 0))
    )


def to_arrays(xs: Sequence, answers: Any, suffix: str, pointers: bool) -> dict[str, np.ndarray]:
    graphs = [as_graph(x, f"x{suffix}[{i}]") for i, x in enumerate(xs)]
    if not hasattr(answers, "__len__") or len(answers) != len(graphs):
        raise ValueError(f"x{suffix} has {len(graphs)} graphs; give a y{suffix} for each")
    ys = [_answer(graph, y, pointers) for graph, y in zip(graphs, answers, strict=True)]
    nodes, edges = [len(x.names) for x in graphs], [len(x.senders) for x in graphs]
    if all(y.size == 1 for y in ys):
        ys = [y.ravel() for y in ys]
    elif [y.shape for y in ys] != [(n,) for n in nodes]:
        short = (
            x.doubled and 2 * y.size == len(x.senders) for x, y in zip(graphs, ys, strict=True)
        )
        ys = [np.tile(y, 1 + twice) for y, twice in zip(ys, short, strict=True)]
        if [y.shape for y in ys] != [(m,) for m in edges]:
            raise ValueError(
                "y must have an answer for each node, for each edge, or for each graph"
            )
    ptr = np.cumsum([0, *nodes])
    ends = [
        np.stack([x.senders, x.receivers]) + first for x, first in zip(graphs, ptr, strict=False)
    ]
    return {
        "x": _table([x.nodes for x in graphs], nodes),
        "edge_index": np.concatenate(ends, 1),
        "edge_attr": _table([x.edges for x in graphs], edges),
        "ptr": ptr,
        "y": np.concatenate([y for y in ys if y.size]),
    }


class Answered(NamedTuple):
    """`per` says what `ys` has an answer for: each "node", "edge" or "graph"."""

    graphs: list[Graph]
    ys: list[np.ndarray]
    per: str


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Answered:
    if "ptr" not in arrays and "batch" not in arrays:
        raise ValueError("has edge_index, but no ptr or batch to say where each graph starts")
    if "ptr" not in arrays and (np.diff(arrays["batch"]) < 0).any():
        raise ValueError("has a batch that is not sorted; list the nodes graph by graph")
    ptr = arrays["ptr"] if "ptr" in arrays else np.cumsum([0, *np.bincount(arrays["batch"])])
    ends, y = arrays["edge_index"], arrays["y"]
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu" or len(ptr) < 2:
        raise ValueError(
            f"has an edge_index of {ends.dtype} {ends.shape}; give whole numbers, as (2, E)"
        )
    owners = np.searchsorted(ptr, ends, "right") - 1
    if (owners[0] != owners[1]).any() or not np.isin(owners, range(len(ptr) - 1)).all():
        raise ValueError("has an edge that leaves its graph; number the nodes across all graphs")
    nodes = columns_of(arrays.get("x"), ptr[-1])
    edges = columns_of(
        {"weight": arrays["edge_weight"]} if "edge_weight" in arrays else None, len(ends.T)
    )
    edges |= columns_of(arrays.get("edge_attr"), len(ends.T))
    order = np.argsort(owners[0], kind="stable")
    edge_rows = np.split(order, np.searchsorted(owners[0][order], range(1, len(ptr) - 1)))
    node_rows = list(itertools.starmap(slice, itertools.pairwise(ptr)))
    rows: dict[int, tuple[str, Sequence]] = {  # by the length of y; the last that fits wins
        len(ends.T): ("edge", edge_rows),
        len(ptr) - 1: ("graph", range(len(ptr) - 1)),
        ptr[-1]: ("node", node_rows),
    }
    if (y := y[:, 0] if y.shape[1:] == (1,) else y).ndim != 1 or len(y) not in rows:
        raise ValueError(f"has a y of shape {y.shape}; give one answer a node, an edge or a graph")
    per, y_rows = rows[len(y)]
    graphs = [
        from_ends(
            {name: x[at] for name, x in nodes.items()},
            {name: x[own] for name, x in edges.items()},
            ends[:, own] - at.start,
            range(at.stop - at.start),
        )
        for at, own in zip(node_rows, edge_rows, strict=True)
    ]
    return Answered(graphs, [np.asarray(y[i]) for i in y_rows], per)
