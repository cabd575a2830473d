"""Halting by graph: a padded batch gives what each graph gives alone."""

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

from adrnn_jax import ACT, Cell, PonderNet, Stability, act

SIZES = 3, 1, 2


def ring(nodes):
    features = np.random.default_rng(nodes).normal(size=(nodes, 4)).astype(np.float32)
    senders, count = np.arange(nodes), np.array([nodes])
    return jraph.GraphsTuple(features, None, np.roll(senders, 1), senders, None, count, count)


# As many graphs as nodes and as edges, so that no shape tells them apart.
PADDED = jraph.pad_with_graphs(jraph.batch_np([ring(n) for n in SIZES]), 8, 8, 8)
IDS, REAL = np.repeat(np.arange(8), PADDED.n_node), np.arange(8) < len(SIZES)


@pytest.mark.parametrize("differentiable", [False, True])
def test_nodes_edges_and_globals_stop_with_their_graph(differentiable):
    rates, of_edges = jnp.array([0.5, 0.2, 0.34, *[np.nan] * 5]), IDS[::-1]

    def step(state):
        state = jax.tree.map(lambda x: x + 1, state)
        return state, (state["nodes"], state["globals"]), rates

    out = act(
        step,
        dict.fromkeys(("nodes", "edges", "globals", "shared"), jnp.zeros(8)),
        max_steps=9,
        differentiable=differentiable,
        mask=REAL,
        segments=IDS,
        state_per={"nodes": "position", "edges": of_edges, "globals": "example", "shared": "batch"},
        output_per=("position", "example"),
    )
    steps, mixed = np.array([2, 5, 3, 0, 0, 0, 0, 0]), np.array([1.5, 3, 1.98, 0, 0, 0, 0, 0])
    state = {"nodes": steps[IDS], "edges": steps[of_edges], "globals": steps, "shared": 5}
    ours, expected = (out.steps, out.state, out.output), (steps, state, (mixed[IDS], mixed))
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-6), ours, expected)
    with pytest.raises(ValueError, match="output_per"):
        act(lambda x: (x, jnp.ones(2), jnp.ones(2)), jnp.ones(3), max_steps=2, segments=IDS[:3])


class Passing(Cell):
    features = 4

    def __init__(self):
        self.linear = nnx.Linear(4, 4, use_bias=False, rngs=nnx.Rngs(0))

    def drive(self, h0, senders, receivers):
        return h0, senders, receivers

    def initial_state(self, h0):
        return h0

    def __call__(self, state, drive):
        h0, senders, receivers = drive
        x = self.linear(state + jraph.segment_sum(state[senders], receivers, len(state)))
        return h0 + x / jnp.linalg.norm(x, axis=-1, keepdims=True)  # NaN at a zero


class Dense(Passing):
    """The same on one ring, as an example whose positions are its nodes."""

    def drive(self, h0):
        return h0

    def __call__(self, state, drive):
        x = self.linear(state + jnp.roll(state, -1, 1))
        return drive + x / jnp.linalg.norm(x, axis=-1, keepdims=True)


@pytest.mark.parametrize("rule", [ACT, PonderNet, Stability])
def test_a_padded_batch_gives_each_graphs_own_answer_loss_and_gradient(rule):
    options = {} if rule is Stability else {"initial_bias": -0.5}

    def results(cell, error, *inputs, **batching):
        rngs = {"rngs": nnx.Rngs(1)} if options else {}
        layer = rule(cell, **options, **rngs)

        def loss(layer):
            h0, *context = inputs
            return layer.loss(h0, error, *context, max_steps=5, ponder_weight=0.1, **batching)[0]

        def both(layer):
            return layer(*inputs, max_steps=9, **batching), jax.value_and_grad(loss)(layer)

        return jax.device_get(jax.jit(both)(layer))

    out, slope = results(
        Passing(),
        lambda x: (jraph.segment_sum(jnp.sin(x).sum(-1), IDS, 8), {}),
        *(PADDED.nodes, PADDED.senders, PADDED.receivers),
        segments=IDS,
        mask=REAL,
    )
    # Each ring, repeated to six nodes, has the same nodes' outputs and so the same scores.
    rings = np.stack([np.tile(ring(n).nodes, (6 // n, 1)) for n in SIZES])
    shares = np.array(SIZES) / 6
    alone, same = results(Dense(), lambda x: (shares * jnp.sin(x).sum((1, 2)), {}), rings)
    assert out.steps.tolist() == [*alone.steps, *[0] * 5]
    assert len(set(alone.steps)) > 1
    nodes = [alone.output[i, :n] for i, n in enumerate(SIZES)]
    assert_allclose(out.output, np.concatenate([*nodes, np.zeros((2, 4))]), atol=1e-4)
    for ours, theirs in zip(*map(jax.tree.leaves, (slope, same)), strict=True):
        assert_allclose(ours, theirs, atol=1e-4, equal_nan=False)
