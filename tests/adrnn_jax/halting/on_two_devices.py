"""Sharded arrays give what whole ones do. test_anywhere.py runs this file on two devices."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose

from adrnn_jax import ACT, LocRNNCell, PonderNet, UniversalTransformerCell, act

MESH, ROWS = jax.make_mesh((jax.device_count(),), ("rows",)), P("rows")


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def sharded(tree):
    return jax.device_put(tree, NamedSharding(MESH, ROWS))


def bare(weights, x, mask, **options):
    """Its state has a count that all share, and a sum that starts the same on every device."""

    def step(state):
        t, total, x = state
        x = jnp.tanh(x @ weights + t)
        return (t + 1, total + x, x), total, jax.nn.sigmoid(x[..., 0] + 4 * start[..., 0] - 1)

    start = x
    out = act(
        step, (0, jnp.zeros(x.shape), x), max_steps=5, mask=mask, state_per="position", **options
    )
    return out._replace(output=out.output * out.state[0])


def module(layer, x, mask, **options):
    return layer(x, max_steps=5, mask=mask, **options)


def transformer(rule):
    cell = UniversalTransformerCell(4, 2, causal=True, rngs=nnx.Rngs(0))
    return rule(cell, initial_bias=-1.0, per_position=True, rngs=nnx.Rngs(1))


def locrnn():
    return ACT(
        LocRNNCell(4, 2, 3, interneurons=False, rngs=nnx.Rngs(0)), initial_bias=0, rngs=nnx.Rngs(1)
    )


CASES = {
    "act": (bare, lambda: normal(4, 4), (4, 3, 4)),
    "transformer": (module, lambda: transformer(PonderNet), (2, 3, 4)),
    "locrnn": (module, locrnn, (2, 2, 3, 4)),
}


def assert_same(ours, theirs):
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-4, equal_nan=False), ours, theirs)


@pytest.mark.parametrize("name", CASES)
def test_both_drivers_and_the_gradient_under_explicit_sharding_and_shard_map(name):
    run, make, shape = CASES[name]
    weights, x, mask = make(), normal(*shape), np.ones(shape[:-1], bool)
    x[len(x) // 2 :, ..., 0], mask[0, -1] = 3, False  # one device would stop before the other

    def results(weights, x, mask, wrap=lambda f: f):
        def call(differentiable):
            def answer(*inputs):
                out = run(*inputs, differentiable=differentiable)
                return out.output, out.steps, out.reason

            return wrap(answer)

        def total(weights):
            return jnp.sin(call(True)(weights, x, mask)[0]).sum()

        return call(False)(weights, x, mask), jax.value_and_grad(total)(weights)

    def by_device(function):
        return jax.shard_map(function, mesh=MESH, in_specs=(P(), ROWS, ROWS), out_specs=ROWS)

    whole = jax.jit(results)(weights, x, mask)
    with jax.set_mesh(MESH):
        explicit = jax.jit(results)(weights, *sharded((x, mask)))
        mapped = jax.jit(results, static_argnums=3)(weights, *sharded((x, mask)), by_device)
    assert len(explicit[0][0].addressable_shards[0].data) == len(x) // 2
    assert_same((explicit, mapped), (whole, whole))


def test_a_call_outside_jit_finds_the_mesh_and_graphs_may_span_devices():
    ids, rates = np.array([0, 0, 0, 1]), jnp.array([0.5, 0.25])
    out = act(lambda x: (x + 1, x, rates), sharded(np.zeros(4)), max_steps=9, segments=sharded(ids))
    assert out.state.tolist() == [2, 2, 2, 4]


def test_decoding_under_explicit_sharding():
    layer, x = transformer(ACT), normal(2, 3, 4)
    with jax.set_mesh(MESH):
        decoded = jax.jit(lambda x: layer.decode(x, layer.init_cache(2, 4, 5))[0][:2])(sharded(x))
    assert_same(decoded, layer(x, max_steps=5)[:2])
