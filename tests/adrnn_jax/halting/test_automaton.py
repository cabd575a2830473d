"""The driver that looks transitions up gives what the dense one gives."""

import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

import adrnn_jax
from adrnn_jax.halting import automaton
from adrnn_jax.mazes.problem import Problem, paint
from adrnn_jax.supervised import watching

GRID = np.random.default_rng(0).random((17, 14)) < 0.8  # open at its edges
GRID[0, 0] = GRID[-1, -1] = True
PICTURE = paint(Problem(GRID, (0, 0), ((16, 13),)))


@pytest.fixture
def tables(monkeypatch):
    """Those that the test has filled."""
    made = []
    monkeypatch.setattr(automaton, "BLOCK", 50)
    monkeypatch.setattr(
        watching, "Transitions", lambda *x: made.append(automaton.Transitions(*x)) or made[-1]
    )
    return made


def assert_as_dense(model, cap):
    dense, looked_up = (
        watching.watch(model, PICTURE, cap, frames=4, driver=x) for x in ("plain", "automaton")
    )
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-4), looked_up, dense)
    return dense[0]


def test_a_shipped_network_halts_at_the_same_step_with_the_same_logits(tables):
    model = adrnn_jax.load_model("locrnn-routes")
    answer = assert_as_dense(model, 999)
    assert answer.halted and answer.steps > 5
    assert len(tables[0].table) < answer.steps * PICTURE[..., 0].size / 2
    model.layer.floor = 0.0  # so that every step has a weight
    assert not assert_as_dense(model, 4).halted


def test_a_wider_cell_under_a_rule_with_a_memory_meets_the_edges_alike(tables):
    model = adrnn_jax.load_model("locrnn-routes")
    cell = adrnn_jax.LocRNNCell(16, 16, 5, interneurons=False, rngs=nnx.Rngs(0))
    model.layer = adrnn_jax.Rest(adrnn_jax.Rounded(cell, 1.0, 1.0), patience=2)
    assert assert_as_dense(model, 30).steps > 2
    assert 4 < len(tables[0].numbers) < automaton.MOST_STATES


def test_a_cell_with_too_many_states_is_run_by_tiles(tables, monkeypatch):
    monkeypatch.setattr(automaton, "MOST_STATES", 8)
    assert assert_as_dense(adrnn_jax.load_model("locrnn-routes"), 999).halted
    assert len(tables[0].numbers) == 8


def test_a_drive_that_a_subclass_has_changed_is_not_taken_for_pointwise():
    class Centred(adrnn_jax.LocRNNCell):
        radius = adrnn_jax.LocRNNCell.radius

        def drive(self, h0):
            return super().drive(h0 - h0.mean())

    model = adrnn_jax.load_model("locrnn-routes")
    assert watching.local_drivers(model, PICTURE) == ["tiles", "automaton"]
    model.layer.cell.cell = Centred(16, 16, 3, rngs=nnx.Rngs(0))
    assert watching.local_drivers(model, PICTURE) == ["tiles"]
