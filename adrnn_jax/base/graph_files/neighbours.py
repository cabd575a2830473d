"""Lists with a node and all its neighbours on each line. Only a suffix tells them from edges."""

import re

from adrnn_jax.base.graph_files.listing import Listing, from_rows
from adrnn_jax.base.graph_files.numbered import refuse_metis
from adrnn_jax.base.graph_files.stated import as_stated


def _from_lists(text: str, lists: list[list[str]]) -> Listing:
    rows = [row for a, *ends in lists for row in [(a,), *((a, b) for b in ends)]]
    return as_stated(text, from_rows(rows), len(rows) - len(lists))


def adjacency_list(text: str) -> Listing:
    """`a b c`, or `a: b c` as in a Makefile, has an edge from a to each."""
    refuse_metis(text)
    plain = re.sub(r"(?m)#.*|:(?=\s|$)|,", " ", text)
    if re.search(r"\s\{", plain):
        raise ValueError("has attributes in braces; give only names, or save it as GraphML")
    return _from_lists(text, list(filter(None, map(str.split, plain.split("\n")))))


def sif(text: str) -> Listing:
    """Cytoscape's: a node, a kind of relation, and other nodes. Tabs part them, if it has any."""
    lists, separator = [], "\t" if "\t" in text else None
    for number, line in enumerate(text.split("\n"), 1):
        fields = list(filter(None, map(str.strip, line.split(separator))))
        if not fields or line.startswith("# "):
            continue
        if len(fields) == 2:
            raise ValueError(f"line {number} has two fields; give a node, a relation and a node")
        lists.append(fields[:1] + fields[2:])
    return _from_lists(text, lists)
