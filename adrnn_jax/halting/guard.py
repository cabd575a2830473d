"""Keep a NaN in work that is thrown away out of the gradient.

A batch steps its halted rows too, and discards the results. That does not protect the gradient:
their zero cotangent meets the step's Jacobian, and 0 × NaN reaches every weight.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, PyTree

from adrnn_jax.halting.layout import (
    Layout,
    Mask,
    Per,
    common_axes,
    for_rows,
    map_per,
    select,
    spread,
)
from adrnn_jax.halting.sharding import where
from adrnn_jax.halting.step import Step, is_float

BROKEN = "broken"  # for a `jax.checkpoint` policy: finding this mask again would cost a step


@jax.custom_jvp
def _with_tangent_of(value: Array, other: Array) -> Array:
    return value


_with_tangent_of.defjvps(None, lambda tangent, *_: tangent)


def _splice(values: PyTree, tangents: PyTree) -> PyTree:
    def splice(value: Any, other: Any) -> Any:
        if not is_float(jnp.asarray(value)):
            return value
        return _with_tangent_of(lax.stop_gradient(value), other)

    return jax.tree.map(splice, values, tangents)


def safe_state(initial: PyTree, layout: Layout) -> PyTree:
    """A state that is stepped anyway: the first, with a real row in place of padding."""
    initial, mask = lax.stop_gradient(initial), layout.mask
    if mask is None:
        return initial

    def filled(per: Per, x: Array) -> Array:
        if jnp.issubdtype(x.dtype, jax.dtypes.prng_key) or not x.size:
            return x
        real = for_rows(per, mask, x)
        number = jnp.arange(real.size).reshape(real.shape)
        first = number == where(real, number, real.size - 1).min()
        # A sum, since an index into a sharded axis is refused.
        row = where(spread(first, x), x, 0).sum(range(real.ndim), keepdims=True)
        return where(spread(real, x), x, row.astype(x.dtype)) if real.ndim else x

    return map_per(filled, layout.state, initial)


def guarded(step: Step, safe: PyTree, per: PyTree, changing: Mask, state: PyTree) -> Any:
    """`step(state)`, where only the results for `changing` will be used."""
    state = select(changing.any(tuple(range(1, changing.ndim))), state, safe, per)
    if changing.ndim == 1:
        return step(state)
    # Other positions read a halted one, so the values must come from its true state. Only where
    # that gives no number is the derivative taken at the safe state instead.
    values = step(state)
    leaves = map(jnp.asarray, jax.tree.leaves(values))
    not_finite = (
        ~jnp.isfinite(x).all(tuple(range(changing.ndim, x.ndim)))
        for x in leaves
        if is_float(x) and common_axes(changing, x) == changing.ndim
    )
    broken = functools.reduce(jnp.logical_or, not_finite, jnp.zeros_like(changing)) & ~changing
    intact = ~checkpoint_name(broken, BROKEN)
    return _splice(values, step(_splice(select(intact, state, safe, per), state)))
