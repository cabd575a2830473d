"""Users' graph files. `read_graph` gives one graph with its weights.

The other names serve `clrs_stack`, which builds graphs of its own from the same readers.
"""

from adrnn_jax.base.graph_files.formats import (
    is_json,
    read_listing,
    text_of,
    warn_dropped,
    within_lines,
)
from adrnn_jax.base.graph_files.graph import NamedGraph, read_graph
from adrnn_jax.base.graph_files.json_lines import from_record, read_json
from adrnn_jax.base.graph_files.listing import Listing, check_size, from_rows

__all__ = [
    "Listing",
    "NamedGraph",
    "check_size",
    "from_record",
    "from_rows",
    "is_json",
    "read_graph",
    "read_json",
    "read_listing",
    "text_of",
    "warn_dropped",
    "within_lines",
]
