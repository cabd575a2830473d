"""One graph with its weights, from a file in any format."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64, Int32

from adrnn_jax.base.graph_files import edge_lists, formats, json_lines
from adrnn_jax.base.graph_files.listing import Listing
from adrnn_jax.base.graph_files.weights import weights_of

MOST_ROWS = 10_000  # a matrix with more would be over the limit on bytes


class NamedGraph(NamedTuple):
    """Edges are in the file's order. An undirected one is listed once."""

    names: list[str]
    senders: Int32[np.ndarray, " edges"]
    receivers: Int32[np.ndarray, " edges"]
    weights: Float64[np.ndarray, " edges"] | None
    directed: bool


def _listing(path: Path, weighted: bool) -> Listing:
    try:
        text, suffix = formats.text_of(path), path.suffix.lower()
    except OSError as error:
        raise ValueError(f"cannot be read ({error.strerror}); give a graph's file") from error
    if formats.is_json(text, suffix):
        first, *others = json_lines.read_json(text, suffix, json_lines.from_record)
        if others:
            raise ValueError(f"has {1 + len(others):,} graphs; give one in each file")
        return first
    try:
        return formats.read_listing(text, suffix, weighted)
    except ValueError:
        # A matrix has too many columns for an edge list, so it is among the files refused.
        if text.count("\n") < MOST_ROWS and (matrix := edge_lists.adjacency_matrix(text)):
            return matrix
        raise


def read_graph(path: Path, undirected: bool = False, weighted: bool = True) -> NamedGraph:
    """Read the graph in a file. Repeats of an edge count as one, unless their weights differ.

    Args:
        path: a file in any of the formats of docs/graph-files.md.
        undirected: take every edge both ways, whatever the file says.
        weighted: if False, `weights` is None, and no fault in the weights is met.

    Raises:
        ValueError: one line with a cause and a remedy, which reads on from the file's name.
    """
    listing = _listing(path, weighted)
    formats.warn_dropped(path, listing.dropped)
    weights = weights_of(listing) if weighted else None
    directed = not (undirected or listing.undirected)
    ends = listing.edges if directed else np.sort(listing.edges, axis=1)
    keys = ends @ [len(listing.names), 1]  # under 2**53, so exact as the real part below
    _, firsts = np.unique(keys if weights is None else keys + 1j * weights, return_index=True)
    firsts.sort()
    senders, receivers = (column[firsts].astype(np.int32) for column in listing.edges.T)
    kept = None if weights is None else weights[firsts]
    return NamedGraph(listing.names, senders, receivers, kept, directed)
