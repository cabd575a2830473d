"""Readers of users' graphs and numbers, and the table of the formats that name themselves."""

from collections.abc import Callable
from typing import NamedTuple

from clrs_stack.data.formats import dot, gml, json_lines, neighbours, numbered, pajek, xml_graphs
from clrs_stack.named import MOST_EDGES, MOST_NODES, NamedGraph

MOST_LINES = MOST_NODES + MOST_EDGES


class Format(NamedTuple):
    read: Callable[[str], NamedGraph]
    suffixes: tuple[str, ...]
    opening: str = "(?!)"  # by which a file of any name is known
    most_lines: int = MOST_LINES


_XML_LINES = json_lines.MOST_BYTES  # attributes may take any number, so only bytes are limited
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
