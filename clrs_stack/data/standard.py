"""The standard formats for graphs, each read by its library, and the table of them."""

import io
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pydot
import scipy.io

from clrs_stack.graphs import Graph
from clrs_stack.named import NamedGraph, check_size, from_networkx, from_rows


def _labelled(network: nx.Graph) -> NamedGraph:
    """By label, unless a node lacks one or shares it."""
    labels = {node: str(label) for node, label in nx.get_node_attributes(network, "label").items()}
    usable = len(set(labels.values())) == len(network)
    return from_networkx(nx.relabel_nodes(network, labels if usable else str))


def _numbered(n: int, edges: Any, undirected: bool) -> NamedGraph:
    """With nodes from 1 to n."""
    pairs = np.asarray(edges, int).reshape(-1, 2)
    if n < 1 or ((pairs < 1) | (pairs > n)).any():
        raise ValueError(f"its nodes must run from 1 to {n}")
    named = NamedGraph(Graph.of(n, pairs - 1), list(map(str, range(1, n + 1))))
    return named.as_undirected() if undirected else named


def graphml(content: bytes) -> NamedGraph:
    check_size(content.count(b"<node "), content.count(b"<edge "))
    return from_networkx(nx.read_graphml(io.BytesIO(content)))


def gexf(content: bytes) -> NamedGraph:
    check_size(content.count(b"<node "), content.count(b"<edge "))
    return _labelled(nx.read_gexf(io.BytesIO(content)))


def gml(text: str) -> NamedGraph:
    return _labelled(nx.parse_gml(text, label="id"))


def adjacency_list(text: str) -> NamedGraph:
    lines = [line for line in text.replace(",", " ").split("\n") if line.partition("#")[0].strip()]
    return from_networkx(nx.parse_adjlist(lines, create_using=nx.DiGraph))


def pajek(text: str) -> NamedGraph:
    # NetworkX would take whatever follows the first list of edges for more of them.
    lines = "\n".join(re.findall(r"(?m)^[ \t]*([^%\s].*)", text))
    lines = re.sub(r"(?im)^\*(arcs|edges)[ \t]*(\n(?=\*)|\Z)", "", lines)
    sections = re.findall(r"(?m)^\*(?!network|vertices)(\w+)", lines.lower())
    if sections not in ([], ["arcs"], ["edges"], ["matrix"]):
        raise ValueError("it needs one list, of *Arcs or of *Edges")
    network, declared = nx.parse_pajek(lines), re.findall(r"(?im)^\*vertices\s+(\d+)", lines)
    if [len(network)] != list(map(int, declared)):
        raise ValueError("each vertex needs a line, with a label of its own")
    return from_networkx(network)


def matrix_market(text: str) -> NamedGraph:
    content = text.lstrip().encode()
    rows, columns, entries, *_, symmetry = scipy.io.mminfo(io.BytesIO(content))
    check_size(rows, entries)
    if rows != columns:
        raise ValueError(f"a graph's matrix is square, and not {rows} by {columns}")
    matrix = scipy.io.mmread(io.BytesIO(content))
    return _numbered(rows, 1 + np.transpose(matrix.nonzero()), symmetry != "general")


def dimacs(text: str) -> NamedGraph:
    """No library reads it. An `e` line is an undirected edge, and an `a` line a directed one."""
    rows = [line.split() for line in text.lower().split("\n") if line.strip()]
    headers, edges = ([row for row in rows if row[0] in kinds] for kinds in (("p",), ("e", "a")))
    if len(headers) != 1 or len({row[0] for row in edges}) > 1:
        raise ValueError("it needs one line such as p edge 3 2, and one kind of edge")
    if odd := {row[0] for row in rows if row[0][0] != "c"} - set("pean"):
        raise ValueError(f"a line starts with {min(odd)!r}")
    n, declared = map(int, headers[0][2:4])
    check_size(n, len(edges))
    if declared not in (len(edges), 2 * len(edges), len(edges) / 2):  # some count both ways
        raise ValueError(f"it declares {declared} edges, and has {len(edges)}")
    pairs = [(int(row[1]), int(row[2])) for row in edges]
    return _numbered(n, pairs, undirected=bool(edges) and edges[0][0] == "e")


def _dot_rows(graph: Any) -> Iterator[tuple[str, ...]]:
    """NetworkX's own walk leaves out subgraphs."""

    def inside(end: Any) -> list[tuple[str, ...]]:
        if not isinstance(end, str):
            return list(_dot_rows(pydot.Subgraph(obj_dict=end)))
        quoted = re.match(r'"((?:\\.|[^"])*)"', end)
        return [(quoted[1].replace('\\"', '"') if quoted else end.partition(":")[0],)]

    parts = graph.get_nodes() + graph.get_edges() + graph.get_subgraphs()
    for part in sorted(parts, key=lambda part: part.get_sequence()):
        if isinstance(part, pydot.Edge):
            ends = inside(part.get_source()), inside(part.get_destination())
            yield from itertools.chain(*ends)
            yield from itertools.product(*(itertools.chain(*rows) for rows in ends))
        elif isinstance(part, pydot.Graph):
            yield from _dot_rows(part)
        elif part.get_name().lower() not in ("node", "edge", "graph"):
            yield from inside(part.get_name())


def dot(text: str) -> NamedGraph:
    from pydot.dot_parser import GraphParser  # slow to build; `graph_from_dot_data` prints errors

    (graph,) = GraphParser.parser.parse_string(text, parse_all=True)
    return from_rows(list(_dot_rows(graph)), undirected=graph.get_type().lower() == "graph")


class Format(NamedTuple):
    read: Callable[[Any], NamedGraph]
    suffixes: tuple[str, ...]
    opening: str  # by which a file of any name is known
    takes_bytes: bool = False


_COMMENTS = r"(\s*(#|%|//).*\n|\s*/\*(?s:.*?)\*/)*+\s*"
FORMATS = {
    "GEXF": Format(gexf, (".gexf",), r"(?s)(?=<).*<gexf", takes_bytes=True),
    "GraphML": Format(graphml, (".graphml",), r"<(\?xml|!|graph)", takes_bytes=True),
    "GML": Format(gml, (".gml",), _COMMENTS + r"((creator|version).*\s+)*graph\s*\["),
    "DOT": Format(dot, (".dot", ".gv"), _COMMENTS + r"(strict\s+)?(di)?graph\b.*\s*\{"),
    "Matrix Market": Format(matrix_market, (".mtx",), r"%+MatrixMarket"),
    "Pajek": Format(pajek, (".net", ".paj"), _COMMENTS + r"\*(network|vertices)"),
    "DIMACS": Format(dimacs, (".col", ".clq", ".dimacs", ".gr"), r"(c.*\s+)*+p +[a-z]+ +\d+ +\d+"),
    "an adjacency list": Format(adjacency_list, (".adjlist", ".adj"), r"(?!)"),
}
