"""JSON: `n` and `edges`, `values`, or NetworkX's nodes and links. A `.jsonl` has one a line."""

import json
from decimal import Decimal
from typing import Any

from clrs_stack.graphs import Graph
from clrs_stack.named import Link, NamedGraph, check_size, from_declared, from_numbers

MOST_BYTES = 64 * 2**20  # of one graph
MOST_GRAPHS = 1_000_000
FORMS = '{"n": 3, "edges": [[0, 1]]} or {"values": [2, 1]}, or as NetworkX\'s nodes and links'


def _name(value: Any) -> str:
    return str(tuple(value) if isinstance(value, list) else value)


def _is_directed(record: dict[str, Any], default: bool = True) -> bool:
    if (said := record.get("directed", default)) not in (True, False):
        raise ValueError(f"has {said!r:.30} for directed; give true or false")
    return bool(said)


def _from_links(record: dict[str, Any]) -> NamedGraph:
    """An end is a node's id, or else its place in the list, as in D3."""
    directed, given = _is_directed(record), record["links" if "links" in record else "edges"]
    ends = [link[end] for link in given for end in ("source", "target")]
    if "nodes" not in record:
        ids = list(dict.fromkeys(map(_name, ends)))
    else:
        ids = [_name(node.get("id", place)) for place, node in enumerate(record["nodes"])]
        places = all(type(end) is int and 0 <= end < len(ids) for end in ends)
        if places and not any(map(str.isdecimal, ids)):
            ends = [ids[end] for end in ends]
    links = [
        Link(_name(a), _name(b), _is_directed(link, directed))
        for a, b, link in zip(ends[::2], ends[1::2], given, strict=True)
    ]
    return from_declared([(x, None) for x in ids], links, directed)


def _from_pairs(record: dict[str, Any]) -> NamedGraph:
    edges = record["edges"]
    if type(n := record["n"]) is not int or n < 1 or not isinstance(edges, list):
        raise ValueError("needs a whole number n of at least 1, and a list of edges")
    check_size(n, len(edges))
    pairs = all(isinstance(edge, list) and len(edge) == 2 for edge in edges)
    if not pairs or not all(type(x) is int and 0 <= x < n for edge in edges for x in edge):
        raise ValueError(f"has a bad edge; each is a pair of whole numbers from 0 to {n - 1}")
    named = NamedGraph(Graph.of(n, edges), list(map(str, range(n))))
    return named if _is_directed(record) else named.as_undirected()


def read_one(text: str) -> NamedGraph:
    if len(text) > MOST_BYTES:
        raise ValueError(f"is over {MOST_BYTES:,} bytes; give a smaller graph")
    try:
        record = json.loads(text, parse_float=Decimal)  # so that no rounding goes unseen
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"is not whole JSON ({error}); write it as {FORMS}") from error
    try:
        if isinstance(record, list):
            record = {"links" if record and isinstance(record[0], dict) else "values": record}
        record = {key.lower(): value for key, value in record.items()}
        if "n" in record and "edges" in record:
            named = _from_pairs(record)
        elif "links" in record or "edges" in record:
            named = _from_links(record)
        else:
            named = from_numbers(record["values"])
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"is not a graph or a row; write it as {FORMS}") from error
    # Only numbered nodes are sure to be in the order of the list.
    listed = isinstance(record.get("classes"), list) and ("n" in record or "values" in record)
    return named._replace(format="JSON", classes=record["classes"] if listed else None)


def read(text: str) -> list[NamedGraph]:
    if text.count("\n") > MOST_GRAPHS:
        raise ValueError(f"has over {MOST_GRAPHS:,} lines; split it")
    found = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                found.append(read_one(line))
        except ValueError as error:
            raise ValueError(f"line {number} {error}") from error
    if not found:
        raise ValueError("is empty; give one graph a line")
    return found
