"""Find the reader for a user's file of graphs or of numbers."""

from pathlib import Path
from typing import Any

from adrnn_jax.base import graph_files
from clrs_stack.data import numbers
from clrs_stack.graphs import Graph
from clrs_stack.named import NamedGraph, from_listing, from_numbers
from clrs_stack.spec import Spec

FORMS = '{"n": 3, "edges": [[0, 1]]} or {"values": [2, 1]}, or as NetworkX\'s nodes and links'


def _from_record(record: dict[str, Any]) -> NamedGraph:
    if "links" in record or "edges" in record:
        named = from_listing(graph_files.from_record(record))
    else:
        named = from_numbers(record["values"])
    # Only numbered nodes are sure to be in the order of the list.
    listed = isinstance(record.get("classes"), list) and ("n" in record or "values" in record)
    return named._replace(format="JSON", classes=record["classes"] if listed else None)


def _graphs(text: str, suffix: str) -> list[NamedGraph]:
    if graph_files.is_json(text, suffix):
        return graph_files.read_json(text, suffix, _from_record, "a graph or a row", FORMS)
    return [from_listing(graph_files.read_listing(text, suffix, weighted=False))]


def read_graphs(path: Path) -> list[NamedGraph]:
    return _graphs(graph_files.text_of(path), path.suffix.lower())


def read(path: Path, spec: Spec, column: str | None = None) -> list[NamedGraph]:
    text, suffix = graph_files.text_of(path), path.suffix.lower()
    if spec.values and (column is not None or not graph_files.is_json(text, suffix)):
        found = [numbers.read(graph_files.within_lines(text), column)]
    else:
        found = _graphs(text, suffix)
    if any(spec.values != (named.graph.values is not None) for named in found):
        raise ValueError(f"does not hold {'numbers' if spec.values else 'a graph'}; give that")
    graph_files.warn_dropped(path, found[0].dropped)
    return [named.as_taken(spec) for named in found]


def read_set(path: Path, spec: Spec) -> list[Graph]:
    if not path.is_file():
        raise ValueError(f"{path}: not a file; give a .jsonl with one input a line")
    return [named.graph for named in read(path, spec)]
