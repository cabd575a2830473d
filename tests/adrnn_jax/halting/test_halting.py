import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from adrnn_jax import ACT, LocRNNCell, Reason, act
from adrnn_jax.halting.step import Stopping
from adrnn_jax.halting.stream import stream

both_drivers = pytest.mark.parametrize("differentiable", [False, True])


def scripted(scores, cap, differentiable=False):
    """Step t scores `scores[:, t]` and outputs a one-hot t, so the mix is the weights."""
    scores = jnp.asarray(scores)

    def step(state):
        now = jax.nn.one_hot(state["t"], scores.shape[1])
        return {"t": state["t"] + 1}, now, scores[jnp.arange(len(scores)), state["t"]]

    start = {"t": jnp.zeros(len(scores), int)}
    return act(step, start, max_steps=cap, differentiable=differentiable)


def graves(scores, cap):
    weights = []
    for score in scores[:cap]:
        halted = sum(weights) + score >= 0.99
        if halted or len(weights) == cap - 1:
            return [*weights, 1 - sum(weights)], halted
        weights.append(score)


def small_layer(bias=-1.0):
    rngs = nnx.Rngs(0)
    return ACT(LocRNNCell(3, 4, 3, rngs=rngs), initial_bias=bias, rngs=rngs)


@both_drivers
def test_weights_are_those_of_graves_and_sum_to_one_at_the_cap_too(differentiable):
    rng = np.random.default_rng(0)
    scores = rng.random((64, 12)) * rng.random((64, 1)) ** 2
    out = jax.device_get(scripted(scores, 9, differentiable))
    assert 0 < out.halted.mean() < 1
    assert_allclose(out.output.sum(1), 1, atol=1e-6)
    for i, row in enumerate(scores):
        weights, halted = graves(row, 9)
        assert_allclose(out.output[i], np.pad(weights, (0, 12 - len(weights))), atol=1e-6)
        assert (out.steps[i], out.state["t"][i], out.halted[i]) == (len(weights),) * 2 + (halted,)
        assert_allclose(out.ponder_cost[i], weights[-1], atol=1e-6)


def test_drivers_agree_and_an_example_does_not_depend_on_its_batch():
    layer = small_layer()
    h0 = jax.random.normal(jax.random.key(0), (4, 5, 7, 3)) * jnp.arange(4)[:, None, None, None]
    together = layer(h0, max_steps=30)
    assert len(set(together.steps.tolist())) > 1
    scanned = layer(h0, max_steps=30, differentiable=True)
    singly = jax.tree.map(
        lambda *x: jnp.concatenate(x), *(layer(x[None], max_steps=30) for x in h0)
    )
    for other in (scanned, singly):
        jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-4), together, other)


@both_drivers
def test_the_loop_really_stops(differentiable):
    calls = []

    def step(x):
        jax.debug.callback(lambda: calls.append(1))
        return x, x, jnp.array([0.5, 0.2])

    jax.jit(lambda x: act(step, x, max_steps=100, differentiable=differentiable))(jnp.ones(2))
    jax.effects_barrier()
    assert len(calls) == 5


def test_the_ponder_cost_points_toward_fewer_steps():
    def run(logit):
        return scripted(jnp.full((1, 20), jax.nn.sigmoid(logit)), 20, differentiable=True)

    cost = jax.jit(lambda logit: run(logit).ponder_cost[0])
    slope = jax.grad(cost)(-2.0)
    assert_allclose(slope, (cost(-1.99) - cost(-2.01)) / 0.02, rtol=1e-2)
    assert run(-2.0 - slope).steps < run(-2.0).steps


def test_the_cap_is_chosen_at_call_time_without_compiling_again():
    traces = []

    class Counted(LocRNNCell):
        def drive(self, h0):
            traces.append(1)
            return super().drive(h0)

    rngs = nnx.Rngs(0)
    layer, h0 = (
        ACT(Counted(3, 4, 3, interneurons=False, rngs=rngs), initial_bias=-20, rngs=rngs),
        jnp.ones((1, 4, 4, 3)),
    )
    assert [layer(h0, max_steps=cap).steps.item() for cap in (3, 500, 12)] == [3, 500, 12]
    assert len(traces) == 1


@pytest.mark.parametrize("differentiable, cap", [(False, 2**31 - 1), (True, 3)])
def test_a_nan_score_ends_its_example_and_spares_the_others(differentiable, cap):
    out = scripted([[0.1, np.nan, 0.1], [0.4, 0.4, 0.4]], cap, differentiable)
    assert (out.steps.tolist(), out.halted.tolist()) == ([2, 3], [False, True])
    assert_allclose(out.output[1], [0.4, 0.4, 0.2], atol=1e-6)


@both_drivers
def test_mass_is_summed_in_float32_under_bfloat16(differentiable):
    """In bfloat16, a sum of 2**-10s would stick at 0.25."""
    score = jnp.full(1, 2**-10, jnp.bfloat16)
    one = jnp.ones(1, jnp.bfloat16)
    out = act(lambda x: (x, x, score), one, max_steps=2000, differentiable=differentiable)
    assert (out.steps.item(), out.halted.item(), out.output.item()) == (1014, True, 1)


@pytest.mark.slow
@pytest.mark.usefixtures("on_a_cpu")
def test_a_further_step_costs_no_memory_to_infer_and_one_state_to_train(monkeypatch):
    rngs, h0 = nnx.Rngs(0), jnp.ones((2, 12, 12, 8))
    layer, state_bytes = (
        ACT(LocRNNCell(8, 8, 3, interneurons=False, rngs=rngs), rngs=rngs),
        h0.nbytes,
    )

    def total(layer, steps, differentiable):
        return layer(h0, max_steps=steps, differentiable=differentiable).output.sum()

    def growth(function, differentiable):
        lower = jax.jit(function, static_argnums=(1, 2)).lower
        few, many = (lower(layer, steps, differentiable).compile() for steps in (10, 100))
        extra = many.memory_analysis().temp_size_in_bytes - few.memory_analysis().temp_size_in_bytes
        return extra / 90 / state_bytes

    assert growth(total, False) == 0
    assert growth(jax.grad(total), True) == pytest.approx(1, abs=0.1)
    monkeypatch.setattr("adrnn_jax.halting.loops.KEEPING", range(2**28))  # its products too
    assert 2 < growth(jax.grad(total), True) < 8


@both_drivers
def test_a_result_says_why_each_example_stopped(differentiable):
    out = scripted([[0.5, 0.5], [0.1, 0.1], [np.nan, 1]], 2, differentiable)
    assert out.reason.tolist() == [Reason.HALTED, Reason.CAP, Reason.NAN]
    roots = act(lambda x: (x, jnp.sqrt(x), jnp.ones(2)), jnp.array([[-1.0], [1.0]]), max_steps=1)
    assert roots.reason.tolist() == [Reason.NAN, Reason.HALTED]


def test_a_bad_cap_of_any_type_is_refused():
    layer = small_layer()
    for cap in (0, -1, 0.0, 2.5, np.nan, np.int32(0), np.uint8(0), np.array(0), jnp.int32(-3)):
        with pytest.raises(ValueError, match="at least 1"):
            scripted([[1.0]], cap)
        with pytest.raises(ValueError, match="at least 1"):
            layer(np.ones((1, 2, 2, 3)), max_steps=cap)


def test_a_traced_cap_is_refused_for_a_scan():
    with pytest.raises(TypeError, match="static"):
        jax.jit(lambda cap: scripted([[1.0]], cap, differentiable=True))(3)


def test_a_layer_works_under_vmap_grad_and_bfloat16():
    layer, h0 = small_layer(), jax.random.normal(jax.random.key(1), (2, 1, 3, 6, 3))

    def size(h0):
        return jnp.square(layer(h0, max_steps=4, differentiable=True).output).mean()

    grads = jax.jit(jax.vmap(jax.grad(size)))(h0)
    assert_allclose(grads[1], jax.jit(jax.grad(size))(h0[1]), atol=1e-5)
    half = layer(h0[0].astype(jnp.bfloat16), max_steps=2).output
    assert half.dtype == jnp.bfloat16
    assert_allclose(half.astype(float), layer(h0[0], max_steps=2).output, atol=0.15)


@pytest.mark.parametrize("slots, count", [(1, 11), (3, 11), (4, 2), (11, 11), (20, 9)])
def test_refilled_slots_answer_as_one_at_a_time_and_waste_little(slots, count):
    rates, calls = jnp.asarray(np.random.default_rng(0).uniform(0.02, 0.6, 11), float), []

    def step(rate, x):
        jax.debug.callback(lambda: calls.append(1))
        return x + rate, x + rate, rate

    def start(rate):
        return rate, jnp.zeros_like(rate)

    got = stream(start, step, jnp.negative, rates, count, slots=slots, stopping=Stopping(20))
    jax.effects_barrier()
    assert len(calls) <= got.steps.sum() / min(slots, count) + got.steps.max()
    plain = act(lambda x: step(rates, x), jnp.zeros(11), max_steps=20)
    assert_allclose(got.output[:count], -plain.output[:count], rtol=1e-6)
    assert_array_equal(got.steps[:count], plain.steps[:count])
    assert_array_equal(got.halted[:count], plain.halted[:count])
    assert_array_equal(got.reason[:count], plain.reason[:count])
