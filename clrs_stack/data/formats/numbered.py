"""The formats whose nodes are the numbers from 1: Matrix Market, DIMACS, KONECT and METIS."""

import io
import re
from typing import Any

import numpy as np
import scipy

from clrs_stack.data.formats.stated import check_edge_count
from clrs_stack.graphs import Graph
from clrs_stack.named import NamedGraph, check_count, check_size, from_rows

METIS_SUFFIXES = ".graph", ".metis"
# Nodes, edges, three flags for sizes and weights, and the number of weights on a node.
METIS_HEADER = re.compile(r"(?:\s*%.*)*+\s*(\d+) +(\d+)(?: +([01]{1,3})(?: +(\d+))?)? *\n")


def _pairs(rows: list[list[str]]) -> list[tuple[int, int]]:
    for row in rows:
        if len(row) < 2 or not all(re.fullmatch(r"\d{1,18}", x) for x in row[:2]):
            raise ValueError(f"has the edge {' '.join(row)[:30]!r}; give the numbers of two nodes")
    return [(int(row[0]), int(row[1])) for row in rows]


def _numbered(n: int, edges: Any, undirected: bool) -> NamedGraph:
    """With nodes from 1 to n."""
    pairs = np.asarray(edges, int).reshape(-1, 2)
    if n < 1 or ((pairs < 1) | (pairs > n)).any():
        raise ValueError(
            f"has an edge to a node that it does not declare; number them from 1 to {n}"
        )
    named = NamedGraph(Graph.of(n, pairs - 1), list(map(str, range(1, n + 1))))
    return named.as_undirected() if undirected else named


def matrix_market(text: str) -> NamedGraph:
    content = text.lstrip().encode()
    rows, columns, entries, *_, symmetry = scipy.io.mminfo(io.BytesIO(content))
    check_size(rows, entries)
    if rows != columns:
        raise ValueError(f"is {rows} by {columns}; give a square matrix")
    matrix = scipy.io.mmread(io.BytesIO(content))
    return _numbered(rows, 1 + np.transpose(matrix.nonzero()), symmetry != "general")


def dimacs(text: str) -> NamedGraph:
    """No library reads it. An `e` line is an undirected edge, and an `a` line a directed one."""
    rows = [line.split() for line in text.lower().split("\n") if line.strip()]
    headers, edges = ([row for row in rows if row[0] in kinds] for kinds in (("p",), ("e", "a")))
    if len(headers) != 1 or len(headers[0]) < 4 or len({row[0] for row in edges}) > 1:
        raise ValueError("needs one line such as p edge 3 2, and one kind of edge")
    if odd := {row[0] for row in rows if row[0][0] != "c"} - set("pean"):
        raise ValueError(f"has a line that starts with {min(odd)!r}; start each edge with e or a")
    n, declared = map(int, headers[0][2:4])
    check_size(n, len(edges))
    check_count(
        "edges", declared, len(edges), 2 * len(edges), len(edges) / 2
    )  # some count both ways
    pairs = _pairs([row[1:] for row in edges])
    return _numbered(n, pairs, undirected=bool(edges) and edges[0][0] == "e")


def konect(text: str) -> NamedGraph:
    """`% sym`, `% asym` or `% bip`, then perhaps `% edges nodes nodes`.

    The two sides of a bipartite graph are each numbered from 1, and are named apart.
    """
    lines = [line.lower() for line in text.split("\n") if line.strip()]
    kind, *weights = lines[0].strip("% \t").split()
    if "dynamic" in weights:
        raise ValueError("adds and removes edges over time; give those of one moment")
    pairs = _pairs([line.split() for line in lines if not line.lstrip().startswith(("%", "#"))])
    stated = re.fullmatch(r"%\s*(\d+)\s+(\d+)(?:\s+(\d+))?\s*", "".join(lines[1:2]))
    titles = ("left ", "right ") if kind == "bip" else ("", "")
    sides = [{pair[i] for pair in pairs} for i in (0, 1)]
    counts = [int(x) for x in stated.groups()[1:] if x] if stated else []
    if kind != "bip":
        sides, counts = [sides[0] | sides[1]], sorted(counts)[-1:]
    for side, n in zip(sides, counts, strict=False):
        check_size(n, len(pairs))
        if len(side) < n:  # the rest have no edge
            side.update(range(1, n + 1))
        check_count("nodes", n, len(side))
    nodes = [
        (f"{title}{x}",) for title, side in zip(titles, sides, strict=False) for x in sorted(side)
    ]
    edges = [(f"{titles[0]}{a}", f"{titles[1]}{b}") for a, b in pairs]
    named = from_rows([*nodes, *edges], undirected=kind != "asym")
    if stated:
        check_edge_count(named, int(stated[1]), len(pairs))
    return named


def metis(text: str) -> NamedGraph | None:
    """Line i under the counts lists node i's neighbours. None, unless all of that adds up."""
    if not (header := METIS_HEADER.match(text := text.replace("\t", " "))):
        return None
    n, m = int(header[1]), int(header[2])
    sizes, node_weights, edge_weights = map(int, (header[3] or "").zfill(3))
    skipped = sizes + node_weights * int(header[4] or 1)
    body = re.sub(r"(?m)^%.*\n?", "", text[header.end() :]).rstrip()
    if not body or body.count("\n") >= n or re.search(r"[^\d\s]", body):
        return None
    lists = (line.split()[skipped :: 1 + edge_weights] for line in body.split("\n"))
    arcs = {(a, int(b)) for a, ends in enumerate(lists, 1) for b in ends}
    if len(arcs) != 2 * m or any((b, a) not in arcs for a, b in arcs):
        return None
    check_size(n, m)
    return _numbered(n, list(arcs), undirected=True)


def refuse_metis(text: str) -> None:
    if metis(text):
        raise ValueError(
            "adds up as a METIS graph; name it .graph if it is one, or else save it as GraphML"
        )
