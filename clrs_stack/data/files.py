"""Find the reader for a user's file of graphs or of numbers."""

import codecs
import logging
import re
from pathlib import Path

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


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()


def _is_json(path: Path) -> bool:
    opens_so = re.match(rb"\{|\[\s*[\[{]", _head(path))
    return path.suffix.lower() in (".jsonl", ".json") or bool(opens_so)


def _content(path: Path) -> bytes:
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"is over {MOST_BYTES:,} bytes; give a smaller file")
    return path.read_bytes().removeprefix(codecs.BOM_UTF8)


def _text(path: Path, most_lines: int = MOST_LINES) -> str:
    text = _content(path).decode("utf-8", "replace").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text or "\ufffd" in text:
        raise ValueError("is not UTF-8 text; save it as that")
    if text.count("\n") > most_lines:
        raise ValueError(f"has over {most_lines:,} lines; give a smaller file")
    return text


def _read_as(name: str, path: Path) -> NamedGraph:
    known = FORMATS[name]
    content = _content(path).lstrip() if known.takes_bytes else _text(path, known.most_lines)
    try:
        return known.read(content)._replace(format=name)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"as {name}: {' '.join(str(error).split())[:300]}") from error


def read_graphs(path: Path) -> list[NamedGraph]:
    """A standard format is known by its opening or its suffix, and the rest are edge lists."""
    if _is_json(path):
        return json_lines.read(path)
    head, suffix = _head(path).decode("utf-8", "replace"), path.suffix.lower()
    by_opening = [name for name, x in FORMATS.items() if re.match(x.opening, head, re.I)]
    if names := by_opening + [name for name, x in FORMATS.items() if suffix in x.suffixes]:
        return [_read_as(names[0], path)]
    if suffix in UNREAD_SUFFIXES:
        raise ValueError(f"is in the {suffix} format, which is not read; export it as GraphML")
    text = _text(path)
    if suffix in numbered.METIS_SUFFIXES and (named := numbered.metis(text)):
        return [named._replace(format="METIS")]
    return [edge_lists.read(text)._replace(format="edge list")]


def read(path: Path, spec: Spec, column: str | None = None) -> list[NamedGraph]:
    if spec.values and (column is not None or not _is_json(path)):
        found = [numbers.read(_text(path), column)]
    else:
        found = read_graphs(path)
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
