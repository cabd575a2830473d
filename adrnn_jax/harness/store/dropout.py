"""A model's random state is no weight: it is never trained or stored, but made from a seed."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Key

WEIGHTS = nnx.Not(nnx.RngState)


def take_apart(model: Any) -> tuple[nnx.GraphDef, nnx.State, nnx.State]:
    """Its structure, its weights and its random streams."""
    weights, streams = nnx.state(model, WEIGHTS, nnx.RngState)
    return nnx.graphdef(model), weights, streams


def reseeded(streams: nnx.State, key: Key[Array, ""]) -> nnx.State:
    """Streams of the same shapes, each with a key of its own and a count of zero."""
    numbers = itertools.count()

    def fresh(x: Array) -> Array:
        if jnp.issubdtype(x.dtype, jax.dtypes.prng_key):
            return jax.random.split(jax.random.fold_in(key, next(numbers)), x.shape)
        return jnp.zeros(x.shape, x.dtype)

    return jax.tree.map(fresh, streams)


def for_inference(graph: nnx.GraphDef, weights: nnx.State, streams: nnx.State) -> Any:
    """The model with its dropout off.

    Not `eval()`, which would also turn to a BatchNorm's averages, and the trainer keeps none.
    """
    model = nnx.merge(graph, weights, streams)
    model.set_attributes(deterministic=True, raise_if_not_found=False)
    return model
