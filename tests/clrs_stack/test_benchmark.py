import sys
from types import SimpleNamespace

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


def test_the_default_test_set_is_as_large_as_the_benchmarks(monkeypatch):
    def build_sampler(name, num_samples, length, seed):
        raise LookupError(f"{num_samples} of {length}")

    clrs = SimpleNamespace(
        CLRS30={"test": {"num_samples": 32, "length": 64, "seed": 3}},
        CLRS_30_ALGS_SETTINGS={"quickselect": {"num_samples_multiplier": 64}},
        build_sampler=build_sampler,
    )
    monkeypatch.setitem(sys.modules, "clrs", clrs)
    with pytest.raises(LookupError, match="2048 of 64"):
        clrs_stack.score_clrs(adrnn_jax.load_model("stack-quickselect"))
