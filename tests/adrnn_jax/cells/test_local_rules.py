"""What is built into the relaxation cell and the transport cell."""

import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

from adrnn_jax import RelaxationCell, TransportCell
from adrnn_jax.training.recurrence import Recurrence, jitter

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
def test_relaxation_turns_with_its_input_unless_it_is_directional(directional):
    inputs = np.concatenate([H0, H0.swapaxes(1, 2), H0[:, ::-1]])
    plain, transposed, flipped = np.array(
        states(random(RelaxationCell, directional=directional), inputs)[-1]
    )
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


def test_jitter_is_independent_between_examples_steps_and_places():
    noisy = jax.jit(lambda t: jitter(np.zeros((2, 9999), np.float32), np.array([1, 2]), t, 0.5))
    rows = np.concatenate([noisy(1), noisy(2)])
    assert_allclose(rows.mean(1), 0, atol=0.02)
    assert_allclose(np.cov([*rows, np.roll(rows[0], 1)]), np.eye(5) / 4, atol=0.01)
