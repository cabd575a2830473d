"""JSON: `n` and `edges`, or NetworkX's nodes and links. A `.jsonl` has one record a line."""

import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, TypeVar

from adrnn_jax.base.graph_files.listing import (
    MOST_BYTES,
    Attributes,
    Link,
    Listing,
    check_size,
    from_declared,
    pairs_of,
)

MOST_GRAPHS = 1_000_000
FORMS = '{"n": 3, "edges": [[0, 1]]}, or as NetworkX\'s nodes and links'

T = TypeVar("T")


def _name(value: Any) -> str:
    return str(tuple(value) if isinstance(value, list) else value)


def _is_directed(record: dict[str, Any], default: bool = True) -> bool:
    if (said := record.get("directed", default)) not in (True, False):
        raise ValueError(f"has {said!r:.30} for directed; give true or false")
    return bool(said)


def _from_links(record: dict[str, Any]) -> Listing:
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
    return from_declared([(x, None) for x in ids], links, directed, given)


def _weights(record: dict[str, Any]) -> Iterator[Attributes]:
    if (weights := record.get("weights")) is not None:
        if not isinstance(weights, list) or len(weights) != len(record["edges"]):
            raise ValueError("has weights that do not match its edges; list one for each edge")
        yield from ({"weight": x} for x in weights)


def _from_pairs(record: dict[str, Any]) -> Listing:
    edges = record["edges"]
    if type(n := record["n"]) is not int or n < 1 or not isinstance(edges, list):
        raise ValueError("needs a whole number n of at least 1, and a list of edges")
    check_size(n, len(edges))
    pairs = all(isinstance(edge, list) and len(edge) == 2 for edge in edges)
    if not pairs or not all(type(x) is int and 0 <= x < n for edge in edges for x in edge):
        raise ValueError(f"has a bad edge; each is a pair of whole numbers from 0 to {n - 1}")
    names = list(map(str, range(n)))
    return Listing(names, pairs_of(edges), not _is_directed(record), _weights(record))


def from_record(record: dict[str, Any]) -> Listing:
    return _from_pairs(record) if "n" in record and "edges" in record else _from_links(record)


def _read_one(text: str, build: Callable[[dict[str, Any]], T], wanted: str, forms: str) -> T:
    if len(text) > MOST_BYTES:
        raise ValueError(f"is over {MOST_BYTES:,} bytes; give a smaller graph")
    try:
        record = json.loads(text, parse_float=Decimal)  # so that no rounding goes unseen
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"is not whole JSON ({error}); write it as {forms}") from error
    try:
        if isinstance(record, list):
            record = {"links" if record and isinstance(record[0], dict) else "values": record}
        return build({key.lower(): value for key, value in record.items()})
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"is not {wanted}; write it as {forms}") from error


def read_json(
    text: str,
    suffix: str,
    build: Callable[[dict[str, Any]], T],
    wanted: str = "a graph",
    forms: str = FORMS,
) -> list[T]:
    """What `build` makes of each record. `wanted` and `forms` tell the user what it takes."""
    if suffix == ".json":
        return [_read_one(text, build, wanted, forms)]
    if text.count("\n") > MOST_GRAPHS:
        raise ValueError(f"has over {MOST_GRAPHS:,} lines; split it")
    found = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                found.append(_read_one(line, build, wanted, forms))
        except ValueError as error:
            raise ValueError(f"line {number} {error}") from error
    if not found:
        raise ValueError("is empty; give one graph a line")
    return found
