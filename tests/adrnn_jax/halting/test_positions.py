"""Halting by position, padding, and the cells that people really write."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from adrnn_jax import (
    ACT,
    CELLS,
    Cell,
    ConvGRUCell,
    LocRNNCell,
    PonderNet,
    Stability,
    UniversalTransformerCell,
    act,
)

both_drivers = pytest.mark.parametrize("differentiable", [False, True])


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def assert_close(first, second, atol=1e-4):
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=atol), first, second)


def by_hand(x, rates, real, cap, least):
    """One example, in Python: each running position adds its left neighbour to itself."""
    x, mix, mass, left, steps = list(x), *(np.zeros(len(x)) + start for start in (0, 0, 1, 0))
    going = list(real)
    for t in range(1, cap + 1):
        before = list(x)
        for i in np.flatnonzero(going):
            x[i], steps[i], mass[i] = before[i] + before[i - 1] / 2, t, mass[i] + rates[i]
            going[i] = t < cap and (mass[i] < 0.99 or t < least)
            weight = left[i] if not going[i] else rates[i] * (mass[i] < 0.99)
            mix[i] += weight * x[i]
            left[i] -= weight * going[i]
    return mix, steps, left * real, x


@both_drivers
@pytest.mark.parametrize("least", [1, 4])
def test_a_halted_position_keeps_its_state_and_is_still_read(differentiable, least):
    rng = np.random.default_rng(0)
    x, rates, real = normal(3, 7), rng.uniform(0.05, 0.7, (3, 7)), rng.random((3, 7)) < 0.8

    def step(x):
        x += jnp.roll(x, 1, 1) / 2
        return x, x, jnp.asarray(rates)

    options = {"max_steps": 8, "min_steps": least, "differentiable": differentiable}
    out = act(step, x, mask=real, **options)
    for i in range(3):
        ours = out.output[i], out.steps[i], out.ponder_cost[i], out.state[i].tolist()
        assert_close(ours, by_hand(x[i], rates[i], real[i], 8, least))


def test_the_history_adds_up_to_the_result():
    rates = jnp.array([[0.5, 0.3, 0.1]])
    out, history = act(lambda x: (x + 1, x + 1, rates), jnp.zeros((1, 3)), max_steps=5, record=True)
    assert_close(history.weight[:, 0, 1], np.array([0.3, 0.3, 0.3, 0.1, 0]))
    assert_close(history.score[:, 0, 0], np.array([0.5, 0.5, 0, 0, 0]))
    assert_array_equal(history.output[:, 0, 1], [1, 2, 3, 4, 0])
    assert_close((history.weight * history.output).sum(0), out.output)


def test_the_threshold_and_the_least_steps_change_without_compiling_again():
    traces = []

    class Counted(Cell):
        features = 1

        def drive(self, h0):
            traces.append(1)

        def __call__(self, state, drive):
            return state

    layer = ACT(Counted(), initial_bias=np.log(0.15 / 0.85), rngs=nnx.Rngs(0))
    steps = [
        layer(jnp.ones((1, 1)), max_steps=20, threshold=threshold, min_steps=least).steps.item()
        for threshold, least in [(None, 1), (0.5, 1), (0.1, 1), (0.1, 3), (0.5, 3)]
    ]
    assert (steps, len(traces)) == ([7, 4, 1, 3, 4], 1)
    for options in ({"min_steps": 0}, {"min_steps": 21}, {"threshold": 1.5}):
        with pytest.raises(ValueError, match=r"min_steps|threshold"):
            layer(jnp.ones((1, 1)), max_steps=20, **options)


RULES = {
    "act": lambda cell, **options: ACT(cell, initial_bias=-1.0, **options, rngs=nnx.Rngs(1)),
    "pondernet": lambda cell, **options: PonderNet(cell, **options, rngs=nnx.Rngs(1)),
    "stability": lambda cell, **options: Stability(cell, 0.5, **options),
}
PADDED = {  # a cell, the shape of one input, and where that lies among the padding
    "locrnn": (
        lambda rngs: LocRNNCell(4, 4, 3, interneurons=False, rngs=rngs),
        (3, 4),
        np.s_[:3, 1:5],
    ),
    "convgru": (lambda rngs: ConvGRUCell(4, 4, 3, rngs=rngs), (3, 4), np.s_[2:5, :4]),
    "transformer": (
        lambda rngs: UniversalTransformerCell(6, 2, in_features=4, rngs=rngs),
        (3,),
        np.s_[1::2,],
    ),
}


@pytest.mark.parametrize(
    "name, rule, per_position",
    [
        pytest.param("locrnn", "stability", False, marks=pytest.mark.slow),
        ("convgru", "act", False),
        ("transformer", "pondernet", True),
    ],
)
def test_padding_changes_no_answer_loss_or_gradient(name, rule, per_position):
    make, shape, inside = PADDED[name]
    layer, h0 = RULES[rule](make(nnx.Rngs(0)), per_position=per_position), normal(1, *shape, 4)
    padded = np.full((2, *[6] * len(shape), 4), np.nan, np.float32)  # one example is all padding
    padded[0][inside] = h0[0]

    @jax.jit
    def everything(layer, h0, mask):
        def loss(layer):
            options = {"max_steps": 5, "ponder_weight": 0.1, "mask": mask}
            return layer.loss(h0, lambda x: (jnp.sin(x).sum(-1), {}), **options)[0]

        return layer(h0, max_steps=12, mask=mask), jax.value_and_grad(loss)(layer)

    plain, slope = jax.device_get(everything(layer, h0, None))
    out, same = jax.device_get(everything(layer, padded, ~np.isnan(padded[..., 0])))
    assert_close(out.output[0][inside], plain.output[0])
    assert out.steps.sum() == plain.steps.sum()
    assert_close(out.ponder_cost.sum(), plain.ponder_cost.sum())
    assert_close(abs(out.output).sum(), abs(plain.output).sum())
    assert_close(same, slope, atol=1e-3)


@pytest.mark.parametrize(
    "name, norm", [("locrnn", "image"), ("hconvgru", "pixel"), ("recall", "pixel")]
)
def test_a_cell_that_padding_would_reach_refuses_a_mask(name, norm):
    layer = RULES["act"](CELLS[name](4, 4, 3, norm=norm, rngs=nnx.Rngs(0)))
    with pytest.raises(ValueError, match="takes no mask"):
        layer(normal(1, 3, 3, 4), max_steps=2, mask=np.ones((1, 3, 3), bool))


class Noisy(Cell):
    features = 64

    def __init__(self, layer):
        self.layer = layer

    def __call__(self, state, drive):
        return self.layer(drive)


def test_dropout_is_fresh_at_each_step_and_call_and_the_same_under_both_drivers():
    layer, h0 = RULES["act"](Noisy(nnx.Dropout(0.5, rngs=nnx.Rngs(0)))), jnp.ones((2, 64))
    out, history = nnx.clone(layer)(h0, max_steps=3, min_steps=3, record=True)
    assert len({row.tobytes() for row in np.asarray(history.output).reshape(6, 64)}) == 6

    def total(layer, h0):
        return layer(h0, max_steps=3, min_steps=3, differentiable=True).state.sum()

    assert_array_equal(nnx.grad(total, argnums=1)(nnx.clone(layer), h0), out.state)
    first, second = (layer(h0, max_steps=3, min_steps=3) for _ in range(2))
    assert_close(first, out)
    assert (second.state != first.state).any()
    layer.eval()
    assert_array_equal(jax.jit(lambda h0: layer(h0, max_steps=3))(h0).state, h0)


@both_drivers
def test_what_cannot_be_carried_gets_a_remedy(differentiable):
    layer, options = RULES["act"](Noisy(nnx.BatchNorm(64, rngs=nnx.Rngs(0)))), {"max_steps": 2}
    with pytest.raises(ValueError, match="LayerNorm"):
        layer(jnp.ones((2, 64)), **options, differentiable=differentiable)
    layer.eval()
    assert layer(jnp.ones((2, 64)), **options, differentiable=differentiable).steps.all()
    dropout = nnx.Dropout(0.5, rngs=nnx.Rngs(0))
    with pytest.raises(ValueError, match="random key in the state"):
        act(lambda x: (dropout(x), x, x), jnp.ones(2), **options, differentiable=differentiable)


@both_drivers
@pytest.mark.parametrize(
    "key, rates", [(jax.random.key, [[0.5, 0.25, 1]]), (jax.random.PRNGKey, [0.5, 0.25, 1])]
)
def test_a_state_may_hold_a_scalar_a_key_and_bfloat16(differentiable, key, rates):
    rates = jnp.array(rates)

    def step(state):
        t, key, x = state
        return (t + 1, jax.random.split(key)[0], x + jnp.ones(1)), x, rates

    start = 0, key(0), jnp.zeros(rates.shape, jnp.bfloat16)
    t, last, x = act(step, start, max_steps=9, differentiable=differentiable).state
    expected = key(0)
    for _ in range(4):
        expected = jax.random.split(expected)[0]
    assert (t, x.dtype, x.ravel().tolist()) == (4, jnp.bfloat16, [2, 4, 1])
    assert (last == expected).all()


@pytest.mark.parametrize(
    "start, shape", [([0.25, 1e4], (2,)), ([1.0, 1e4], (2,)), ([0.25, 1e4], (1, 2))]
)
def test_a_nan_after_halting_stays_out_of_the_gradient(start, shape):
    def ours(gain, x):
        def step(x):
            x = gain * jnp.sqrt(x) - 1
            return x, x, jnp.array([1, 0.5]).reshape(shape)

        return act(step, x.reshape(shape), max_steps=4, differentiable=True).output.sum()

    def unrolled(gain, x):
        first = gain * jnp.sqrt(x) - 1
        return first[0] + (first[1] + gain * jnp.sqrt(first[1]) - 1) / 2

    slopes = (jax.jit(jax.value_and_grad(f, (0, 1))) for f in (ours, unrolled))
    assert_close(*(slope(1.0, jnp.array(start)) for slope in slopes))


def test_gradients_by_position_agree_with_finite_differences():
    def total(x):
        def step(x):
            x = jnp.tanh(x + jnp.roll(x, 1, 1) ** 2)
            return x, x, jax.nn.sigmoid(x / 4 + jnp.array([-2, 1, -0.5]))

        out = act(step, x, max_steps=5, differentiable=True)
        return (out.output + out.ponder_cost).sum()

    x, way, total = normal(2, 3), normal(1, 2, 3)[0], jax.jit(total)
    slope = (total(x + 1e-3 * way) - total(x - 1e-3 * way)) / 2e-3
    assert_allclose(optax.tree.vdot(jax.grad(total)(x), way), slope, rtol=1e-2)
    assert_allclose(jax.jvp(total, (x,), (way,))[1], slope, rtol=1e-2)


@pytest.mark.parametrize("causal", [False, True])
def test_a_transformer_computes_only_its_running_tokens_and_answers_the_same(causal, monkeypatch):
    computed = []

    class Counted(UniversalTransformerCell):
        def step_some(self, some, whole, real):
            jax.debug.callback(lambda: computed.append(some.place.size))
            return super().step_some(some, whole, real)

    layer = RULES["act"](Counted(8, 2, causal=causal, rngs=nnx.Rngs(0)), per_position=True)
    h0, mask = 3 * normal(2, 100, 8), np.arange(100) < np.array([[100], [90]])
    monkeypatch.setattr("adrnn_jax.halting.tokens.SHRINK", 0.5)  # three loops to compile, not nine
    gathered = jax.device_get(layer(h0, max_steps=12, mask=mask))
    most_running = [(gathered.steps > t).sum(1).max() for t in range(gathered.steps.max())]
    assert gathered.steps.sum() <= sum(computed) < 0.85 * mask.size * len(most_running)
    assert all(0.5 * rows <= 2 * max(n, 16) for rows, n in zip(computed, most_running, strict=True))
    assert_close(gathered, layer(h0, max_steps=12, mask=mask, driver="plain"), atol=1e-3)
    h0[:, 50:], layer.skip_halted = 0, False
    same = np.allclose(
        layer(h0, max_steps=12, mask=mask).output[:, :50], gathered.output[:, :50], atol=1e-3
    )
    assert same == causal
