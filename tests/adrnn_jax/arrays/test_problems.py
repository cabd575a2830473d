"""Each generator's labels, against another algorithm than the one that made them."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

from adrnn_jax.arrays.problems import PROBLEMS
from adrnn_jax.arrays.problems.grids import FIRST, SECOND, WALL


def graph(x):
    grid = nx.grid_2d_graph(*x.shape)
    grid.remove_nodes_from(map(tuple, np.argwhere(x == WALL).tolist()))
    return grid


def mark(x, symbol):
    ((row, column),) = np.argwhere(x == symbol).tolist()
    return row, column


def flood(x):
    regions = ndimage.label(x != WALL)[0]
    return regions == regions[mark(x, FIRST)]


def curves(x):
    """From the edge inward, each region lies across one curve from the last."""
    regions, inside = ndimage.label(np.pad(x != WALL, 1, constant_values=True))[0], 0
    seen, y = regions == 1, np.zeros(np.add(x.shape, 2), int)
    while (
        new := np.isin(
            regions, regions[ndimage.binary_dilation(seen, iterations=2) & (regions > 0)]
        )
        & ~seen
    ).any():
        inside = 1 - inside
        y[new], seen = inside, seen | new
    return y[1:-1, 1:-1]


def sand(x):
    x = x.copy()
    while (falls := (x[:-1] == FIRST) & (x[1:] == 0)).any():
        x[:-1][falls], x[1:][falls] = 0, FIRST
    return x == FIRST


def nearer_seed(x):
    first, second = (nx.shortest_path_length(graph(x), mark(x, seed)) for seed in (FIRST, SECOND))
    y = np.zeros(x.shape, int)
    for block in first | second:
        a, b = first.get(block, np.inf), second.get(block, np.inf)
        y[block] = (a <= b) + 2 * (b <= a)
    return y


def route(x):
    order = [(1, 0), (0, 1), (-1, 0), (0, -1)]
    paths = nx.all_shortest_paths(graph(x), mark(x, FIRST), mark(x, SECOND))
    best = min(paths, key=lambda path: [order.index(tuple(move)) for move in np.diff(path, axis=0)])
    y = np.zeros(x.shape, int)
    y[*np.transpose(best)] = 1
    return y


TRUTHS = {
    "flood": flood,
    "curves": curves,
    "sand": sand,
    "nearer_seed": nearer_seed,
    "maze": route,
    "shortest_route": route,
    "connected": lambda x: flood(x)[mark(x, SECOND)],
    "prefix_sums": np.bitwise_xor.accumulate,
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_labels_are_right(name):
    rng = np.random.default_rng(0)
    sizes = (7, 8) if name == "shortest_route" else (9, 15, 16, 30)  # it lists every shortest path
    for size in sizes * 5:
        x, y = PROBLEMS[name].make(rng, size)
        assert x.shape[0] == size
        assert_array_equal(y, TRUTHS[name](x))
        assert name != "maze" or nx.is_tree(graph(x))


def test_the_inputs_that_undo_a_shortcut_are_common():
    rng = np.random.default_rng(0)

    def share(name, hard):
        return np.mean([hard(*PROBLEMS[name].make(rng, 16)) for _ in range(100)])

    def nested(x, y):
        return (ndimage.binary_fill_holes(x == WALL) & (x != WALL) & (y == 0)).any()

    assert share("curves", nested) > 0.1
    assert share("nearer_seed", lambda x, y: (y == 3).any()) > 0.1
    assert share("shortest_route", lambda x, y: not nx.is_forest(graph(x))) > 0.6
    assert 0.35 < share("connected", lambda x, y: y) < 0.65
