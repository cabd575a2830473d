"""The table of the formats that name themselves, and how a file's reader is found."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from adrnn_jax.base.files import read_text
from adrnn_jax.base.graph_files import dot, edge_lists, gml, neighbours, numbered, pajek, xml_graphs
from adrnn_jax.base.graph_files.listing import MOST_BYTES, MOST_EDGES, MOST_NODES, Listing

log = logging.getLogger("adrnn")
MOST_LINES = MOST_NODES + MOST_EDGES
OPENING = 4096  # characters, by which a format is known


class Format(NamedTuple):
    read: Callable[[str], Listing]
    suffixes: tuple[str, ...]
    opening: str = "(?!)"  # by which a file of any name is known
    most_lines: int = MOST_LINES


_XML_LINES = MOST_BYTES  # attributes may take any number, so only bytes are limited
_COMMENTS = r"(\s*(#|%|//).*\n|\s*/\*(?s:.*?)\*/)*+\s*"
FORMATS = {
    "GEXF": Format(xml_graphs.gexf, (".gexf",), r"(?s)(?=<).*<gexf", _XML_LINES),
    "GraphML": Format(xml_graphs.graphml, (".graphml",), r"<(\?xml|!|graph)", _XML_LINES),
    "GML": Format(
        gml.read,
        (".gml",),
        _COMMENTS + r"((creator|version).*\s+)*graph\s*\[",
        most_lines=2 * MOST_LINES,
    ),
    "DOT": Format(dot.read, (".dot", ".gv"), _COMMENTS + r"(strict\s+)?(di)?graph\b.*\s*\{"),
    "Matrix Market": Format(numbered.matrix_market, (".mtx",), r"%+MatrixMarket"),
    "Pajek": Format(pajek.read, (".net", ".paj"), _COMMENTS + r"\*(network|vertices)"),
    "DIMACS": Format(
        numbered.dimacs, (".col", ".clq", ".dimacs", ".gr"), r"(c.*\s+)*+p +[a-z]+ +\d+ +\d+"
    ),
    "KONECT": Format(numbered.konect, (), r"%[ \t]*(sym|asym|bip)\b"),
    "SIF": Format(neighbours.sif, (".sif",)),
    "adjacency list": Format(neighbours.adjacency_list, (".adjlist", ".adj")),
}
# Each of these would pass for an edge list, and mean another graph.
UNREAD_SUFFIXES = {".tgf", ".lgl", ".gdf", ".dl", ".vna", ".gw", ".g6", ".s6", ".d6", ".hgr"}


def text_of(path: Path) -> str:
    """A `.jsonl` may have any size, since the limit is on each of its graphs."""
    return read_text(path, None if path.suffix.lower() == ".jsonl" else MOST_BYTES)


def within_lines(text: str, most_lines: int = MOST_LINES) -> str:
    if text.count("\n") > most_lines:
        raise ValueError(f"has over {most_lines:,} lines; give a smaller file")
    return text


def is_json(text: str, suffix: str) -> bool:
    return suffix in (".jsonl", ".json") or bool(re.match(r"\s*(\{|\[\s*[\[{])", text))


def _read_as(name: str, text: str) -> Listing:
    known = FORMATS[name]
    text = within_lines(text, known.most_lines)
    try:
        return known.read(text)._replace(format=name)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"as {name}: {' '.join(str(error).split())[:300]}") from error


def read_listing(text: str, suffix: str, weighted: bool) -> Listing:
    """A standard format is known by its opening or its suffix, and the rest are edge lists."""
    head = text[:OPENING].lstrip()
    by_opening = [name for name, x in FORMATS.items() if re.match(x.opening, head, re.I)]
    if names := by_opening + [name for name, x in FORMATS.items() if suffix in x.suffixes]:
        return _read_as(names[0], text)
    if suffix in UNREAD_SUFFIXES:
        raise ValueError(f"is in the {suffix} format, which is not read; export it as GraphML")
    text = within_lines(text)
    if suffix in numbered.METIS_SUFFIXES and (named := numbered.metis(text)):
        return named._replace(format="METIS")
    return edge_lists.read(text, weighted)._replace(format="edge list")


def warn_dropped(path: Path, lines: Sequence[int]) -> None:
    if lines:
        shown = ", ".join(map(str, lines[:10])) + ", …" * (len(lines) > 10)
        log.warning("%s: left out line %s, as a heading or a comment", path, shown)
