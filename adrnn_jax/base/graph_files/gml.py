"""GML: keys and values, in nested lists. NetworkX's reader refuses repeated edges and labels."""

import html
import re
from typing import Any

from adrnn_jax.base.graph_files.listing import Link, Listing, check_size, from_declared

TOKEN = re.compile(r'#.*|("[^"]*"|[\[\]"]|[^\s\[\]"]+)')
KEY = re.compile(r"[^\W\d][^\[\]\"]*")

Entries = dict[str, list[Any]]  # each key's values, which are text or more entries


def _parse(text: str) -> Entries:
    open_lists: list[Entries] = [{}]
    key = ""
    for match in TOKEN.finditer(text):
        if not (token := match[1]):
            continue
        if key and token == "[":
            open_lists[-1].setdefault(key, []).append(inner := {})  # type: ignore[var-annotated]
            open_lists.append(inner)
        elif key and token not in ("]", '"'):
            value = re.sub(r"&#?\w+;", lambda x: html.unescape(x[0]), token.strip('"'))
            open_lists[-1].setdefault(key, []).append(value)
        elif not key and token == "]" and open_lists[1:]:
            open_lists.pop()
        elif key or not KEY.fullmatch(token):
            line = text.count("\n", 0, match.start()) + 1
            raise ValueError(f"has {token[:20]!r} in line {line}; give each key one value")
        key = "" if key or token == "]" else token
    if key or open_lists[1:]:
        raise ValueError("ends inside a list; give the whole file")
    return open_lists[0]


def _value(entries: Any, key: str) -> str | None:
    values = entries.get(key, []) if isinstance(entries, dict) else []
    return values[0] if len(values) == 1 and isinstance(values[0], str) else None


def _is_directed(entries: Any, default: bool) -> bool:
    said = _value(entries, "directed")
    return default if said is None else said.lower() not in ("0", "false")


def read(text: str) -> Listing:
    check_size(*(len(re.findall(rf"{kind}\s*\[", text)) for kind in ("node", "edge")))
    graphs = [x for x in _parse(text).get("graph", []) if isinstance(x, dict)]
    if len(graphs) != 1:
        raise ValueError(f"has {len(graphs)} graphs; give one in each file")
    (graph,), directed = graphs, _is_directed(graphs[0], False)
    if any("graph" in x for x in [graph, *graph.get("node", [])] if isinstance(x, dict)):
        raise ValueError("has a graph inside another; save it as GraphML")
    nodes = [(_value(x, "id"), _value(x, "label")) for x in graph.get("node", [])]
    links = [
        Link(_value(x, "source"), _value(x, "target"), _is_directed(x, directed))
        for x in graph.get("edge", [])
    ]
    attributes = ({key: _value(x, key) for key in x} for x in graph.get("edge", []))
    return from_declared(nodes, links, directed, attributes)
