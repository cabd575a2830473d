"""A graph for `solve`, from a file or a value, and its answer by the names of its nodes."""

from pathlib import Path
from typing import Any

import numpy as np

from adrnn_jax.arrays.graphs import Graph
from adrnn_jax.arrays.links.layout import LinkLayout
from adrnn_jax.base.graph_files import read_graph
from adrnn_jax.base.task import Options

OPTIONS: Options = {
    "start": {"metavar": "NODE", "help": "the node to mark; in a file, by default the first"},
    "undirected": {"action": "store_true", "help": "follow a graph's edges both ways"},
}


def _from_file(layout: LinkLayout, path: Path, undirected: bool) -> Graph:
    if [bool(x.symbols) for x in layout.edges] not in ([], [False]) or len(layout.nodes) > 1:
        names = ", ".join(x.name for x in (*layout.nodes, *layout.edges))
        raise ValueError(f"a file has only weights, and this model needs {names}; call predict")
    found = read_graph(path, undirected, weighted=bool(layout.edges))
    weights = np.ones(len(found.senders)) if found.weights is None else found.weights
    graph = Graph(
        {}, {x.name: weights for x in layout.edges}, found.senders, found.receivers, found.names
    )
    return graph if found.directed else graph.both_ways()


def read(layout: LinkLayout, given: Any, start: Any = None, undirected: bool = False) -> Graph:
    if isinstance(given, Path):
        graph = _from_file(layout, given, undirected)
        start = graph.names[0] if start is None and layout.nodes else start
    else:
        graph = layout.graph(given, "it")
        graph = graph.both_ways() if undirected and not graph.doubled else graph
    if start is None:
        return graph
    marks = [x.name for x in layout.nodes if x.symbols == (0, 1)]
    if len(marks) != 1:
        raise ValueError("--start needs a model whose nodes have one mark, of 0 or 1")
    if not (marked := np.array([str(name) == str(start) for name in graph.names])).any():
        raise ValueError(f"has no node {start!r}; give --start a name such as {graph.names[0]!r}")
    return graph._replace(nodes=graph.nodes | {marks[0]: marked})


def by_name(layout: LinkLayout, graph: Graph, y: np.ndarray) -> dict[str, Any]:
    """As JSON, which has no number for infinity."""
    if layout.per != "node":
        return {}
    answers = [x if np.isfinite(x) else str(x) for x in y.tolist()]
    if layout.answers == "pointers":
        answers = [graph.names[min(i, len(y) - 1)] for i in y.tolist()]
    return {layout.answers: dict(zip(graph.names, answers, strict=True))}
