"""Read graphs: `.jsonl` with `n` and `edges`, GraphML, and edge lists."""

import codecs
import json
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np

from clrs_stack.data.edge_lists import parse_edge_list
from clrs_stack.graphs import Graph

MOST_NODES = 20_000
MOST_EDGES = 3_000_000
MOST_BYTES = 64 * 2**20  # of one graph


class NamedGraph(NamedTuple):
    graph: Graph
    names: list[str]


def _check_size(nodes: int, edges: int) -> None:
    if nodes > MOST_NODES or edges > MOST_EDGES:
        raise ValueError(
            f"has over {MOST_NODES:,} nodes or {MOST_EDGES:,} edges; give a smaller graph"
        )


def _from_json(text: bytes) -> Graph:
    if len(text) > MOST_BYTES:
        raise ValueError(f"is over {MOST_BYTES:,} bytes; give a smaller graph")
    try:
        record = {key.lower(): value for key, value in json.loads(text).items()}
        n, edges = record["n"], np.array(record["edges"])
    except (ValueError, KeyError, AttributeError, RecursionError) as error:
        raise ValueError('is not a graph; write it as {"n": 3, "edges": [[0, 1]]}') from error
    if type(n) is not int or n < 1 or not edges.ndim:
        raise ValueError("needs a whole number n of at least 1, and a list of edges")
    _check_size(n, len(edges))
    pairs = edges.shape[1:] == (2,) and edges.dtype.kind == "i"
    if edges.size and not (pairs and edges.min() >= 0 and edges.max() < n):
        raise ValueError(f"has a bad edge; each is a pair of whole numbers from 0 to {n - 1}")
    return Graph.of(n, edges)


def read_set(path: Path) -> list[Graph]:
    """One JSON object a line."""
    if not path.is_file():
        raise ValueError(f"{path}: not a file; give a .jsonl of graphs")
    found = []
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MOST_BYTES + 1), b""), 1):
            try:
                if line.removeprefix(codecs.BOM_UTF8).strip():
                    found.append(_from_json(line))
            except ValueError as error:
                raise ValueError(f"{path}: line {number} {error}") from error
    if not found:
        raise ValueError(f"{path}: is empty; give one graph a line")
    return found


def _named(rows: list[tuple[str, ...]]) -> NamedGraph:
    """From rows of one name or two. Whole numbers go in order of value, and names as first met."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    if not names:
        raise ValueError("has no nodes; give one edge a line, such as: a,b")
    _check_size(len(names), len(rows))
    if all(name.removeprefix("-").isdecimal() for name in names):
        names.sort(key=int)
    index = {name: i for i, name in enumerate(names)}
    edges = [(index[row[0]], index[row[1]]) for row in rows if len(row) == 2]
    return NamedGraph(Graph.of(len(names), edges), names)


def _from_graphml(content: bytes) -> NamedGraph:
    _check_size(content.count(b"<node"), content.count(b"<edge"))
    try:
        network = nx.parse_graphml(content)
    except (ParseError, nx.NetworkXError, KeyError, LookupError, ValueError) as error:
        raise ValueError(f"is not readable GraphML ({error}); export it again") from error
    return _named([(node,) for node in network] + list(network.to_directed().edges()))


def read_graphs(path: Path) -> list[NamedGraph]:
    """The graphs in a file of any of the three kinds, told by its first character."""
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    first = content.removeprefix(codecs.BOM_UTF8).lstrip()[:1]
    if first == b"{" or path.suffix.lower() in (".jsonl", ".json"):
        graphs = [_from_json(content)] if path.suffix.lower() == ".json" else read_set(path)
        return [NamedGraph(graph, list(map(str, range(graph.n)))) for graph in graphs]
    if len(content) > MOST_BYTES:
        raise ValueError(f"is over {MOST_BYTES:,} bytes; give a smaller graph")
    if first == b"<" or path.suffix.lower() == ".graphml":
        return [_from_graphml(content)]
    _check_size(0, content.count(b"\n"))
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError("is not UTF-8 text; give an edge list, GraphML or .jsonl") from error
    return [_named(parse_edge_list(text))]
