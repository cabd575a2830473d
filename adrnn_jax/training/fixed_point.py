"""Recurrent back-propagation with a contraction penalty (Linsley et al., 2020).

`step(parameters, state)` is iterated without a record, so memory does not grow with the steps.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

Step = Callable[[Any, Any], Any]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _neumann(step: Step, terms: int, parameters: Any, state: Any) -> Any:
    """`state`, with a cotangent g turned into (1 + Jᵀ + Jᵀ² + …) g, which nears (1 − Jᵀ)⁻¹ g."""
    return state


def _backward(step: Step, terms: int, saved: tuple[Any, Any], grad: Any) -> tuple[None, Any]:
    parameters, state = saved
    _, transpose = jax.vjp(functools.partial(step, parameters), state)
    return None, lax.fori_loop(1, terms, lambda _, g: optax.tree.add(grad, *transpose(g)), grad)


_neumann.defvjp(lambda step, terms, *saved: (saved[1], saved), _backward)


def settle(
    step: Step, parameters: Any, state: Any, steps: Int[ArrayLike, ""], terms: int = 15
) -> Any:
    """The state after `steps` steps, differentiated as if it were a fixed point."""
    frozen, state = lax.stop_gradient((parameters, state))
    state = lax.fori_loop(1, steps, lambda _, state: step(frozen, state), state)
    return _neumann(step, terms, frozen, step(parameters, state))


def expansion(step: Step, parameters: Any, state: Any, limit: float = 0.9) -> Float[Array, ""]:
    """mean(max(Jᵀ1 − limit, 0)²), J being the Jacobian of one step."""
    after, transpose = jax.vjp(functools.partial(step, parameters), lax.stop_gradient(state))
    sums = jax.tree.leaves(transpose(optax.tree.ones_like(after)))
    excess = jnp.concatenate([x.ravel() for x in sums if x.ndim > 1]).astype(jnp.float32) - limit
    return jnp.square(jnp.maximum(excess, 0)).mean()
