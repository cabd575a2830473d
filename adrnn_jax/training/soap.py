"""SOAP (Vyas et al., 2024), an Optax transformation: Adam in the eigenbasis of Shampoo."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float, Int

LONGEST = 512  # a longer axis keeps its own basis, since an eigendecomposition would cost too much

Squares = dict[int, Float[Array, "_size _size"]]  # by axis


class Moments(NamedTuple):
    """Of one weight's gradient. `second` alone is in the eigenbasis."""

    first: Array
    second: Array
    covariances: Squares
    bases: Squares


class SoapState(NamedTuple):
    updates: Int[Array, ""]
    moments: list[Moments]


def _start(weight: Array) -> Moments:
    sizes = {i: n for i, n in enumerate(weight.shape) if weight.ndim > 1 and 1 < n <= LONGEST}
    covariances = {axis: jnp.zeros((n, n), weight.dtype) for axis, n in sizes.items()}
    bases = {axis: jnp.eye(n, dtype=weight.dtype) for axis, n in sizes.items()}
    return Moments(jnp.zeros_like(weight), jnp.zeros_like(weight), covariances, bases)


def _rotated(x: Array, bases: Squares) -> Array:
    for axis, basis in bases.items():
        x = jnp.moveaxis(jnp.tensordot(x, basis, (axis, 0)), -1, axis)
    return x


def _covariance(grad: Array, axis: int) -> Array:
    rows = jnp.moveaxis(grad, axis, 0).reshape(grad.shape[axis], -1)
    return rows @ rows.T


def _eigenbasis(covariance: Array, old: Array) -> Array:
    """A solver that does not converge gives NaNs. The old basis then serves for another period."""
    new = jnp.linalg.eigh(covariance).eigenvectors
    return jnp.where(jnp.isfinite(new).all(), new, old)


def _refreshed(old: Moments) -> Moments:
    """In new bases. Each variance is shared out by the overlaps of its direction with them."""
    bases = {axis: _eigenbasis(x, old.bases[axis]) for axis, x in old.covariances.items()}
    overlaps = {axis: (old.bases[axis].T @ basis) ** 2 for axis, basis in bases.items()}
    return old._replace(second=_rotated(old.second, overlaps), bases=bases)


def scale_by_soap(
    b1: float = 0.95, b2: float = 0.99, eps: float = 1e-8, period: int = 10
) -> optax.GradientTransformation:
    """Chain it with a learning rate, as `optax.scale_by_adam`, which it equals on a vector.

    Args:
        b1: the decay of the gradient's mean.
        b2: that of its variances and covariances.
        eps: is added to each deviation.
        period: the updates between eigendecompositions.
    """
    mean = functools.partial(optax.incremental_update, step_size=1 - b2)

    def init(params: Any) -> SoapState:
        return SoapState(jnp.zeros((), jnp.int32), list(map(_start, jax.tree.leaves(params))))

    def one(count: Array, grad: Array, old: Moments) -> tuple[Array, Moments]:
        covariances = {axis: _covariance(grad, axis) for axis in old.covariances}
        new = old._replace(covariances=mean(covariances, old.covariances))
        if covariances:
            new = lax.cond((count - 1) % period == 0, _refreshed, lambda x: x, new)
        first = b1 * new.first + (1 - b1) * grad
        second = b2 * new.second + (1 - b2) * _rotated(grad, new.bases) ** 2
        deviation = jnp.sqrt(second / (1 - b2**count)) + eps
        step = _rotated(first / (1 - b1**count), new.bases) / deviation
        back = {axis: basis.T for axis, basis in new.bases.items()}
        return _rotated(step, back), new._replace(first=first, second=second)

    def update(grads: Any, state: SoapState, params: Any = None) -> tuple[Any, SoapState]:
        (leaves, structure), count = jax.tree.flatten(grads), state.updates + 1
        with jax.default_matmul_precision("highest"):  # rounding would swamp the small variances
            pairs = [one(count, *pair) for pair in zip(leaves, state.moments, strict=True)]
        steps, moments = zip(*pairs, strict=True)
        return jax.tree.unflatten(structure, steps), SoapState(count, list(moments))

    return optax.GradientTransformation(init, update)  # type: ignore[arg-type]
