"""JSON: `n` and `edges`, `values`, or NetworkX's nodes and links. A `.jsonl` has one a line."""

import codecs
import json
from pathlib import Path

import networkx as nx
import numpy as np

from clrs_stack.graphs import Graph
from clrs_stack.named import NamedGraph, check_size, from_networkx, from_numbers

MOST_BYTES = 64 * 2**20  # of one graph


def _from_json(text: bytes) -> NamedGraph:
    if len(text) > MOST_BYTES:
        raise ValueError(f"is over {MOST_BYTES:,} bytes; give a smaller graph")
    try:
        record = {key.lower(): value for key, value in json.loads(text).items()}
        if "n" not in record and "nodes" in record:
            links = "links" if "links" in record else "edges"
            network = nx.node_link_graph(record, directed=True, edges=links)
        else:
            network, rows = None, np.array(record["edges" if "edges" in record else "values"])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        forms = '{"n": 3, "edges": [[0, 1]]} or {"values": [2, 1]}'
        raise ValueError(f"is not a graph or a row; write it as {forms}") from error
    if network is not None:
        return from_networkx(nx.relabel_nodes(network, str))
    if "edges" not in record:
        return from_numbers(record["values"] if rows.ndim else ())
    if type(n := record.get("n")) is not int or n < 1 or not rows.ndim:
        raise ValueError("needs a whole number n of at least 1, and a list of edges")
    check_size(n, len(rows))
    pairs = rows.shape[1:] == (2,) and rows.dtype.kind == "i"
    if rows.size and not (pairs and rows.min() >= 0 and rows.max() < n):
        raise ValueError(f"has a bad edge; each is a pair of whole numbers from 0 to {n - 1}")
    return NamedGraph(Graph.of(n, rows), list(map(str, range(n))))


def read(path: Path) -> list[NamedGraph]:
    found = []
    with path.open("rb") as file:
        if path.suffix.lower() == ".json":
            return [_from_json(file.read(MOST_BYTES + 1))]
        for number, line in enumerate(iter(lambda: file.readline(MOST_BYTES + 1), b""), 1):
            try:
                if line.removeprefix(codecs.BOM_UTF8).strip():
                    found.append(_from_json(line))
            except ValueError as error:
                raise ValueError(f"line {number} {error}") from error
    if not found:
        raise ValueError("is empty; give one graph a line")
    return found
