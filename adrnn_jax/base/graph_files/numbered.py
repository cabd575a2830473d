"""The formats whose nodes are the numbers from 1: Matrix Market, DIMACS, KONECT and METIS."""

import io
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy

from adrnn_jax.base.graph_files.listing import (
    Attributes,
    Listing,
    check_count,
    check_size,
    from_rows,
    pairs_of,
)
from adrnn_jax.base.graph_files.stated import check_edge_count
from adrnn_jax.base.graph_files.weights import unnamed

METIS_SUFFIXES = ".graph", ".metis"
# Nodes, edges, three flags for sizes and weights, and the number of weights on a node.
METIS_HEADER = re.compile(r"(?:\s*%.*)*+\s*(\d+) +(\d+)(?: +([01]{1,3})(?: +(\d+))?)? *\n")


def _pairs(rows: list[list[str]]) -> list[tuple[int, int]]:
    for row in rows:
        if len(row) < 2 or not all(x.isdecimal() and len(x) <= 18 for x in row[:2]):
            raise ValueError(f"has the edge {' '.join(row)[:30]!r}; give the numbers of two nodes")
    return [(int(row[0]), int(row[1])) for row in rows]


def _numbered(n: int, edges: Any, undirected: bool, attributes: Iterable[Attributes]) -> Listing:
    """With nodes from 1 to n."""
    pairs = pairs_of(edges)
    if n < 1 or ((pairs < 1) | (pairs > n)).any():
        raise ValueError(
            f"has an edge to a node that it does not declare; number them from 1 to {n}"
        )
    return Listing(list(map(str, range(1, n + 1))), pairs - 1, undirected, attributes)


def matrix_market(text: str) -> Listing:
    content = text.lstrip().encode()
    rows, columns, entries, layout, field, symmetry = scipy.io.mminfo(io.BytesIO(content))
    check_size(rows, entries)
    if rows != columns:
        raise ValueError(f"is {rows} by {columns}; give a square matrix")
    matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(content)))
    matrix.eliminate_zeros()
    plain = field == "pattern" or (layout == "array" and (matrix.data == 1).all())
    attributes = () if plain else ({"weight": x.item()} for x in matrix.data)
    return _numbered(rows, 1 + np.transpose(matrix.coords), symmetry != "general", attributes)


def dimacs(text: str) -> Listing:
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
    undirected = bool(edges) and edges[0][0] == "e"
    return _numbered(n, pairs, undirected, (unnamed(row, 3) for row in edges))


def konect(text: str) -> Listing:
    """`% sym`, `% asym` or `% bip`, then perhaps `% edges nodes nodes`.

    The two sides of a bipartite graph are each numbered from 1, and are named apart.
    """
    lines = [line.lower() for line in text.split("\n") if line.strip()]
    kind, *weights = lines[0].strip("% \t").split()
    if "dynamic" in weights:
        raise ValueError("adds and removes edges over time; give those of one moment")
    rows = [line.split() for line in lines if not line.lstrip().startswith(("%", "#"))]
    pairs = _pairs(rows)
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
    attributes = (unnamed(row[:3], 2) for row in rows)  # a fourth column is a time
    named = from_rows([*nodes, *edges], kind != "asym", attributes)
    if stated:
        check_edge_count(named, int(stated[1]), len(pairs))
    return named


def metis(text: str) -> Listing | None:
    """Line i under the counts lists node i's neighbours. None, unless all of that adds up."""
    if not (header := METIS_HEADER.match(text := text.replace("\t", " "))):
        return None
    n, m = int(header[1]), int(header[2])
    sizes, node_weights, edge_weights = map(int, (header[3] or "").zfill(3))
    skipped = sizes + node_weights * int(header[4] or 1)
    body = re.sub(r"(?m)^%.*\n?", "", text[header.end() :]).rstrip()
    if not body or body.count("\n") >= n or re.search(r"[^\d\s]", body):
        return None
    lists = [line.split()[skipped:] for line in body.split("\n")]
    listed = [(a, int(b)) for a, ends in enumerate(lists, 1) for b in ends[:: 1 + edge_weights]]
    arcs = set(listed)
    if len(arcs) != 2 * m or any((b, a) not in arcs for a, b in arcs):
        return None
    check_size(n, m)
    attributes = (unnamed(x[i : i + 2], 1) for x in lists for i in range(0, len(x), 2))
    return _numbered(n, listed, True, attributes if edge_weights else ())


def refuse_metis(text: str) -> None:
    if metis(text):
        raise ValueError(
            "adds up as a METIS graph; name it .graph if it is one, or else save it as GraphML"
        )
