"""What is built into the cells of `fit`."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from adrnn_jax import ExchangeCell, LatchCell, RelaxationCell, TransportCell
from adrnn_jax.layers import stencils
from adrnn_jax.training.recurrence import Recurrence, asynchronous, jitter

H0 = np.random.default_rng(0).normal(size=(1, 6, 6, 3)).astype(np.float32)


def random(kind, **options):
    shapes, rng = (
        nnx.eval_shape(lambda: kind(3, 4, **options, rngs=nnx.Rngs(0))),
        np.random.default_rng(0),
    )
    return jax.tree.map(lambda x: np.float32(rng.normal(0, 0.2, x.shape)), shapes)


@jax.jit
def states(cell, h0, mask=None):
    run = Recurrence.of(cell, h0, mask)
    return run.unroll(run.initial, 1, 4)


@pytest.mark.parametrize("directional", [False, True])
@pytest.mark.parametrize("kind", [RelaxationCell, functools.partial(LatchCell, diagonals=True)])
def test_a_cell_turns_with_its_input_unless_it_is_directional(kind, directional):
    inputs = np.concatenate([H0, H0.swapaxes(1, 2), H0[:, ::-1]])
    plain, transposed, flipped = np.array(states(random(kind, directional=directional), inputs)[-1])
    for turned in transposed.swapaxes(0, 1), flipped[::-1]:
        assert np.allclose(turned, plain, atol=1e-5) != directional


def test_transport_conserves_amounts_and_none_flows_into_padding():
    cell = random(TransportCell)
    alone = np.array(states(cell, H0))
    assert abs(alone[-1] - alone[0]).max() > 0.1
    assert alone.max() < 1  # so nothing has overflowed
    assert_allclose(np.ptp(alone.sum((1, 2, 3)), axis=0), 0, atol=1e-4)
    padding = [(0, 0), (0, 2), (0, 1)]
    padded = states(cell, np.pad(H0, [*padding, (0, 0)]), np.pad(np.ones((1, 6, 6), bool), padding))
    assert_allclose(padded[:, :, :6, :6], alone, atol=1e-5)


@pytest.mark.parametrize("forgets", [False, True])
def test_a_latch_that_is_on_stays_on_unless_it_forgets(forgets):
    cell, before = random(LatchCell, forgets=forgets), np.float32(H0[..., [0, 1, 2, 0]] > 0) * 0.6
    cell.gate.bias[...] -= 5
    after = cell(before, cell.drive(H0))
    assert bool((after >= before).all()) != forgets


@pytest.mark.parametrize("kind", [functools.partial(LatchCell, directional=True), ExchangeCell])
def test_padding_is_as_the_edge(kind):
    cell, padding = jax.tree.map(lambda x: 5 * x, random(kind)), [(0, 0), (0, 2), (0, 1)]
    padded = states(cell, np.pad(H0, [*padding, (0, 0)]), np.pad(np.ones((1, 6, 6), bool), padding))
    assert_allclose(padded[:, :, :6, :6], states(cell, H0), atol=1e-3)


def test_exchange_conserves_each_symbol_however_soft_its_choice():
    moved = np.array(states(random(ExchangeCell).softened(0.0), H0))
    assert abs(moved[-1] - moved[0]).max() > 0.1
    assert_allclose(moved.sum(-1), 1, atol=1e-5)
    assert_allclose(moved[-1].sum((0, 1, 2)), np.bincount(H0.argmax(-1).ravel(), minlength=4), 1e-5)


def test_exchange_sorts_and_cancels_as_its_table_says():
    def run(actions, row):
        cell = ExchangeCell(3, 4, cancels=True, rngs=nnx.Rngs(0))
        cell.actions[...] = jnp.tile(jnp.eye(3)[np.ravel(actions)].T, 2)
        return states(cell, np.eye(3, dtype=np.float32)[row][None, :, None])[-1].argmax(-1).ravel()

    assert_array_equal(run(np.tri(4, k=-1, dtype=int), [2, 1, 2, 0, 1, 0]), [0, 0, 1, 1, 2, 2])
    brackets = np.zeros((4, 4), int)
    brackets[0, 1], brackets[0, 3] = 2, 1  # "()" cancels, and "(" moves over a blank
    assert_array_equal(run(brackets, [1, 0, 0, 1, 1, 2]), [1, 3, 3, 3, 3, 2])


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_the_stencils_have_the_gradients_of_autodiff(axes):
    x = np.random.default_rng(0).normal(size=(2, *[4] * axes, 3)).astype(np.float32)
    groups = (stencils.ring(axes, 1), stencils.ring(axes, 1)[:1], stencils.ring(axes, 0))
    for stencil, offsets in (stencils.sums, groups), (stencils.largest, groups[0]):
        ours, plain = (
            jax.jit(jax.grad(lambda x, f=f, offsets=offsets: jnp.sin(f(x, offsets)).sum()))(x)
            for f in (stencil, stencil.fun)
        )
        assert_allclose(ours, plain, atol=1e-5)


def test_whole_positions_skip_a_step_by_each_examples_share_and_others_the_next():
    new, old = np.ones((2, 9999, 3), np.float32), np.zeros((2, 9999, 3), np.float32)
    first, second = (
        asynchronous(new, old, np.array([1, 2]), t, np.array([0, 0.3])) for t in (1, 2)
    )
    assert first[0].all() and not np.ptp(first, axis=-1).any()
    assert first[1].mean() == pytest.approx(0.7, abs=0.02)
    assert (first * second)[1].mean() == pytest.approx(0.49, abs=0.02)


def test_jitter_is_independent_between_examples_steps_and_places():
    noisy = jax.jit(lambda t: jitter(np.zeros((2, 9999), np.float32), np.array([1, 2]), t, 0.5))
    rows = np.concatenate([noisy(1), noisy(2)])
    assert_allclose(rows.mean(1), 0, atol=0.02)
    assert_allclose(np.cov([*rows, np.roll(rows[0], 1)]), np.eye(5) / 4, atol=0.01)
