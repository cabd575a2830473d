"""Every objective takes a mask, a cell's context and a random key."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from adrnn_jax import ACT, OBJECTIVES, Cell, Grade, Window
from adrnn_jax.harness.config.schema import resolve
from adrnn_jax.training.recurrence import Recurrence


class Leaky(Cell):
    """Each position reads the one after it, so padding would reach the end of a row."""

    features = 4

    def __init__(self, rate, rngs):
        self.linear, self.dropout = nnx.Linear(8, 4, rngs=rngs), nnx.Dropout(rate, rngs=rngs)

    def drive(self, h0, gain):
        return h0 * gain

    def __call__(self, state, drive):
        after = jnp.pad(state, [(0, 0), (0, 1), (0, 0)])[:, 1:]
        return self.dropout(jnp.tanh(self.linear(jnp.concatenate([after, drive], -1)) + 1))


def grade(output, t):
    error = jnp.square(output[:, :3]).mean((1, 2))
    return Grade(error, error < 0.3, error < 0.3)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_padding_is_ignored_and_the_context_and_the_key_are_not(name):
    rngs, rng = nnx.Rngs(0), np.random.default_rng(0)
    rule = ACT(Leaky(0.3, rngs), initial_bias=-1.0, rngs=rngs)
    options = resolve({"task": "mazes", "objective": {"name": name, "change_weight": 0}}).objective
    window = Window(np.int32([2, 2]), np.int32([0, 1]), unroll=2, burn_in=1)
    h0, mask = rng.normal(size=(2, 5, 4)).astype(np.float32), np.tile(np.arange(5) < 3, (2, 1))

    @jax.jit
    def loss_and_slope(h0, gain, seed):
        inputs = {"mask": mask, "context": (gain,), "key": jax.random.key(seed)}
        loss = OBJECTIVES[name]
        return jax.value_and_grad(lambda x: loss(rule, x, grade, window, 0, options, **inputs)[0])(
            h0
        )

    loss, slope = loss_and_slope(h0, 1.0, 0)
    assert slope[:, :3].any() and not slope[:, 3:].any()
    assert loss_and_slope(np.where(mask[..., None], h0, np.nan), 1.0, 0)[0] == loss
    assert loss_and_slope(h0, 2.0, 0)[0] != loss
    assert loss_and_slope(h0, 1.0, 1)[0] != loss


def test_a_padded_row_runs_as_it_would_alone():
    cell, h0 = Leaky(0.0, nnx.Rngs(0)), jnp.ones((1, 5, 4))
    padded = Recurrence.of(cell, h0, jnp.arange(5)[None] < 3, (1.0,))
    alone = Recurrence.of(cell, h0[:, :3], context=(1.0,))
    got, wanted = (run.unroll(run.initial, 1, 4) for run in (padded, alone))
    assert optax.tree.norm(got[:, :, :3] - wanted) < 1e-6


def test_each_step_draws_its_own_dropout():
    cell = Leaky(0.5, nnx.Rngs(0))
    run = Recurrence.of(cell, jnp.ones((1, 16, 4)), context=(1.0,), key=jax.random.key(0))
    first, second = run.unroll(run.initial, 1, 2) == 0
    assert 0.2 < (first != second).mean() < 0.8
