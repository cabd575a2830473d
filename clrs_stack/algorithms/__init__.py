"""Recursive algorithms, one a file."""

from clrs_stack.algorithms.alpha_beta import ALPHA_BETA
from clrs_stack.algorithms.articulation import ARTICULATION
from clrs_stack.algorithms.bridges import BRIDGES
from clrs_stack.algorithms.dfs import DFS
from clrs_stack.algorithms.quickselect import QUICKSELECT
from clrs_stack.algorithms.quicksort import QUICKSORT
from clrs_stack.algorithms.scc import SCC
from clrs_stack.algorithms.topological_sort import TOPOLOGICAL_SORT
from clrs_stack.algorithms.two_colouring import TWO_COLOURING
from clrs_stack.traces import Algorithm

ALGORITHMS: dict[str, Algorithm] = {
    "dfs": DFS,
    "topological_sort": TOPOLOGICAL_SORT,
    "scc": SCC,
    "bridges": BRIDGES,
    "articulation": ARTICULATION,
    "quicksort": QUICKSORT,
    "quickselect": QUICKSELECT,
    "alpha_beta": ALPHA_BETA,
    "two_colouring": TWO_COLOURING,
}
"""The algorithms, by the config's `algorithm`."""
