import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from numpy.testing import assert_allclose

from adrnn_jax import CELLS
from adrnn_jax.training.fixed_point import expansion, settle

H0 = np.random.default_rng(0).normal(size=(2, 6, 5, 3)).astype(np.float32)


def contractive():
    return CELLS["hconvgru"](3, 4, 3, norm_steps=1, activation="softplus", rngs=nnx.Rngs(0))


def step(cell, state):
    return cell(state, cell.drive(H0))


def implicit(cell, steps):
    return jnp.square(settle(step, cell, cell.initial_state(H0), steps)[0]).mean()


def unrolled(cell, steps):
    state = jax.lax.fori_loop(0, steps, lambda _, state: step(cell, state), cell.initial_state(H0))
    return jnp.square(state[0]).mean()


def test_the_gradient_is_that_of_a_long_unroll():
    ours, true = (
        jax.jit(jax.grad(f), static_argnums=1)(contractive(), 100) for f in (implicit, unrolled)
    )
    assert optax.tree.norm(optax.tree.sub(ours, true)) < 1e-3 * optax.tree.norm(true)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_steps():
    def memory(loss, steps):
        program = jax.jit(jax.grad(loss), static_argnums=1).lower(contractive(), steps).compile()
        return program.memory_analysis().temp_size_in_bytes

    assert memory(implicit, 1000) == memory(implicit, 10) < memory(unrolled, 100) / 10


def test_the_penalty_of_a_linear_step_is_known():
    matrix = jnp.array([[1.0, 0.4], [0.2, 0.1]])  # its rows sum to 1.4 and 0.3
    value, grad = jax.value_and_grad(expansion, 1)(lambda m, x: x @ m, matrix, jnp.ones((3, 2)))
    assert_allclose(value, 0.5**2 / 2, rtol=1e-5)
    assert_allclose(grad, [[0.5, 0.5], [0, 0]], atol=1e-6)
