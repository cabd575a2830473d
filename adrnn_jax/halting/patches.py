"""The driver "gather_patches", for a local cell whose positions halt one by one, at inference.

A step lists the positions that still run, cuts out the patch that each reads, and computes its
centre alone. It takes the list a chunk at a time, so one program serves a list of any length.
While most positions run, steps are dense.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int, PyTree

from adrnn_jax.halting.step import Cap, Pondered, Stopping, advance, running
from adrnn_jax.layers.conv import is_sharded

CHUNK = 512  # positions that are computed at once; XLA would not share fewer among cores
DENSE_SHARE = 0.6  # of the positions; more would take as long to cut out as the rest to compute

Positions = tuple[Int[Array, " chunk"], ...]  # their examples, rows and columns


class Patchwise(NamedTuple):
    """A local cell and its rule. Both functions give what a `Step` does.

    Attributes:
        step: of (the drive, the state).
        step_centres: of (the drive at some positions, a function from a reach to the patches of
            the state around them, the state at them).
        radius: the longest reach.
    """

    step: Callable[[PyTree, PyTree], tuple[PyTree, PyTree, Array]]
    step_centres: Callable[[PyTree, Callable[[int], PyTree], PyTree], tuple[PyTree, PyTree, Array]]
    radius: int


def can_cut(drive: PyTree, carry: Pondered) -> bool:
    """Whether every leaf is a map of a known size, on one device."""
    shape, leaves = carry.steps.shape, jax.tree.leaves((drive, carry))
    if len(shape) != 3 or jax.export.is_symbolic_dim(carry.steps.size) or not carry.steps.size:
        return False
    return all(x.shape[:3] == shape and not is_sharded(x) for x in leaves)


def _padded(radius: int, x: Array) -> Array:
    return jnp.pad(x, [(0, 0), *[(radius, radius)] * 2, *[(0, 0)] * (x.ndim - 3)])


def _patches(padded: PyTree, radius: int, at: Positions, reach: int) -> PyTree:
    """Each folded into the channels of one position, row by row."""
    side, inset = 2 * reach + 1, radius - reach

    def folded(x: Array) -> Array:
        channels, lines = x[0, 0, 0].size, x.reshape(*x.shape[:2], -1)

        def row(down: int, example: Array, y: Array, x: Array) -> Array:
            start = example, y + inset + down, (x + inset) * channels
            return lax.dynamic_slice(lines, start, (1, 1, side * channels))

        # XLA:CPU would take five times as long to cut out squares and reshape them.
        return jnp.concatenate([jax.vmap(functools.partial(row, i))(*at) for i in range(side)], 3)

    return jax.tree.map(folded, padded)


def run_patches(
    cell: Patchwise, drive: PyTree, carry: Pondered, stopping: Stopping, until: Cap
) -> Pondered:
    """As `run_to_end`, where `can_cut`, but pausing after step `until`."""
    (_, height, width), size = carry.steps.shape, carry.steps.size
    going = functools.partial(running, max_steps=jnp.minimum(stopping.max_steps, until))

    def dense_step(carry: Pondered) -> Pondered:
        return advance(functools.partial(cell.step, drive), carry, stopping)[0]

    def sparse_step(carry: Pondered) -> Pondered:
        before = jax.tree.map(functools.partial(_padded, cell.radius), carry.state)
        # The list is filled up with a position past the last, whose result is dropped.
        (listed,) = jnp.nonzero(going(carry).ravel(), size=size + CHUNK, fill_value=size)

        def one_chunk(chunk: Array, carry: Pondered) -> Pondered:
            ids = lax.dynamic_slice_in_dim(listed, chunk * CHUNK, CHUNK)
            at = ids // (height * width), ids // width % height, ids % width
            given, some = jax.tree.map(lambda x: x[at][:, None, None], (drive, carry))
            around = functools.partial(_patches, before, cell.radius, at)
            some, _ = advance(functools.partial(cell.step_centres, given, around), some, stopping)
            return jax.tree.map(lambda x, new: x.at[at].set(new[:, 0, 0], mode="drop"), carry, some)

        return lax.fori_loop(0, -(-going(carry).sum() // CHUNK), one_chunk, carry)

    carry = lax.while_loop(lambda carry: going(carry).mean() > DENSE_SHARE, dense_step, carry)
    return lax.while_loop(lambda carry: going(carry).any(), sparse_step, carry)
