"""Find the reader for a user's file of graphs or of numbers."""

import codecs
import logging
import re
from pathlib import Path

from clrs_stack.data import edge_lists, json_lines, numbers
from clrs_stack.data.json_lines import MOST_BYTES
from clrs_stack.data.standard import FORMATS
from clrs_stack.graphs import Graph
from clrs_stack.named import NamedGraph
from clrs_stack.spec import Spec

log = logging.getLogger("adrnn")


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()


def _is_json(path: Path) -> bool:
    return path.suffix.lower() in (".jsonl", ".json") or _head(path).startswith(b"{")


def _content(path: Path) -> bytes:
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"is over {MOST_BYTES:,} bytes; give a smaller file")
    return path.read_bytes().removeprefix(codecs.BOM_UTF8)


def _text(path: Path) -> str:
    text = _content(path).decode("utf-8", "replace")
    if "\0" in text or "\ufffd" in text:
        raise ValueError("is not UTF-8 text; save it as that")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_graphs(path: Path) -> list[NamedGraph]:
    """A standard format is known by its suffix or its opening, and the rest are edge lists."""
    if _is_json(path):
        return json_lines.read(path)
    head = _head(path).decode("utf-8", "replace")
    by_suffix = [name for name, x in FORMATS.items() if path.suffix.lower() in x.suffixes]
    by_opening = [name for name, x in FORMATS.items() if re.match(x.opening, head, re.I)]
    for name in by_opening + by_suffix:
        content = _content(path).lstrip() if FORMATS[name].takes_bytes else _text(path)
        try:
            return [FORMATS[name].read(content)]
        except Exception as error:  # each library has its own kinds
            cause = " ".join(str(error).split())[:200]
            raise ValueError(f"is not readable as {name} ({cause}); export it again") from error
    return [edge_lists.read(_text(path))]


def read(path: Path, spec: Spec) -> list[NamedGraph]:
    found = [numbers.read(_text(path))] if spec.values and not _is_json(path) else read_graphs(path)
    if any(spec.values != (named.graph.values is not None) for named in found):
        raise ValueError(f"does not hold {'numbers' if spec.values else 'a graph'}; give that")
    if lines := found[0].dropped:
        shown = ", ".join(map(str, lines[:10])) + ", …" * (len(lines) > 10)
        log.warning("%s: left out line %s, as a heading or a comment", path, shown)
    return found


def read_set(path: Path, spec: Spec) -> list[Graph]:
    if not path.is_file():
        raise ValueError(f"{path}: not a file; give a .jsonl with one input a line")
    return [named.graph for named in read(path, spec)]
