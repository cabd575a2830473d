"""Recursive algorithms, one a file."""

from clrs_stack.algorithms.dfs import DFS
from clrs_stack.algorithms.topological_sort import TOPOLOGICAL_SORT
from clrs_stack.traces import Algorithm

ALGORITHMS: dict[str, Algorithm] = {
    "dfs": DFS,
    "topological_sort": TOPOLOGICAL_SORT,
}
