from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.testing import assert_allclose
from scipy.stats import ortho_group

from adrnn_jax.training.soap import scale_by_soap

RNG = np.random.default_rng(0)


def descend(scale, loss, params, steps):
    optimizer = optax.chain(
        scale, optax.scale_by_learning_rate(optax.linear_schedule(0.1, 0, steps))
    )

    def step(carry, _):
        changes, state = optimizer.update(jax.grad(loss)(carry[0]), carry[1])
        return (optax.apply_updates(carry[0], changes), state), None

    return jax.lax.scan(step, (params, optimizer.init(params)), length=steps)[0][0]


def test_it_is_adam_on_a_vector_and_far_better_on_a_skewed_matrix():
    left, right = (ortho_group.rvs(n, random_state=n) * np.geomspace(0.1, 1, n) for n in (6, 5))
    params = {"bias": RNG.normal(size=4), "kernel": RNG.normal(size=(1, 6, 5))}

    def loss(params):
        return ((left.T @ params["kernel"] @ right) ** 2).sum() + (params["bias"] ** 4).sum()

    scales = scale_by_soap(), optax.scale_by_adam(0.95, 0.99)
    soap, adam = (descend(scale, loss, jax.tree.map(np.float32, params), 400) for scale in scales)
    assert_allclose(soap["bias"], adam["bias"], atol=1e-4)
    assert abs(soap["kernel"]).max() < abs(adam["kernel"]).max() / 10


def test_no_product_is_rounded_and_a_failed_eigh_keeps_the_old_basis(monkeypatch):
    soap, grad = scale_by_soap(), np.float32(RNG.normal(size=(3, 4)))
    with jax.default_matmul_precision("bfloat16"):
        lines = jax.jit(soap.update).lower(grad, soap.init(grad)).as_text().splitlines()
    products = [line for line in lines if "dot_general" in line]
    assert products and all("HIGHEST" in line for line in products)

    monkeypatch.setattr(jnp.linalg, "eigh", lambda x: SimpleNamespace(eigenvectors=x * np.nan))
    grad = grad[:2]  # a shape that has not been traced
    step, _ = jax.jit(scale_by_soap().update)(grad, soap.init(grad))
    assert_allclose(step, np.sign(grad), atol=1e-4)  # Adam's first step
