"""A differentiable driver that spends nothing on what has halted, forward or backward.

Large examples each have a scan of their own. Otherwise a step gathers the running examples, or
tokens, into the smallest of a few sizes that holds them. Both are built from `scan` and `switch`,
so JAX differentiates them in any mode and to any order.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, PyTree

from adrnn_jax.halting.guard import safe_state
from adrnn_jax.halting.layout import Layout, Mask, put, select, take
from adrnn_jax.halting.loops import Scanned, careful_step, idle, kept, scan_length, scan_to_end
from adrnn_jax.halting.step import Pondered, Stopping, running
from adrnn_jax.layers.conv import CONVOLVED

HALVINGS = 3  # of the rows that a step takes; each size is compiled
SMALLEST = 2**14  # values of state, under which a smaller step is no quicker
ALONE = 2**15  # values of state, from which one example keeps a core as busy as a batch does
WEIGHTS_A_VALUE = 8  # with more, each example would wait on reading them and adding their gradient


class Separable(NamedTuple):
    """A step that can be taken on a part of its batch.

    Attributes:
        given: what it reads beside the state. Every leaf has a row for each example.
        step: maps (`given`, state) to what a `Step` gives.
        step_some: if tokens can be gathered, the same of (`given`, the whole state, some tokens').
        weights: how many numbers it reads that all examples share.
    """

    given: PyTree
    step: Callable[..., Any]
    step_some: Callable[..., Any] | None
    weights: int


def _values(tree: PyTree) -> int:
    return sum(x.size for x in jax.tree.leaves(tree))


def may_skip(first: Pondered) -> bool:
    """Not on an accelerator, which is fastest when full, nor where devices share the batch."""
    leaves = jax.tree.leaves(first)
    types = [jax.typeof(x) for x in leaves]
    if any(any(x.sharding.spec) or x.manual_axis_type.varying for x in types):
        return False
    if jax.default_backend() != "cpu" or jax.export.is_symbolic_dim(values := _values(first.state)):
        return False
    return values >= 2 * SMALLEST and all(x.shape[:1] == first.steps.shape[:1] for x in leaves)


def _one_by_one(
    parts: Separable, first: Pondered, stopping: Stopping, layout: Layout, record: bool
) -> Scanned:
    def alone(example: tuple[PyTree, Pondered, Mask | None]) -> Scanned:
        given, one, mask = example
        step, own = functools.partial(parts.step, given), layout._replace(mask=mask)
        return scan_to_end(step, one, stopping, own, record, kept(first.state, stopping))

    examples = jax.tree.map(lambda x: x[:, None], (parts.given, first, layout.mask))
    out, history = lax.map(alone, examples)
    history = jax.tree.map(lambda x: x[:, :, 0].swapaxes(0, 1), history)
    return jax.tree.map(lambda x: x[:, 0], out), history


def _gathered(
    parts: Separable, first: Pondered, stopping: Stopping, layout: Layout, record: bool
) -> Scanned:
    axis, safe = int(bool(parts.step_some)), safe_state(first.state, layout)
    rows, values = first.steps.shape[axis], _values(first.state)
    halves = {-(-rows // 2**i) for i in range(1, HALVINGS + 1)} - {rows}
    sizes = sorted(size for size in halves if size * values >= SMALLEST * rows)
    work = functools.partial(careful_step, stopping=stopping, record=record)
    on_all = functools.partial(work, functools.partial(parts.step, parts.given), safe, layout)
    rest = functools.partial(idle, on_all, record)

    def busy(carry: Pondered, axis: int) -> Bool[Array, "batch *_tokens"]:
        active = running(carry, stopping.max_steps)
        return active.any(tuple(range(axis + 1, active.ndim)))

    def on_some(size: int, carry: Pondered) -> Scanned:
        # Halted rows fill the spare places, and a step leaves them as they are.
        taken = jnp.argsort(~busy(carry, axis))[..., :size]
        if parts.step_some:
            whole = select(busy(carry, 0), carry.state, safe)
            step = functools.partial(parts.step_some, parts.given, whole)
        else:
            step = functools.partial(parts.step, take(parts.given, taken))
        own = layout._replace(mask=take(layout.mask, taken))
        return put(rest(carry), taken, work(step, take(safe, taken), own, take(carry, taken)))

    # What a branch stores, the others must fill with zeros. So each stores little, and has a
    # checkpoint of its own, or all that it computes again would pass through the switch too.
    policy = kept(first.state, stopping, jax.checkpoint_policies.save_only_these_names(CONVOLVED))
    checkpoint = functools.partial(jax.checkpoint, prevent_cse=False, policy=policy)
    works = *(functools.partial(on_some, size) for size in sizes), on_all
    branches: list[Any] = [rest, *map(checkpoint, works)]

    @checkpoint
    def body(carry: Pondered, _: None) -> Scanned:
        needed = busy(carry, axis).sum(-1).max()
        return lax.switch((needed > np.array([0, *sizes])).sum(), branches, carry)

    return lax.scan(body, first, length=scan_length(stopping))


def scan_running(
    parts: Separable, first: Pondered, stopping: Stopping, layout: Layout, record: bool
) -> Scanned:
    """As `scan_to_end`, where `may_skip`."""
    each = _values(first.state) // len(first.steps)
    alone = not parts.step_some and each >= max(ALONE, parts.weights / WEIGHTS_A_VALUE)
    return (_one_by_one if alone else _gathered)(parts, first, stopping, layout, record)
