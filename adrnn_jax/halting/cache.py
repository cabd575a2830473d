"""The loop of generation, which runs new tokens against a cache of the earlier ones.

At step t a token reads each earlier token as that one stood at step t, or at its last step if it
halted sooner. So the cache has an entry for every token and step.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jaxtyping import Array, Bool, Int, PyTree

from adrnn_jax.halting.layout import Layout, Mask, spread
from adrnn_jax.halting.sharding import anywhere, following, settle, typed_as, where
from adrnn_jax.halting.step import Pondered, Stopping, advance, running

Places = Int[Array, "batch tokens"]
Visible = Bool[Array, "batch tokens length"]
# (the entries of all tokens, which of them each new token may read, the new tokens' state)
# -> what a `Step` gives
CachedStep = Callable[[PyTree, Visible, PyTree], tuple[PyTree, PyTree, Array]]


class Cache(NamedTuple):
    """What later tokens will read of those so far. A rule's `init_cache` makes an empty one.

    Attributes:
        entries: the cell's `entry` of each token before each step. Every leaf's shape starts
            (batch, max_steps, length).
        filled: how many tokens each sequence holds. Setting it lower forgets the latest ones.
    """

    entries: PyTree
    filled: Int[Array, " batch"]

    @property
    def max_steps(self) -> int:
        """The cap on a token's steps."""
        return jax.tree.leaves(self.entries)[0].shape[1]

    @property
    def length(self) -> int:
        """The most tokens that a sequence may hold."""
        return jax.tree.leaves(self.entries)[0].shape[2]


class _Loop(NamedTuple):
    carry: Pondered
    entries: PyTree
    step: Int[Array, ""]


def places(cache: Cache, mask: Mask) -> Places:
    """Where new tokens stand in their sequences. Padding takes no room."""
    return cache.filled[:, None] + mask.cumsum(1, dtype=cache.filled.dtype) - 1


def _fitting(filled: Array, length: int) -> Array:
    if (filled > length).any():
        raise ValueError(
            f"the cache is full: it has room for {length} tokens, and a sequence has "
            f"{filled.max()}; give init_cache a greater length"
        )
    return filled


def _fitting_at_run_time(filled: Array, length: int) -> Array:
    def fail(filled: Array) -> Array:
        check = functools.partial(_fitting, length=length)
        shape = jax.ShapeDtypeStruct(filled.shape, filled.dtype)
        return typed_as(jax.pure_callback(check, shape, filled), filled)

    return lax.cond((filled > length).any(), fail, lambda filled: filled, filled)


def _lower_fitting(context: mlir.LoweringRuleContext, filled: Any, *, length: int) -> Any:
    if context.module_context.lowering_parameters.for_export:
        return [filled]
    return mlir.lower_fun(_fitting_at_run_time, False)(context, filled, length=length)


# A primitive, since only its lowering can tell an export, which may hold no call to Python.
_fitting_p = Primitive("cache_fits")
_fitting_p.def_impl(_fitting)
_fitting_p.def_abstract_eval(lambda filled, length: filled)
batching.defvectorized(_fitting_p)
mlir.register_lowering(_fitting_p, _lower_fitting)


def check_room(cache: Cache, mask: Mask) -> Int[Array, " batch"]:
    """`cache.filled`, if these tokens fit. Under `jit`, the error comes as the program runs."""
    most = (cache.filled + mask.sum(1, dtype=cache.filled.dtype)).max(initial=0)
    # Every result depends on the check, or the compiler would drop it.
    return jnp.minimum(cache.filled, _fitting_p.bind(most, length=cache.length))


def _without_overflow(out: Pondered, cache: Cache, mask: Mask) -> Pondered:
    """An exported program cannot raise, so a token that has no room gets NaN for its output."""
    lost = mask & (places(cache, mask) >= cache.length)
    output = jax.tree.map(lambda x: where(spread(lost, x), jnp.nan, x), out.output)
    return out._replace(output=output, halted=out.halted & ~lost)


def run_cached(
    step: CachedStep,
    entry: Callable[[PyTree], PyTree],
    first: Pondered,
    cache: Cache,
    stopping: Stopping,
    layout: Layout,
) -> tuple[Pondered, PyTree]:
    """As `run_to_end`, and the cache's entries with those of the new tokens."""
    assert layout.mask is not None
    place = places(cache, layout.mask)
    visible = jnp.arange(cache.length) <= place[..., None]
    slots = jnp.where(layout.mask, place, cache.length)  # past the end, a write is dropped

    def write(entries: PyTree, at: Int[Array, ""], new_entries: PyTree) -> PyTree:
        def one_sequence(stored: Array, new: Array, slots: Array) -> Array:
            return stored.at[at, slots].set(new.astype(stored.dtype), mode="drop")

        def put(stored: Array, new: Array) -> Array:
            return jax.vmap(one_sequence)(following(stored, new[:, None]), new, slots)

        return jax.tree.map(put, entries, new_entries)

    def think(loop: _Loop) -> _Loop:
        # The write comes last, for the next step: XLA copies the whole cache to read after it.
        level = jax.tree.map(lambda x: x[:, loop.step], loop.entries)
        carry, _ = advance(functools.partial(step, level, visible), loop.carry, stopping, layout)
        return _Loop(carry, write(loop.entries, loop.step + 1, entry(carry.state)), loop.step + 1)

    start = jnp.int32(0)
    loop = lax.while_loop(
        lambda loop: anywhere(running(loop.carry, stopping.max_steps)),
        think,
        settle(think, _Loop(first, write(cache.entries, start, entry(first.state)), start)),
    )
    # The steps that no token took get a copy of its last entry, and cost no more than that.
    last = entry(loop.carry.state)
    return _without_overflow(loop.carry, cache, layout.mask), lax.fori_loop(
        loop.step + 1, cache.max_steps, lambda at, entries: write(entries, at, last), loop.entries
    )
