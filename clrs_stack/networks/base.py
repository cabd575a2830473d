"""What the two networks share."""

import itertools
from typing import Any, NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from clrs_stack.traces import Snapshot

Real = Bool[Array, " nodes"]  # False for padding
Losses = dict[str, Float[Array, ""]]


class TracedGraph(NamedTuple):
    """One padded graph with its trace, which opens with the blank snapshot."""

    graph: Any
    trace: Snapshot
    steps: Any  # how many snapshots are real
    seed: Any


class Progress(NamedTuple):
    """Where a network stands on one graph."""

    snapshot: Snapshot
    stack: Any
    answer: Int[Array, " nodes"]
    steps: Int[Array, ""]
    halted: Bool[Array, ""]


def collect(answer: Int[Array, " nodes"], pointers: Int[Array, " pointers"]) -> Array:
    """Output collection: the second pointer overwrites the row of the first."""
    return jnp.where(jnp.arange(answer.shape[0]) == pointers[0], pointers[1], answer)


def mlp(*widths: int, rngs: nnx.Rngs) -> nnx.Sequential:
    linears = [nnx.Linear(*pair, rngs=rngs) for pair in itertools.pairwise(widths)]
    return nnx.Sequential(*[layer for linear in linears for layer in (nnx.relu, linear)][1:])


def pool(x: Float[Array, "nodes features"], real: Real) -> Float[Array, " features"]:
    return x.max(0, where=real[:, None], initial=-jnp.inf)
