"""Nothing takes its meaning from a size that happens to match another."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

from adrnn_jax import ACT, Cell, LocRNNCell, PonderNet, Stability, UniversalTransformerCell, act


@pytest.mark.parametrize("differentiable", [False, True])
def test_the_caller_says_which_leaves_have_positions(differentiable):
    def step(state):
        return jax.tree.map(lambda x: x + 1, state), state[0], jnp.array([[0.5, 0.25], [1, 1]])

    start, per = (jnp.zeros((2, 2)),) * 3, ("position", "example", "batch")
    out = act(step, start, max_steps=9, differentiable=differentiable, state_per=per)
    assert np.array(out.state).tolist() == [[[2, 4], [1, 1]], [[4, 4], [1, 1]], [[4, 4], [4, 4]]]
    with pytest.raises(ValueError, match="not 'token'"):
        act(step, start, max_steps=9, state_per="token")


def test_so_does_a_cell_and_padding_spares_its_other_leaves():
    class Counting(Cell):
        features, state_per = 1, ("position", "example")

        def initial_state(self, h0):
            return h0, jnp.ones((len(h0), 2))

        def __call__(self, state, drive):
            return state[0], state[1] + 1

        def output(self, state):
            return state[0]

    layer = ACT(Counting(), initial_bias=0.0, per_position=True, rngs=nnx.Rngs(0))
    out = layer(np.zeros((1, 2, 1)), max_steps=9, mask=np.array([[True, False]]))
    assert out.state[1].tolist() == [[3, 3]]


def test_a_state_may_be_smaller_than_the_input_in_the_frequency_domain():
    class Halved(LocRNNCell):
        def drive(self, h0):
            return super().drive(h0[:, ::2, ::2])

        def initial_state(self, h0):
            return super().initial_state(h0[:, ::2, ::2])

    cell = Halved(1, 8, 5, interneurons=False, rngs=nnx.Rngs(0))
    layer = ACT(cell, rngs=nnx.Rngs(0))
    h0 = np.random.default_rng(0).normal(size=(4, 6, 6, 1)).astype(np.float32)
    assert (cell.prepared(h0).lateral.spectrum_for, cell.prepared(h0[:3]).lateral.spectrum_for) == (
        (3, 3),
        None,
    )
    assert_allclose(layer(h0, max_steps=3).output[:3], layer(h0[:3], max_steps=3).output, atol=1e-4)


def test_a_cap_past_what_32_bits_count_is_no_cap():
    class Still(Cell):
        features = 1

        def __call__(self, state, drive):
            return state

    layer, x = ACT(Still(), initial_bias=0.0, rngs=nnx.Rngs(0)), np.ones((1, 1), np.float32)
    for cap in (np.int64(2**32), sys.maxsize, 10**30):
        assert layer(x, max_steps=cap).steps.item() == 2
    assert act(lambda x: (x, x, x[0] / 2), x, max_steps=sys.maxsize).steps.item() == 2
    with pytest.raises(ValueError, match="store every step"):
        layer(x, max_steps=sys.maxsize, differentiable=True)


@pytest.mark.parametrize("differentiable", [False, True])
def test_an_inf_at_a_step_with_no_weight_stays_out_of_the_answer(differentiable):
    def step(t):
        return t + 1, 1 / t, jnp.full(1, 0.4)

    out = act(step, jnp.zeros(1), max_steps=5, mix=False, differentiable=differentiable)
    assert out.output.item() == 0.5


@pytest.mark.parametrize("shape", [(0, 5), (2, 0)])
def test_an_empty_input_gives_an_empty_answer(shape):
    cell, rngs = UniversalTransformerCell(4, 2, causal=True, rngs=nnx.Rngs(0)), nnx.Rngs(0)
    h0, mask = np.ones((*shape, 4)), np.ones(shape, bool)
    layers = [PonderNet(cell, per_position=True, rngs=rngs), Stability(cell), ACT(cell, rngs=rngs)]
    for layer, differentiable in zip(layers, (False, False, True), strict=True):
        options = {"max_steps": 3, "mask": mask, "differentiable": differentiable}
        assert jax.eval_shape(lambda x=layer, o=options: x(h0, **o)).output.shape == h0.shape
