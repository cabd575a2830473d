"""The driver "gather_tokens" at inference, which computes only the tokens that still run.

Masking saves no time. Here each example's running positions are gathered into a smaller array. To
keep shapes static, one loop follows another, each for as long as they do not fit the next size.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PyTree

from adrnn_jax.halting.layout import put, take
from adrnn_jax.halting.sharding import anywhere, settle
from adrnn_jax.halting.step import Pondered, Stopping, advance, running

SHRINK = 0.8  # from one size to the next: nearer 1 wastes fewer rows, and compiles more loops
SMALLEST = 16

# (the whole state, the state of some positions) -> what a `Step` gives for those
PartialStep = Callable[[PyTree, PyTree], tuple[PyTree, PyTree, Array]]


class _Loop(NamedTuple):
    some: Pondered  # the gathered positions
    whole: PyTree  # the state of all


def can_gather(carry: Pondered) -> bool:
    """Whether every leaf has a row for each token, all of a sequence's on one device."""
    shape, leaves = carry.steps.shape, jax.tree.leaves(carry)
    if len(shape) != 2 or jax.export.is_symbolic_dim(shape[1]):
        return False
    whole = jax.typeof(carry.steps).sharding.spec[0], None
    splits = {tuple(jax.typeof(x).sharding.spec)[:2] for x in leaves}
    return all(x.shape[:2] == shape for x in leaves) and splits <= {whole, (None, None)}


def _run_until_fewer(
    step: PartialStep, carry: Pondered, stopping: Stopping, size: int, room: int
) -> Pondered:
    """On `size` positions of each example, until no more than `room` of them are running."""
    # Halted positions fill the spare rows, and `advance` leaves them as they are.
    rows = jnp.argsort(~running(carry, stopping.max_steps))[:, :size]

    def too_many(loop: _Loop) -> Array:
        return anywhere(running(loop.some, stopping.max_steps).sum(1) > room)

    def one_step(loop: _Loop) -> _Loop:
        some, _ = advance(functools.partial(step, loop.whole), loop.some, stopping)
        return _Loop(some, put(loop.whole, rows, some.state))

    some, state = lax.while_loop(too_many, one_step, _Loop(take(carry, rows), carry.state))
    return put(carry._replace(state=()), rows, some._replace(state=()))._replace(state=state)


def run_gathered(step: PartialStep, carry: Pondered, stopping: Stopping) -> Pondered:
    """As `run_to_end`, where `can_gather`."""
    size = carry.steps.shape[1]
    carry = settle(lambda x: advance(functools.partial(step, x.state), x, stopping)[0], carry)
    while size:
        room = int(size * SHRINK) if size * SHRINK >= SMALLEST else 0
        carry, size = _run_until_fewer(step, carry, stopping, size, room), room
    return carry
