"""Nothing takes its meaning from a size that happens to match another."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

from adrnn_jax import (
    ACT,
    Cell,
    FixedSteps,
    LocRNNCell,
    PonderNet,
    Stability,
    UniversalTransformerCell,
    act,
)
from adrnn_jax.training.recurrence import Recurrence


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


TOKENS, RATES = jnp.zeros((2, 3, 4)), jnp.full((2, 3), 0.5)
REAL, IDS = np.array([[True, True, False], [True] * 3]), np.array([0, 0, 1])
DOUBTFUL = {  # the state, the output, the scores, and further arguments
    "as many features as tokens": ((TOKENS, TOKENS[..., 0]), RATES, RATES, {}),
    "as many slots as tokens": ((TOKENS, TOKENS), RATES, RATES, {}),
    "a summary that would flip at another size": (TOKENS[:, 0], RATES, RATES, {}),
    "a summary under a mask": (TOKENS[..., 0], RATES[:, 0], RATES[:, 0], {"mask": REAL}),
    "a pooled output under a mask": (TOKENS, RATES, RATES[:, 0], {"mask": REAL}),
    "as many edges as nodes": ((RATES[0],) * 2, RATES[0], RATES[:, 0], {"segments": IDS}),
    "such outputs": (RATES[0], (RATES[0],) * 2, RATES[:, 0], {"segments": IDS}),
    "a raw key in a batch of two": (jax.random.PRNGKey(0), RATES, RATES[:, 0], {}),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_act_refuses_to_guess(name):
    state, output, scores, options = DOUBTFUL[name]
    with pytest.raises(ValueError, match=r"set (state|output)_per"):
        act(lambda x: (x, output, scores), state, max_steps=2, **options)


class Summing(Cell):
    """Beside its tokens, it keeps a summary of three features, which counts the steps."""

    features = 1

    def initial_state(self, h0):
        return h0, jnp.zeros((len(h0), 3))

    def __call__(self, state, drive):
        return state[0], state[1] + 1

    def output(self, state):
        return state[0]


class Placed(Summing):
    """It takes one length only, so it cannot be traced at another."""

    def initial_state(self, h0):
        return super().initial_state(h0 + jnp.zeros((3, 1)))


class Shared(Summing):
    def initial_state(self, h0):
        return h0, jnp.zeros((2, 5))


def test_a_cells_leaf_that_has_the_size_of_the_positions_or_the_batch_by_chance_is_refused():
    def run(cell, length, per_position=True, **options):
        layer = FixedSteps(cell, 2, per_position=per_position)
        return layer(np.zeros((2, length, 1)), max_steps=9, **options)

    assert (run(Summing(), 4, mask=np.arange(8).reshape(2, 4) < 6).state[1] == 2).all()
    for doubtful in [
        lambda: run(Summing(), 3),
        lambda: run(Summing(), 3, per_position=False, mask=REAL),
        lambda: run(Placed(), 3),
        lambda: run(Shared(), 4, per_position=False),
        lambda: Recurrence.of(Summing(), jnp.zeros((2, 3, 1)), REAL),
    ]:
        with pytest.raises(ValueError, match="set state_per"):
            doubtful()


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
