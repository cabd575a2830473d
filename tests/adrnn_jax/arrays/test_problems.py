"""Each generator's labels, against another algorithm than the one that made them."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from truths import TRUTHS, graph, hysteresis, lamps

from adrnn_jax.arrays.problems import PROBLEMS
from adrnn_jax.arrays.problems.grids import RISING, WALL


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

    def share(name, hard, size=16):
        return np.mean([hard(*PROBLEMS[name].make(rng, size)) for _ in range(100)])

    def nested(x, y):
        return (ndimage.binary_fill_holes(x == WALL) & (x != WALL) & (y == 0)).any()

    assert share("curves", nested) > 0.1
    assert share("nearer_seed", lambda x, y: (y == 3).any()) > 0.1
    assert share("shortest_route", lambda x, y: not nx.is_forest(graph(x))) > 0.6
    for name in "connected", "percolation", "brackets":
        assert 0.3 < share(name, lambda x, y: y) < 0.7
    assert share("brackets", lambda x, y: not y and x.mean() == 0.5) > 0.1
    assert share("lamps", lambda x, y: (y != lamps(np.where(x >= RISING, 0, x))).any()) > 0.5
    assert share("hysteresis", lambda x, y: (y != hysteresis(x - 1 / 255)).any()) > 0.2
    assert share("pores", lambda x, y: ((x != WALL) & (y == 0))[2:-2, 2:-2, 2:-2].any(), 8) > 0.5


def test_each_seed_draws_another_automaton():
    made = [PROBLEMS["automaton"].generator(s)(np.random.default_rng(0), 32) for s in (0, 1, 0)]
    assert_array_equal(made[0][0], made[1][0])
    assert (made[0][1] != made[1][1]).any()
    assert_array_equal(made[0][1], made[2][1])
