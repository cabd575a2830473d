"""A cell with its input, stepped with no halting, as the objectives need it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int, PyTree

from adrnn_jax.cells.base import Cell
from adrnn_jax.halting.layout import Mask, select, spread
from adrnn_jax.halting.rules.base import Features
from adrnn_jax.halting.rules.running import check_state_per
from adrnn_jax.layers.conv import CONVOLVED

Module = TypeVar("Module", bound=nnx.Module)

# On a CPU, the element-wise terms are quicker to compute again than to store and fetch.
_KEEP_CONVOLUTIONS = jax.checkpoint_policies.save_only_these_names(CONVOLVED)


def reseeded(module: Module, key: Array | None) -> Module:
    """A copy whose random streams, such as dropout's, follow from `key`."""
    leaves, structure = jax.tree.flatten(module)
    for i, leaf in enumerate(leaves):
        if key is not None and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            leaves[i] = jax.random.fold_in(key, i)
    return jax.tree.unflatten(structure, leaves)


def perturb(state: PyTree, seeds: Int[ArrayLike, " batch"], scale: ArrayLike) -> PyTree:
    """Noise on the features, and not on a count of steps."""

    def one(state: PyTree, seed: ArrayLike) -> PyTree:
        leaves, structure = jax.tree.flatten(state)
        for i, key in enumerate(jax.random.split(jax.random.key(seed), len(leaves))):
            if (x := leaves[i]).ndim and jnp.issubdtype(x.dtype, jnp.floating):
                leaves[i] = x + scale * jax.random.normal(key, x.shape, x.dtype)
        return jax.tree.unflatten(structure, leaves)

    return jax.vmap(one)(state, seeds)


def _uniform(seeds: Int[ArrayLike, " batch"], t: ArrayLike, like: Array) -> Array:
    """From 0 to 1, for each value at step t. A cheap hash makes it."""
    places = jnp.arange(like[0].size, dtype=jnp.uint32).reshape(like.shape[1:])
    bits = _mixed(spread(_mixed(_mixed(jnp.uint32(seeds)) + jnp.uint32(t)), like) + places)
    return (bits >> 8) / 2**24


def jitter(
    state: PyTree, seeds: Int[ArrayLike, " batch"], t: ArrayLike, scale: ArrayLike
) -> PyTree:
    """Uniform noise for step t, of one deviation or one for each example."""

    def noisy(x: Array) -> Array:
        if x.ndim < 2 or not jnp.issubdtype(x.dtype, jnp.floating):
            return x
        noise = spread(jnp.asarray(scale), x) * 12**0.5 * (_uniform(seeds, t, x) - 0.5)
        return x + noise.astype(x.dtype)

    return jax.tree.map(noisy, state)


def asynchronous(
    new: PyTree, old: PyTree, seeds: Int[ArrayLike, " batch"], t: ArrayLike, share: ArrayLike
) -> PyTree:
    """The state after step t, if a random share of the positions skip it."""

    def either(new: Array, old: Array) -> Array:
        if new.ndim < 2:
            return new
        skips = _uniform(seeds, ~jnp.uint32(t), new[..., :1]) < spread(jnp.asarray(share), new)
        return jnp.where(skips, old, new)

    return jax.tree.map(either, new, old)


def _mixed(bits: Array) -> Array:
    """The finaliser of MurmurHash3."""
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        bits = (bits ^ bits >> shift) * jnp.uint32(factor)
    return bits ^ bits >> 16


class Recurrence(NamedTuple):
    cell: Cell
    drive: PyTree
    initial: PyTree  # the state before the first step
    mask: Mask | None
    key: Array | None

    @classmethod
    def of(
        cls,
        cell: Cell,
        h0: Features,
        mask: Mask | None = None,
        context: tuple = (),
        key: Array | None = None,
    ) -> Self:
        cell = reseeded(cell, key).prepared(h0)
        if mask is None:
            return cls(cell, cell.drive(h0, *context), cell.initial_state(h0), None, key)
        check_state_per(cell, h0, mask)
        drive, initial = cell.begin_masked(jnp.where(mask[..., None], h0, 0), mask, *context)
        run = cls(cell, drive, initial, mask, key)
        return run._replace(initial=run.blanked(initial))

    def blanked(self, state: PyTree) -> PyTree:
        """With zeros at padding, which a convolution then meets as the edge of the picture."""
        zeros = optax.tree.zeros_like(state)
        return state if self.mask is None else select(self.mask, state, zeros, self.cell.state_per)

    def step(self, state: PyTree, t: Int[ArrayLike, ""]) -> PyTree:
        """The state after step t, from the one before it."""
        key = None if self.key is None else jax.random.fold_in(self.key, t)
        return self.blanked(reseeded(self.cell, key)(self.blanked(state), self.drive))

    def before(self, first: Int[ArrayLike, ""]) -> PyTree:
        """The state before step `first`, reached without gradient."""
        frozen = lax.stop_gradient(self)
        state = lax.fori_loop(1, first, lambda t, state: frozen.step(state, t), frozen.initial)
        return optax.tree.where(first == 1, self.initial, state)  # a learned start keeps its own

    def unroll(
        self,
        state: PyTree,
        first: Any,
        steps: int,
        handed_on: Callable[[PyTree, Array], PyTree] = lambda state, t: state,
    ) -> Float[Array, "steps batch *rest"]:
        """The cell's output after step `first` and those that follow.

        `handed_on` may alter the state that step t is given.
        """

        @functools.partial(jax.checkpoint, prevent_cse=False, policy=_KEEP_CONVOLUTIONS)
        def step(state: PyTree, t: Array) -> tuple[PyTree, Array]:
            state = self.step(handed_on(state, t), t)
            return state, self.cell.output(state)

        return lax.scan(step, state, first + jnp.arange(steps))[1]
