"""Pajek's networks: arcs have a direction and edges have none, as pairs, lists or a matrix."""

import re
from collections.abc import Iterator

from adrnn_jax.base.graph_files.listing import Link, Listing, check_count, check_size, from_declared

LINKS = "arcs", "edges", "arcslist", "edgeslist", "matrix"
NOT_THE_NETWORK = "partition", "vector", "permutation", "cluster", "hierarchy"  # of a project

Rows = list[list[str]]


def _sections(text: str) -> Iterator[tuple[str, list[str], Rows]]:
    """Each one's name, the numbers after that, and its lines as fields."""
    _, *parts = re.split(r"(?m)^[ \t]*\*(\w+)(.*)", text)
    skipping = False
    for name, heading, body in zip(
        map(str.lower, parts[::3]), parts[1::3], parts[2::3], strict=True
    ):
        skipping = name in NOT_THE_NETWORK or (skipping and name != "network")
        if not skipping and name != "network":
            lines = re.findall(r"(?m)^[ \t]*([^%#\s].*)", body)
            rows = [[x.strip('"') for x in re.findall(r'"[^"]*"|\S+', line)] for line in lines]
            yield name, re.match(r"[\s\d]*", heading)[0].split(), rows  # type: ignore[index]


def _matrix(rows: Rows, ids: list[str], first_mode: int | None) -> tuple[list[Link], list]:
    """That of a two-mode network has the first mode's rows and the second's columns."""
    entries = [float(x) for row in rows for x in row]
    two_mode = first_mode and len(entries) != len(ids) ** 2
    tails, heads = (ids[:first_mode], ids[first_mode:]) if two_mode else (ids, ids)
    check_count("entries in its matrix", len(tails) * len(heads), len(entries))
    places = (divmod(i, len(heads)) for i, entry in enumerate(entries) if entry)
    links = [Link(tails[row], heads[column], not two_mode) for row, column in places]
    return links, list(filter(None, entries)) if set(entries) - {0, 1} else [None] * len(links)


def read(text: str) -> Listing:
    sections = list(_sections(text))
    if not sections or sections[0][0] != "vertices" or not sections[0][1]:
        raise ValueError("does not open with *Vertices and their number; add that line")
    (_, counts, vertices), *sections = sections
    n, first_mode = int(counts[0]), int(counts[1]) if counts[1:] else None
    check_size(n, 0)
    labels = {row[0]: row[1] if row[1:] else row[0] for row in vertices}
    if len(labels) < len(vertices):
        raise ValueError("has two vertices with one number; give each its own")
    # A vertex needs no line, unless the numbers are not those from 1 to n.
    ids = list(labels) if len(labels) == n else list(map(str, range(1, n + 1)))
    check_count("vertices", n, len({*ids, *labels}))
    known = {
        label: x for x, label in labels.items() if label not in labels and not label.isdecimal()
    }
    links: list[Link] = []
    weights: list = []
    for name, counts, rows in sections:
        if name not in LINKS:
            raise ValueError(f"has *{name} after its vertices; give one network in each file")
        if name == "matrix":
            found, entries = _matrix(rows, ids, first_mode)
            links += found
            weights += entries
            continue
        ends = [[known.get(x, x) for x in (row if "list" in name else row[:2])] for row in rows]
        if "list" not in name and any(len(row) < 2 for row in ends):
            raise ValueError(f"has a line under *{name} with one vertex; give two")
        found = [Link(a, b, name.startswith("arcs")) for a, *heads in ends for b in heads]
        if counts:
            check_count(name, int(counts[0]), len(found), len(rows))
        links += found
        weights += [None] * len(found) if "list" in name else ["".join(x[2:3]) for x in rows]
    directed = any(name.startswith(("arcs", "matrix")) for name, *_ in sections)
    # As a value, it counts only if numeric: a way to draw the edge may stand in its place.
    attributes = ({"value": x} for x in weights)
    return from_declared([(x, labels.get(x, x)) for x in ids], links, directed, attributes)
