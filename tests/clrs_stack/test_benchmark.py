import numpy as np
import pytest

import adrnn_jax
import clrs_stack
from clrs_stack import benchmark

pytestmark = pytest.mark.usefixtures("one_shape")

# A triangle with a tail: 0 -> 1 -> 2 -> 0, and 2 -> 3.
RING = np.array([[0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 1], [0, 0, 0, 0]])
TAIL = np.array([[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]])
KEYS = np.array([0.3, 0.9, 0.1, 0.5])
CASES = {
    "dfs": (RING, {"pi": [0, 0, 1, 2]}),
    "toposort": (np.tril(RING.T), {"topo": [0, 0, 1, 2], "topo_head": [0, 0, 0, 1]}),
    "scc": (RING, {"scc_id": [0, 0, 0, 3]}),
    "bridges": (RING + RING.T, {"is_bridge": TAIL.tolist()}),
    "articulation": (RING + RING.T, {"is_cut": [0, 0, 1, 0]}),
    "quicksort": (KEYS, {"pred": [2, 3, 2, 0]}),
    "quickselect": (KEYS, {"median": [0, 0, 0, 1]}),
}


@pytest.mark.parametrize("name", CASES)
def test_answers_take_the_benchmarks_form(name):
    given, expected = CASES[name]
    said = benchmark.predict(adrnn_jax.load_model(f"stack-{name}"), {"A": [given], "key": [given]})
    assert {key: x[0].tolist() for key, x in said.items()} == expected


@pytest.mark.parametrize("name", CASES)
def test_the_package_itself_scores_them(name):
    clrs, model = pytest.importorskip("clrs"), adrnn_jax.load_model(f"stack-{name}")
    sampler, _ = clrs.build_sampler(benchmark.task_of(model).name, 4, length=16, seed=0)
    assert clrs_stack.score_clrs(model, sampler.next())["score"] == 1
