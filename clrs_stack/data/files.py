"""Find the reader for a user's file of graphs or of numbers."""

import logging
import re
from pathlib import Path

from adrnn_jax.base.files import read_text
from clrs_stack.data.formats import (
    FORMATS,
    MOST_LINES,
    UNREAD_SUFFIXES,
    edge_lists,
    json_lines,
    numbered,
    numbers,
)
from clrs_stack.data.formats.json_lines import MOST_BYTES
from clrs_stack.graphs import Graph
from clrs_stack.named import NamedGraph
from clrs_stack.spec import Spec

log = logging.getLogger("adrnn")
OPENING = 4096  # characters, by which a format is known


def _text(path: Path) -> str:
    """A `.jsonl` may have any size, since the limit is on each of its graphs."""
    return read_text(path, None if path.suffix.lower() == ".jsonl" else MOST_BYTES)


def _within(text: str, most_lines: int = MOST_LINES) -> str:
    if text.count("\n") > most_lines:
        raise ValueError(f"has over {most_lines:,} lines; give a smaller file")
    return text


def _is_json(text: str, suffix: str) -> bool:
    return suffix in (".jsonl", ".json") or bool(re.match(r"\s*(\{|\[\s*[\[{])", text))


def _read_as(name: str, text: str) -> NamedGraph:
    known = FORMATS[name]
    text = _within(text, known.most_lines)
    try:
        return known.read(text)._replace(format=name)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"as {name}: {' '.join(str(error).split())[:300]}") from error


def _graphs(text: str, suffix: str) -> list[NamedGraph]:
    """A standard format is known by its opening or its suffix, and the rest are edge lists."""
    if _is_json(text, suffix):
        return [json_lines.read_one(text)] if suffix == ".json" else json_lines.read(text)
    head = text[:OPENING].lstrip()
    by_opening = [name for name, x in FORMATS.items() if re.match(x.opening, head, re.I)]
    if names := by_opening + [name for name, x in FORMATS.items() if suffix in x.suffixes]:
        return [_read_as(names[0], text)]
    if suffix in UNREAD_SUFFIXES:
        raise ValueError(f"is in the {suffix} format, which is not read; export it as GraphML")
    text = _within(text)
    if suffix in numbered.METIS_SUFFIXES and (named := numbered.metis(text)):
        return [named._replace(format="METIS")]
    return [edge_lists.read(text)._replace(format="edge list")]


def read_graphs(path: Path) -> list[NamedGraph]:
    return _graphs(_text(path), path.suffix.lower())


def read(path: Path, spec: Spec, column: str | None = None) -> list[NamedGraph]:
    text, suffix = _text(path), path.suffix.lower()
    if spec.values and (column is not None or not _is_json(text, suffix)):
        found = [numbers.read(_within(text), column)]
    else:
        found = _graphs(text, suffix)
    if any(spec.values != (named.graph.values is not None) for named in found):
        raise ValueError(f"does not hold {'numbers' if spec.values else 'a graph'}; give that")
    if lines := found[0].dropped:
        shown = ", ".join(map(str, lines[:10])) + ", …" * (len(lines) > 10)
        log.warning("%s: left out line %s, as a heading or a comment", path, shown)
    return [named.as_taken(spec) for named in found]


def read_set(path: Path, spec: Spec) -> list[Graph]:
    if not path.is_file():
        raise ValueError(f"{path}: not a file; give a .jsonl with one input a line")
    return [named.graph for named in read(path, spec)]
