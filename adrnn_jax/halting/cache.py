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
from adrnn_jax.halting.step import Pondered, Step, Stopping, advance, running

SHRINK, SHORTEST = 0.7, 32  # from one length of `_lengths` to the next, and the least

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
    cache: Cache
    step: Int[Array, "batch 1"]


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


def _lengths(length: int, tokens: int) -> list[int]:
    """Those to which a step cuts the cache. A shape is static, so each is compiled by itself."""
    lengths, known = [length], not any(map(jax.export.is_symbolic_dim, (length, tokens)))
    while known and lengths[0] * SHRINK >= max(SHORTEST, tokens):
        lengths.insert(0, int(lengths[0] * SHRINK))
    return lengths


def reading(step: CachedStep, cache: Cache, at: Int[Array, " batch"], place: Places) -> Step:
    """`step` for tokens at these places, on the filled part of each sequence's entries for `at`."""

    def within(length: int, state: PyTree) -> Any:
        @jax.vmap
        def level(x: Array, at: Array) -> Array:  # in one slice, or the whole length is copied
            return lax.dynamic_slice(x, [at, *[0] * (x.ndim - 1)], (1, length, *x.shape[2:]))[0]

        entries = jax.tree.map(lambda x: level(x, at), cache.entries)
        return step(entries, jnp.arange(length) <= place[..., None], state)

    lengths = _lengths(cache.length, place.shape[1])
    least = sum((place.max() >= length).astype(jnp.int32) for length in lengths[:-1])
    return functools.partial(lax.switch, least, [functools.partial(within, n) for n in lengths])


def written(cache: Cache, steps: Int[Array, "batch steps"], slots: Places, new: PyTree) -> Cache:
    """With the entries of these tokens for these steps. Past either end, a write is dropped."""

    def one_sequence(stored: Array, new: Array, steps: Array, slots: Array) -> Array:
        return stored.at[steps[:, None], slots].set(new.astype(stored.dtype), mode="drop")

    def put(stored: Array, new: Array) -> Array:
        return jax.vmap(one_sequence)(following(stored, new[:, None]), new, steps, slots)

    return cache._replace(entries=jax.tree.map(put, cache.entries, new))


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
    slots = jnp.where(layout.mask, place, cache.length)

    def think(loop: _Loop) -> _Loop:
        # The write comes last, for the next step: XLA copies the whole cache to read after it.
        carry, _ = advance(
            reading(step, loop.cache, loop.step[:, 0], place), loop.carry, stopping, layout
        )
        return _Loop(
            carry, written(loop.cache, loop.step + 1, slots, entry(carry.state)), loop.step + 1
        )

    start = jnp.zeros_like(place[:, :1])
    loop = lax.while_loop(
        lambda loop: anywhere(running(loop.carry, stopping.max_steps)),
        think,
        settle(think, _Loop(first, written(cache, start, slots, entry(first.state)), start)),
    )
    # The steps that no token took get a copy of its last entry.
    full = written(
        loop.cache, loop.step + jnp.arange(1, cache.max_steps), slots, entry(loop.carry.state)
    )
    return _without_overflow(loop.carry, cache, layout.mask), full.entries
