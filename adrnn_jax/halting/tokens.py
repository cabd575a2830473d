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

SHRINK = 0.8  # from one size to the next: nearer 1 wastes fewer rows, and compiles more loops
SMALLEST = 16

# (the whole state, the state of some positions) -> what a `Step` gives for those
PartialStep = Callable[[PyTree, PyTree], tuple[PyTree, PyTree, Array]]


def _run_until_fewer(
    step: PartialStep, carry: Pondered, stopping: Stopping, size: int, room: int
) -> Pondered:
    """On `size` positions of each example, until no more than `room` of them are running."""
    # Halted positions fill the spare rows, and `advance` leaves them as they are.
    order = jnp.argsort(~running(carry, stopping.max_steps))
    rows = jnp.arange(len(order))[:, None], order[:, :size]

    def put(whole: PyTree, some: PyTree) -> PyTree:
        return jax.tree.map(lambda x, y: x.at[rows].set(y, unique_indices=True), whole, some)

    def too_many(loop: tuple[Pondered, PyTree]) -> Array:
        return running(loop[0], stopping.max_steps).sum(1).max() > room

    def one_step(loop: tuple[Pondered, PyTree]) -> tuple[Pondered, PyTree]:
        some, _ = advance(functools.partial(step, loop[1]), loop[0], stopping)
        return some, put(loop[1], some.state)

    first = jax.tree.map(lambda x: x[rows], carry), carry.state
    some, state = lax.while_loop(too_many, one_step, first)
    return put(carry._replace(state=()), some._replace(state=()))._replace(state=state)


def run_gathered(step: PartialStep, carry: Pondered, stopping: Stopping) -> Pondered:
    """As `run_to_end`, for a carry whose every leaf starts (batch, positions)."""
    size = carry.steps.shape[1]
    while size:
        room = int(size * SHRINK) if size * SHRINK >= SMALLEST else 0
        carry, size = _run_until_fewer(step, carry, stopping, size, room), room
    return carry
