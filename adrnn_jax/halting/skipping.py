"""Differentiable drivers that spend nothing on what has halted, forward or backward.

Each takes a step of `given` and the state, every leaf of which has a row for each example.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, PyTree

from adrnn_jax.halting.guard import safe_state
from adrnn_jax.halting.layout import Layout, put, select, take
from adrnn_jax.halting.loops import Scanned, careful_step, idle, kept, scan_length
from adrnn_jax.halting.step import Pondered, Stopping, running
from adrnn_jax.halting.tape import Loop, while_each
from adrnn_jax.layers.conv import CONVOLVED, is_sharded

HALVINGS = 3  # of the rows that a step takes; each size is compiled
SMALLEST = 2**14  # values of state, under which a smaller step is no quicker


def count(tree: PyTree) -> int:
    return sum(x.size for x in jax.tree.leaves(tree))


def can_skip(first: Pondered) -> bool:
    """Whether every leaf has a row for each example, has a known size and lies on one device."""
    leaves = jax.tree.leaves(first)
    if any(map(is_sharded, leaves)) or jax.export.is_symbolic_dim(count(first)):
        return False
    return bool(first.steps.size) and all(x.shape[:1] == first.steps.shape[:1] for x in leaves)


def run_each(
    step: Callable[..., Any],
    weights: PyTree,
    given: PyTree,
    first: Pondered,
    stopping: Stopping,
    layout: Layout,
    record: bool,
) -> Scanned:
    """The driver "per_example": each example has its own loop of `step(weights, given, state)`."""
    length = scan_length(stopping)

    @functools.partial(jax.checkpoint, prevent_cse=False, policy=kept(first.state, stopping))
    def body(shared: tuple, own: tuple, carry: Pondered) -> Scanned:
        (weights, stopping), (given, safe, mask) = shared, own
        bound, alone = functools.partial(step, weights, given), layout._replace(mask=mask)
        return careful_step(bound, safe, alone, carry, stopping=stopping, record=record)

    own = given, safe_state(first.state, layout), layout.mask
    loop = Loop(functools.partial(running, max_steps=length), body, length)
    shared = weights, jax.tree.map(jnp.asarray, stopping)
    out, history = while_each(loop, shared, *jax.tree.map(lambda x: x[:, None], (own, first)))
    history = jax.tree.map(lambda x: x.reshape(-1, length, *x.shape[2:]).swapaxes(0, 1), history)
    return jax.tree.map(lambda x: x[:, 0], out), history


def scan_gathered(
    step: Callable[..., Any],
    given: PyTree,
    first: Pondered,
    stopping: Stopping,
    layout: Layout,
    record: bool,
    step_some: Callable[..., Any] | None,
) -> Scanned:
    """Each step gathers the running examples into the smallest of a few sizes that holds them.

    With `step_some(given, the whole state, some tokens' state)`, it gathers tokens instead. It is a
    `scan` of a `switch`, so JAX differentiates it in any mode and to any order.
    """
    axis, safe = int(bool(step_some)), safe_state(first.state, layout)
    rows, values = first.steps.shape[axis], count(first.state)
    halves = {-(-rows // 2**i) for i in range(1, HALVINGS + 1)} - {rows}
    sizes = sorted(
        size for size in halves if size * values >= SMALLEST * rows or size == max(halves)
    )
    work = functools.partial(careful_step, stopping=stopping, record=record)
    on_all = functools.partial(work, functools.partial(step, given), safe, layout)
    rest = functools.partial(idle, on_all, record)

    def busy(carry: Pondered, axis: int) -> Bool[Array, "batch *_tokens"]:
        active = running(carry, stopping.max_steps)
        return active.any(tuple(range(axis + 1, active.ndim)))

    def on_some(size: int, carry: Pondered) -> Scanned:
        # Halted rows fill the spare places, and a step leaves them as they are.
        taken = jnp.argsort(~busy(carry, axis))[..., :size]
        if step_some:
            whole = select(busy(carry, 0), carry.state, safe)
            part = functools.partial(step_some, given, whole)
        else:
            part = functools.partial(step, take(given, taken))
        own = layout._replace(mask=take(layout.mask, taken))
        return put(rest(carry), taken, work(part, take(safe, taken), own, take(carry, taken)))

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
