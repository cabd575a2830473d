"""`act` runs wherever JAX code does: on a mesh, in other libraries' modules, and in 64 bits."""

import os
import subprocess
import sys
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen, nnx
from numpy.testing import assert_allclose

from adrnn_jax import (
    ACT,
    Cell,
    LocRNNCell,
    PonderNet,
    act,
    act_loss,
    halting_head,
    init_halting_head,
    pondernet_loss,
)

X = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
KEY = jax.random.key(0)


@pytest.mark.parametrize(
    "cases", ["not transformer", pytest.param("transformer", marks=pytest.mark.slow)]
)
def test_on_two_devices(cases):
    file = Path(__file__).with_name("on_two_devices.py")
    command = [sys.executable, "-m", "pytest", "-q", file, "-k", cases]
    two_cpus = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}  # beside any accelerator
    subprocess.run(command, env=os.environ | two_cpus, check=True)


def with_act(dense, head, x, differentiable=True):
    def step(x):
        return (after := jnp.tanh(dense(x))), after, jax.nn.sigmoid(halting_head(head, x))

    out = act(step, x, max_steps=6, differentiable=differentiable)
    return act_loss(out, jnp.square(out.output).sum(-1), ponder_weight=0.1)


def with_pondernet(dense, head, x):
    def step(x):
        x = jnp.tanh(dense(x))
        return x, (halting_head(head, x), jnp.square(x).sum(-1)), jnp.zeros(len(x))

    _, history = act(step, x, max_steps=6, record=True)
    return pondernet_loss(*history.output, ponder_weight=0.1)


class Linen(linen.Module):
    @linen.compact
    def __call__(self, x, loss=with_act, **options):
        head = self.param("head", init_halting_head, 4, bias=-1.0)
        return loss(linen.Dense(4, name="dense"), head, x, **options)


class Equinox(eqx.Module):
    dense: eqx.nn.Linear
    head: dict

    def __call__(self, x, loss=with_act, **options):
        return loss(jax.vmap(self.dense), self.head, x, **options)


class Dense(Cell):
    features = 4

    def __init__(self):
        self.dense = nnx.Linear(4, 4, rngs=nnx.Rngs(0))

    def initial_state(self, h0):
        return h0

    def __call__(self, state, drive):
        return jnp.tanh(self.dense(state))


@pytest.mark.parametrize(
    "rule, loss", [(ACT, with_act), pytest.param(PonderNet, with_pondernet, marks=pytest.mark.slow)]
)
def test_linen_and_equinox_give_the_loss_and_the_gradient_of_nnx(rule, loss):
    with jax.checking_leaks():
        params = jax.jit(Linen().init, static_argnums=2)(KEY, X, loss)["params"]
    layer, dense = rule(Dense(), rngs=nnx.Rngs(0)), params["dense"]
    nnx.update(layer, {"cell": {"dense": dense}, "head": params["head"]})
    weights = dense["kernel"].T, dense["bias"]
    linear = eqx.tree_at(lambda x: (x.weight, x.bias), eqx.nn.Linear(4, 4, key=KEY), weights)

    def own(layer):
        options = {"max_steps": 6, "ponder_weight": 0.1}
        return layer.loss(X, lambda x: (jnp.square(x).sum(-1), {}), **options)[0]

    value, grads = jax.jit(jax.value_and_grad(own))(layer)
    expected = value, grads.cell.dense.bias[...], grads.head.conv.kernel[...]
    value, grads = jax.jit(jax.value_and_grad(lambda x: Linen().apply({"params": x}, X, loss)))(
        params
    )
    found = [(value, grads["dense"]["bias"], grads["head"]["conv"]["kernel"])]
    model = Equinox(linear, params["head"])
    value, grads = eqx.filter_jit(eqx.filter_value_and_grad(lambda x: x(X, loss)))(model)
    found.append((value, grads.dense.bias, grads.head["conv"]["kernel"]))
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-5), found, [expected] * 2)
    if rule is ACT:
        inferred, _ = Linen().init_with_output(KEY, X, differentiable=False)
        assert_allclose([inferred, model(X, differentiable=False)], value, atol=1e-5)


def test_a_linen_module_that_is_made_inside_the_step_gets_a_remedy():
    class Inline(linen.Module):
        @linen.compact
        def __call__(self, x):
            return act(lambda x: (linen.Dense(4)(x), x, x[:, 0]), x, max_steps=2)

    with pytest.raises(ValueError, match="before the step"):
        jax.eval_shape(Inline().init, KEY, X)


def test_linen_dropout_is_refused_unless_each_step_gives_it_a_key():
    class Dropping(linen.Module):
        @linen.compact
        def __call__(self, x, keyed):
            dropout = linen.Dropout(0.5, deterministic=False)

            def step(key):
                key, rng = jax.random.split(key)
                return key, dropout(x, rng=rng if keyed else None), jnp.zeros(len(x))

            return act(step, KEY, max_steps=2, record=True)[1].output

    first, second = Dropping().apply({}, X, True)
    assert (first != second).any()
    with pytest.raises(ValueError, match="keep a key in the state"):
        Dropping().apply({}, X, False, rngs={"dropout": KEY})


@pytest.mark.parametrize("rule", [ACT, PonderNet])
@pytest.mark.slow
def test_in_64_bit_mode_values_and_gradients_have_all_their_digits(rule):
    with jax.enable_x64():
        cell = LocRNNCell(4, 3, 1, interneurons=False, rngs=nnx.Rngs(0))
        layer, h0 = rule(cell, initial_bias=-1.0, rngs=nnx.Rngs(0)), np.float64(X)[None, None]

        @jax.jit
        def results(h0):
            def loss(h0):
                return layer.loss(h0, lambda x: (x[..., 0], {}), max_steps=5, ponder_weight=1)[0]

            scanned = layer(h0, max_steps=5, differentiable=True)
            return *jax.value_and_grad(loss)(h0), layer(h0, max_steps=5), scanned

        way = np.cos(h0)
        (_, grad, out, scanned), above, below = (results(h0 + t * way) for t in (0, 1e-6, -1e-6))
        assert out.mass.dtype == out.ponder_cost.dtype == out.output.dtype == np.float64
        assert_allclose(out.output, scanned.output, atol=1e-12)
        assert_allclose((grad * way).sum(), (above[0] - below[0]) / 2e-6, rtol=1e-6)
