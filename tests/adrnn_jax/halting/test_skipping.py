"""The differentiable driver that skips what has halted, against the one that masks it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import adrnn_jax
from adrnn_jax.halting import skipping

STEPS = np.array([6, 1, 3, 2, 1, 2, 1, 1])


class Dense(adrnn_jax.Cell):
    def __init__(self, tally=None):
        self.features, self.linear, self.tally = 4, nnx.Linear(4, 4, rngs=nnx.Rngs(0)), tally

    def __call__(self, state, drive):
        state = self.tally(state) if self.tally else state
        return jnp.tanh(self.linear(state) + drive)


class Scheduled(adrnn_jax.ACT):
    """An input's first value sets its steps. The head still has a gradient."""

    def initial_memory(self, h0):
        return h0.reshape(len(h0), -1)[:, 0]

    def score(self, before, after, memory, mask):
        return memory + 1e-4 * super().score(before, after, memory, mask)[0], memory


def inputs(shape, steps=STEPS):
    h0 = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    h0.reshape(*steps.shape, -1)[..., 0] = 0.995 / steps
    return jnp.array(h0)


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch):
    monkeypatch.setattr(skipping, "SMALLEST", 1)
    monkeypatch.setattr(skipping, "HALVINGS", 2)


@pytest.fixture(params=["gather_examples", "per_example"])
def driver(request):
    return request.param


def assert_as_masked(layer, h0, driver, **options):
    def loss(layer, h0, driver):
        out, history = layer(h0, max_steps=7, record=True, driver=driver, **options)
        return (out.output**2).sum() + out.ponder_cost.sum(), (out, history)

    gradient = jax.jit(jax.grad(loss, (0, 1), has_aux=True), static_argnums=2)
    pairs = zip(*(jax.tree.leaves(gradient(layer, h0, x)) for x in (driver, "plain")), strict=True)
    for ours, theirs in pairs:
        assert np.isfinite(ours).all()
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


def test_results_and_gradients_are_those_of_masking_whatever_the_padding_holds(driver):
    real = np.arange(3) < np.array([3, 2, 1, 3, 0, 3, 2, 3])[:, None]
    h0 = jnp.where(real[..., None], inputs((8, 3, 4)), jnp.nan)
    assert_as_masked(Scheduled(Dense(), rngs=nnx.Rngs(0)), h0, driver, mask=real)


@pytest.mark.slow
def test_halted_tokens_are_skipped_and_still_read(monkeypatch):
    rngs, seen = nnx.Rngs(0), set()
    cell = adrnn_jax.UniversalTransformerCell(4, 1, causal=True, rngs=rngs)
    attend = type(cell).attend
    monkeypatch.setattr(skipping, "HALVINGS", 1)
    monkeypatch.setattr(
        type(cell), "attend", lambda self, x, *rest: seen.add(x.x.shape) or attend(self, x, *rest)
    )
    h0 = inputs((2, 8, 4), np.stack([STEPS, STEPS[::-1] // 2 + 1]))
    real = np.arange(8) < np.array([[8], [6]])
    assert_as_masked(Scheduled(cell, per_position=True, rngs=rngs), h0, "gather_tokens", mask=real)
    assert {(2, 8, 4), (2, 4, 4)} <= seen


def test_the_backward_pass_visits_only_running_examples(driver):
    rows = []

    @jax.custom_vjp
    def tally(x):
        return x

    def backward(_, grad):
        jax.debug.callback(lambda x: rows.append(len(x)), grad)
        return (grad,)

    tally.defvjp(lambda x: (x, None), backward)
    layer = Scheduled(Dense(lambda x: tally(x)), rngs=nnx.Rngs(0))

    def loss(layer):
        options = {"max_steps": 7, "ponder_weight": 0.0, "driver": driver}
        return layer.loss(inputs((8, 3, 4)), lambda x: (x.sum((1, 2)), {}), **options)[0]

    jax.jit(jax.grad(loss))(layer)
    jax.effects_barrier()
    assert rows == ([1] * STEPS.sum() if driver == "per_example" else [2, 2, 2, 2, 4, 8])


@pytest.mark.slow
def test_forward_mode_and_second_derivatives_agree(driver):
    layer, h0 = Scheduled(Dense(), rngs=nnx.Rngs(0)), inputs((8, 3, 4))

    def loss(scale):
        return squares(layer, h0.at[:, 1:].multiply(scale), driver)

    inner, outer = (jax.grad, jax.jacfwd) if driver == "per_example" else (jax.jacfwd, jax.grad)
    slope = jax.jit(inner(loss))
    curvature = (slope(1.01) - slope(0.99)) / 0.02
    np.testing.assert_allclose(jax.jit(outer(jax.grad(loss)))(1.0), curvature, rtol=1e-2)


def squares(layer, h0, driver):
    return (layer(h0, max_steps=7, differentiable=True, driver=driver).output ** 2).sum()


def test_a_mapped_gradient_is_that_of_each_batch_alone():
    layer = Scheduled(Dense(), rngs=nnx.Rngs(0))
    layer.cell.order = nnx.Variable(jnp.arange(4))  # it has no gradient
    batches = jnp.stack([inputs((8, 3, 4)), inputs((8, 3, 4), STEPS[::-1])])
    mapped = jax.jit(jax.vmap(jax.grad(squares, 1), (None, 0, None)), static_argnums=2)
    ours, theirs = (mapped(layer, batches, driver) for driver in ("per_example", "plain"))
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


def test_the_tape_holds_no_copies_of_the_weights():
    layer, steps = Scheduled(Dense(), rngs=nnx.Rngs(0)), 100
    layer.cell.linear = nnx.Sequential(
        *(nnx.Linear(*x, rngs=nnx.Rngs(0)) for x in [(4, 256), (256, 256), (256, 4)])
    )

    def total(layer, h0):
        return layer(h0, max_steps=steps, differentiable=True, driver="per_example").output.sum()

    memory = jax.jit(jax.grad(total)).lower(layer, inputs((8, 4))).compile().memory_analysis()
    assert memory.temp_size_in_bytes < steps * layer.cell.linear.layers[1].kernel[...].nbytes / 4


def test_a_large_input_takes_no_forward_mode_away():
    layer, h0 = Scheduled(Dense(), rngs=nnx.Rngs(0)), inputs((2, 2**13, 4), STEPS[2:4])
    way = jnp.ones_like(h0).at[:, 0].set(0)
    slope = jax.jit(lambda h0: jax.jvp(lambda x: squares(layer, x, None), (h0,), (way,))[1])(h0)
    gradient = jax.jit(jax.grad(squares, 1), static_argnums=2)(layer, h0, "per_example")
    np.testing.assert_allclose(slope, (gradient * way).sum(), rtol=1e-2)


def assert_not_divided(cell):
    layer = Scheduled(cell, rngs=nnx.Rngs(0))
    with pytest.raises(ValueError, match=r"here, use plain$"):
        layer(inputs((8, 4)), max_steps=7, differentiable=True, driver="gather_examples")


def test_a_drive_that_all_share_is_not_taken_for_rows_of_the_batch():
    class WithTable(Dense):
        def drive(self, h0):
            return h0, jnp.arange(32.0).reshape(8, 4) / 100

        def __call__(self, state, drive):
            return super().__call__(state, drive[0] + drive[1].sum(0))

    assert_not_divided(WithTable())


def test_a_cell_that_holds_a_row_for_each_example_is_given_the_whole_batch():
    class WithMemory(Dense):
        def __call__(self, state, drive):
            return super().__call__(state, drive + jnp.arange(32.0).reshape(8, 4) / 100)

    assert_not_divided(WithMemory())


@pytest.mark.parametrize("per_position", [False, True])
def test_a_convolutional_cell_has_the_plain_gradient_by_example(per_position):
    rngs = nnx.Rngs(0)
    cell = adrnn_jax.LocRNNCell(3, 4, 3, interneurons=False, rngs=rngs)
    layer = Scheduled(cell, per_position=per_position, rngs=rngs)
    steps = STEPS.reshape(2, 2, 2) if per_position else STEPS[:2]
    assert_as_masked(layer, inputs((2, 2, 2, 3), steps), "per_example")
