"""The driver that looks transitions up gives what the dense one gives."""

import collections

import jax
import numpy as np
import pytest
import scipy
from flax import nnx
from numpy.testing import assert_allclose

import adrnn_jax
from adrnn_jax import cellular
from adrnn_jax.arrays.layout import Layout
from adrnn_jax.arrays.network import ArrayStem, RowHead
from adrnn_jax.layers.neighbourhoods import Outline
from adrnn_jax.mazes.problem import Problem, paint
from adrnn_jax.supervised import automaton, inference, watching
from adrnn_jax.supervised.heads import PositionHead
from adrnn_jax.supervised.network import Network, StepLimit

GRID = np.random.default_rng(0).random((17, 14)) < 0.8  # open at its edges
GRID[0, 0] = GRID[-1, -1] = True
PICTURE = paint(Problem(GRID, (0, 0), ((16, 13),)))


@pytest.fixture
def tables(monkeypatch):
    """Those that the test has filled."""
    monkeypatch.setattr(cellular, "FIRST_SLOTS", 2)
    monkeypatch.setattr(automaton, "_tables", made := collections.OrderedDict())
    return lambda: next(iter(made.values()))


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
    assert tables().transitions.known < answer.steps * PICTURE[..., 0].size / 2
    model.layer.floor = 0.0  # so that every step has a weight
    assert not assert_as_dense(model, 4).halted


def test_a_wider_cell_under_a_rule_with_a_memory_meets_the_edges_alike(tables):
    model = adrnn_jax.load_model("locrnn-routes")
    cell = adrnn_jax.LocRNNCell(16, 16, 5, interneurons=False, rngs=nnx.Rngs(0))
    model.layer = adrnn_jax.Rest(adrnn_jax.Rounded(cell, 1.0, 1.0), patience=2)
    assert assert_as_dense(model, 30).steps > 2
    assert 4 < len(tables().numbers) < automaton.MOST_STATES


def test_a_cell_with_too_many_states_is_run_by_tiles(tables, monkeypatch):
    monkeypatch.setattr(automaton, "MOST_STATES", 20)
    assert assert_as_dense(adrnn_jax.load_model("locrnn-routes"), 999).halted
    assert 0 < len(tables().numbers) <= 20


def test_a_drive_that_a_subclass_has_changed_is_not_taken_for_pointwise():
    class Centred(adrnn_jax.LocRNNCell):
        radius = adrnn_jax.LocRNNCell.radius

        def drive(self, h0):
            return super().drive(h0 - h0.mean())

    model = adrnn_jax.load_model("locrnn-routes")
    assert watching.local_drivers(model, PICTURE) == ["tiles", "automaton"]
    model.layer.cell.cell = Centred(16, 16, 3, rngs=nnx.Rngs(0))
    assert watching.local_drivers(model, PICTURE) == ["tiles"]


def latching(axes, **options):
    """Random weights, with which values spread for some steps."""
    rngs, layout = nnx.Rngs(0), Layout(axes, symbols=(-4, 0, 300), deviation=(1.0,) * 3)
    outline = Outline(directions=2 * max(axes, 2))
    cell = adrnn_jax.LatchCell(3, 4, outline=outline, rngs=rngs, **options)
    cell.source.kernel[...] *= 4
    layer = adrnn_jax.Rest(adrnn_jax.Rounded(cell, 0.5), tolerance=0, patience=1)
    head = (RowHead if axes == 1 else PositionHead)(4, 2, rngs=rngs)
    model = Network(ArrayStem(layout, max(axes, 2), (), 0, rngs), layer, head)
    model.step_limit = StepLimit(axes=axes)
    return model


def assert_rests_as_dense(model, shape, cap=40):
    xs = list(np.random.default_rng(0).choice([-4, 0, 300], (5, *shape), p=[0.05, 0.9, 0.05]))
    dense, looked_up = (
        list(inference.answer_each(model, xs, lambda _: cap, None, x)) for x in ("plain", None)
    )
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-4), looked_up, dense)
    return dense


@pytest.mark.parametrize("shape", [(30,), (7, 9), (4, 3, 5)])
def test_inputs_of_symbols_come_to_rest_together_as_each_would_alone(shape, tables):
    model = latching(len(shape), directional=True, diagonals=len(shape) == 2)
    steps = [int(x.steps) for x in assert_rests_as_dense(model, shape)]
    assert max(steps) > 2 and tables().transitions.known and not tables().gave_up
    assert not all(x.halted for x in assert_rests_as_dense(model, shape, max(steps) - 1))


def test_a_table_that_does_not_pay_is_given_up_and_so_is_a_nan(tables, monkeypatch):
    monkeypatch.setattr(automaton, "FREE", 0)
    monkeypatch.setattr(automaton, "COST", 1000)
    assert_rests_as_dense(model := latching(2), (7, 9))
    assert tables().gave_up == 63
    monkeypatch.setattr(automaton, "FREE", 2**16)
    model.layer.cell.cell.gate.bias[...] *= np.nan
    assert assert_rests_as_dense(model, (7, 9))[0].reason == adrnn_jax.Reason.NAN


def test_a_table_that_is_full_forgets_and_still_runs_life(monkeypatch):
    monkeypatch.setattr(cellular, "MOST_KNOWN", 100)

    def life(around):
        alive = (around == 1).sum(1)
        return np.uint16((alive == 3) | (alive - around[:, 4] == 3))

    boards = np.random.default_rng(0).integers(2, size=(3, 12, 9))
    run = cellular.Run(cellular.Transitions(np.argwhere(np.ones((3, 3))) - 1, life), boards)
    for step in range(1, 20):
        alive = scipy.ndimage.correlate(boards, np.ones((1, 3, 3)), mode="constant")
        boards = np.int64((alive == 3) | (alive - boards == 3))
        run.until(step)
        assert (run.states == boards).all()
