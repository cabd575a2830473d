"""What a list's opening comments or title say of it, as SNAP's do: its direction and its counts."""

import re

import numpy as np

from adrnn_jax.base.graph_files.listing import Listing, check_count

TITLE_LINES = 10
OPENING = re.compile(r"(\s*(#|%|//|```).*)*+")
DIRECTION = re.compile(r"\b(un|not |non-?)?directed\b(\W+(false|no|0)\s*$)?", re.I | re.M)
COUNT = r"(\d{1,3}(?:,\d{3})+|\d+)\b"
NODES, EDGES = "(?:nodes|vertices)", "(?:edges|links|arcs)"
# "Nodes: 5", or "5 nodes" if "3 edges" comes next.
NODE_COUNT = re.compile(
    rf"\b{NODES} *[:=] *{COUNT}|{COUNT} {NODES}(?:,| and)? [\d,]+ {EDGES}", re.I
)
EDGE_COUNT = re.compile(rf"\b{EDGES} *[:=] *{COUNT}|\d {NODES}(?:,| and)? {COUNT} {EDGES}", re.I)


def check_edge_count(named: Listing, stated: int, listed: int) -> None:
    """Files count their lines, or their distinct edges, or a pair that runs both ways once."""
    n = len(named.names)
    forward, backward = (np.unique(named.edges @ order) for order in ([n, 1], [1, n]))
    arcs = np.union1d(forward, backward) if named.undirected else forward
    counts = [listed, len(arcs)]
    if named.undirected or np.array_equal(forward, backward):
        counts += int((arcs // n <= arcs % n).sum()), len(arcs) // 2
    check_count("edges", stated, *counts)


def as_stated(text: str, named: Listing, listed: int) -> Listing:
    """The graph with the direction that is stated, once its counts are found to be those stated."""
    lines = text.split("\n", TITLE_LINES)
    titles = [lines[number - 1] for number in named.dropped if number <= TITLE_LINES]
    comments = "\n".join([OPENING.match(text)[0], *titles])  # type: ignore[index]
    if (said := DIRECTION.search(comments)) and bool(said[1]) != bool(said[2]):
        named = named._replace(undirected=True)
    if said := NODE_COUNT.search(comments):
        check_count("nodes", int((said[1] or said[2]).replace(",", "")), len(named.names))
    if said := EDGE_COUNT.search(comments):
        check_edge_count(named, int((said[1] or said[2]).replace(",", "")), listed)
    return named
