"""A driver for halting by position that computes only the positions which are still running.

Masking saves no time. Here each example's running positions are gathered into a smaller array. To
keep shapes static, one loop follows another, each for as long as they do not fit the next size.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PyTree

from adrnn_jax.halting.step import Pondered, Stopping, advance, running

SHRINK = 0.7  # from one size to the next: nearer 1 wastes fewer rows, and compiles more loops
SMALLEST = 16

# (the whole state, the state of some positions) -> what a `Step` gives for those
PartialStep = Callable[[PyTree, PyTree], tuple[PyTree, PyTree, Array]]


def run_gathered(step: PartialStep, carry: Pondered, stopping: Stopping) -> Pondered:
    """As `run_to_end`, for a carry whose every leaf starts (batch, positions)."""
    examples = jnp.arange(len(carry.steps))[:, None]

    def too_many(room: int, carry: Pondered) -> Array:
        return running(carry, stopping.max_steps).sum(1).max() > room

    def one_step(size: int, carry: Pondered) -> Pondered:
        # Halted positions fill the spare rows, and `advance` leaves them as they are.
        rows = examples, jnp.argsort(~running(carry, stopping.max_steps))[:, :size]
        some = jax.tree.map(lambda x: x[rows], carry)
        some, _ = advance(functools.partial(step, carry.state), some, stopping)
        return jax.tree.map(lambda x, y: x.at[rows].set(y, unique_indices=True), carry, some)

    size = carry.steps.shape[1]
    while size:
        room = int(size * SHRINK) if size * SHRINK >= SMALLEST else 0
        loop = functools.partial(too_many, room), functools.partial(one_step, size)
        carry, size = lax.while_loop(*loop, carry), room
    return carry
