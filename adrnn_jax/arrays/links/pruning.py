"""Make a trained `PathCell` exact, on training examples.

Gradient descent leaves a far source merely large, and a needless weight merely small, and either
loses a large graph. So each is tried at infinity or at zero, and stays there unless the error
grows. The answer is piecewise linear in the weights, so Gauss-Newton steps then fit the rest.
"""

from collections.abc import Callable
from itertools import chain, filterfalse, islice

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jaxtyping import Array

from adrnn_jax.arrays.links.paths import PathNetwork
from adrnn_jax.cells.path import Kind, Weights
from adrnn_jax.supervised.curriculum import Batch

CHANNELS = 6  # the best are tried in turn, until one is exact
EXACT = 1e-6  # a mean error that is only float32's rounding
FITS = 6  # Gauss-Newton steps

Error = Callable[[Weights], float]


def _with(model: PathNetwork, weights: Weights) -> PathNetwork:
    """With these weights in every channel."""
    cell = (model := nnx.clone(model)).layer.cell
    for name, x in weights._asdict().items():
        setattr(cell, name, nnx.Param(jnp.repeat(x[..., None], cell.features, -1)))
    return model


def _at_rest(model: PathNetwork, batch: Batch) -> Array:
    cell, (h0, links) = model.layer.cell, model.stem(batch["x"], batch.get("mask"))
    drive, cap = cell.drive(h0, links), model.step_limit(h0.shape[1:])

    def step(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        state, steps, _ = carry
        return (new := cell(state, drive)), steps + 1, (new != state).any()

    first = cell.initial_state(h0), jnp.int32(0), jnp.bool(True)
    return lax.while_loop(lambda carry: carry[2] & (carry[1] < cap), step, first)[0]


@jax.jit
def _residuals(model: PathNetwork, weights: Weights, batch: Batch) -> Array:
    values = _at_rest(model := _with(model, weights), batch)
    if model.stem.layout.answers == "pointers":
        return jnp.float32(model.wrong_pointers(values, batch)).ravel()
    return model.residuals(model.layer.cell, values, batch).ravel()


@jax.jit
def _jacobian(model: PathNetwork, weights: Weights, batch: Batch) -> Array:
    def of(flat: Array) -> Array:
        return _residuals(model, _unflat(weights, flat), batch)

    return jax.jacfwd(of)(jnp.concatenate([weights.sources.ravel(), weights.costs.ravel()]))


def _flat(weights: Weights) -> np.ndarray:
    return np.concatenate([weights.sources.ravel(), weights.costs.ravel()])


def _unflat(weights: Weights, flat: Array | np.ndarray) -> Weights:
    count, flat = weights.sources.size, flat.astype(np.float32)
    sources, costs = flat[:count].reshape(weights.sources.shape), flat[count:]
    return weights._replace(sources=sources, costs=costs.reshape(weights.costs.shape))


def _fitted(model: PathNetwork, batch: Batch, error: Error, weights: Weights) -> Weights:
    """Of the weights that are not zero. A large residual counts for less, as in training."""
    for _ in range(FITS):
        flat, residuals = _flat(weights), np.float64(_residuals(model, weights, batch))
        jacobian = np.float64(_jacobian(model, weights, batch)) * (flat != 0)
        trust = (abs(residuals) + abs(residuals).mean() + EXACT) ** -0.5
        step = np.linalg.lstsq(trust[:, None] * jacobian, -trust * residuals, rcond=1e-5)[0]
        better = min(
            (_unflat(weights, flat + size * step * (flat != 0)) for size in (1, 0.3)), key=error
        )
        if error(better) >= 0.99 * error(weights):
            break
        weights = better
    return weights


def _changed(array: np.ndarray, index: int, value: float) -> np.ndarray:
    (copy := array.copy())[index] = value
    return copy


def _simplified(weights: Weights, error: Error, sums: bool) -> Weights:
    def no_worse(other: Weights) -> bool:
        return error(other) <= 1.001 * error(weights) + EXACT / 10

    for field, value in [("infinite", 1), ("infinite", -1)] * (not sums) + [("closed", 1)]:
        for flag in np.flatnonzero(getattr(weights, field) == 0):
            limits = _changed(getattr(weights, field), flag, value)
            if no_worse(other := weights._replace(**{field: limits})):
                weights = other
    for flag in np.flatnonzero(weights.closed):  # links that no best path takes need not be closed
        closed, costs = _changed(weights.closed, flag, 0), _changed(weights.costs, 1 + flag, 0)
        if no_worse(other := weights._replace(closed=closed, costs=costs)):
            weights = other
    # A largest cost that is too low to matter would matter on lower values.
    free = weights._replace(costs=0 * weights.costs, kind=_changed(weights.kind, 0, 0))
    weights = free if no_worse(free) else weights
    # The smallest go together, since each may only make up for another.
    flat = _flat(weights)
    for size in np.unique(abs(flat))[:0:-1]:
        if no_worse(other := _unflat(weights, np.where(abs(flat) <= size, 0, flat))):
            weights = other
            break
    for index in np.flatnonzero(_flat(weights)):
        if no_worse(other := _unflat(weights, _changed(_flat(weights), index, 0))):
            weights = other
    return weights


def pruned(model: PathNetwork, batch: Batch) -> PathNetwork:
    cell, pointers = model.layer.cell, model.stem.layout.answers == "pointers"

    def error(weights: Weights) -> float:
        return float(np.log1p(abs(np.nan_to_num(_residuals(model, weights, batch), nan=1))).mean())

    def exact(weights: Weights) -> Weights:
        for _ in range(2):
            weights = weights if pointers else _fitted(model, batch, error, weights)
            weights = _simplified(weights, error, cell.sums)
        if not pointers:
            return _fitted(model, batch, error, weights)
        # Their scale is free. With a factor of 1, sums of whole weights are exact, and so are ties.
        weights = weights._replace(kind=np.float32(Kind(weights.kind[0])))
        return _unflat(weights, _flat(weights) / (abs(weights.costs).max() or 1))

    def idle(weights: Weights) -> bool:
        return error(weights._replace(closed=np.ones_like(weights.closed))) <= 1.05 * error(weights)

    every, found = jax.device_get(cell.softened(1).weights()), []
    ranked = [Weights(*(x[..., i] for x in every)) for i in np.argsort(cell.error[...])]
    # Many channels settle on using no link, and would crowd out one that has yet to be fitted.
    for weights in islice(chain(ranked[:1], filterfalse(idle, ranked[1:])), CHANNELS):
        found.append(exact(weights))
        if error(found[-1]) <= EXACT:
            break
    return _with(model, min(found, key=error))
