"""The plain driver: a `while_loop` to infer, and a `scan` to differentiate."""

import functools
from collections.abc import Callable
from typing import Any, Literal, overload

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import ArrayLike, Float, PyTree

from adrnn_jax.halting.guard import BROKEN, guarded, safe_state
from adrnn_jax.halting.layout import PLAIN, Ids, Layout, Mask, by_segments, check_declared
from adrnn_jax.halting.sharding import anywhere, mesh_of, settle
from adrnn_jax.halting.step import (
    Cap,
    History,
    Pondered,
    Step,
    Stopping,
    advance,
    begin,
    moving,
    running,
)

MOST_STEPS = 2**31 - 1  # that an int32 counts; a larger cap, such as `sys.maxsize`, means this one

# Bytes in the states of all steps, on one device, for which a step keeps its products. With fewer,
# computing them again is quicker than storing them; with more, memory is what is short.
KEEPING = range(2**22, 2**28)

Policy = Callable[..., Any]  # of `jax.checkpoint`
Scanned = tuple[Pondered, Any]  # and a `History`, if one is recorded


def _known(*values: Any) -> bool:
    return not any(isinstance(value, jax.core.Tracer) for value in values)


def check_cap(max_steps: Cap, name: str = "max_steps") -> Cap:
    """Refuse a cap of any type whose value is known. Under a traced 0, no step is taken."""
    if not _known(max_steps):
        return max_steps
    cap = np.asarray(max_steps, float)
    if not ((cap >= 1) & (cap == np.floor(cap))).all():
        raise ValueError(f"{name} must be a whole number of at least 1, not {max_steps}")
    return max_steps if (cap < MOST_STEPS).all() else np.minimum(cap, MOST_STEPS).astype(np.int32)


def check(stopping: Stopping) -> Stopping:
    max_steps, min_steps = check_cap(stopping.max_steps), check_cap(stopping.min_steps, "min_steps")
    if _known(min_steps, max_steps) and np.any(np.asarray(min_steps) > np.asarray(max_steps)):
        raise ValueError(f"min_steps of {min_steps} is over max_steps of {max_steps}")
    threshold = stopping.threshold
    if _known(threshold) and not np.all(
        (np.asarray(threshold) >= 0) & (np.asarray(threshold) <= 1)
    ):
        raise ValueError(f"the threshold, 1 − epsilon, must be from 0 to 1, not {threshold}")
    return stopping._replace(max_steps=max_steps, min_steps=min_steps)


def run_to_end(step: Step, first: Pondered, stopping: Stopping, layout: Layout = PLAIN) -> Pondered:
    def body(carry: Pondered) -> Pondered:
        return advance(step, carry, stopping, layout)[0]

    return lax.while_loop(
        lambda carry: anywhere(running(carry, stopping.max_steps)), body, settle(body, first)
    )


def scan_length(stopping: Stopping) -> int:
    if not _known(stopping.max_steps):
        raise TypeError("differentiable and record need a static max_steps: it is a scan's length")
    if (length := int(check_cap(stopping.max_steps))) == MOST_STEPS:
        raise ValueError("differentiable and record store every step, so max_steps must be smaller")
    return length


def kept(
    state: PyTree, stopping: Stopping, dear: Policy = jax.checkpoint_policies.dots_saveable
) -> Policy:
    """What a step stores beside its carry: what is `dear` to compute again, if the size allows."""
    policies = jax.checkpoint_policies
    size = scan_length(stopping) * sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(state))
    least = policies.save_only_these_names(BROKEN)
    if jax.export.is_symbolic_dim(size) or size not in KEEPING:
        return least
    return policies.save_from_both_policies(least, dear)


def careful_step(
    step: Step, safe: PyTree, layout: Layout, carry: Pondered, *, stopping: Stopping, record: bool
) -> Scanned:
    """`advance`, with a gradient that the halted rows cannot spoil."""
    changing = moving(carry, stopping.max_steps, layout.mask)
    careful = functools.partial(guarded, step, safe, layout.state, changing)
    carry, history = advance(careful, carry, stopping, layout)
    return carry, history if record else None


def idle(work: Callable[[Pondered], Scanned], record: bool, carry: Pondered) -> Scanned:
    """What `work` would give once all have halted."""
    return carry, jax.tree.map(jnp.zeros_like, jax.eval_shape(work, carry)[1] if record else None)


def scan_to_end(
    step: Step, first: Pondered, stopping: Stopping, layout: Layout, record: bool
) -> Scanned:
    length = scan_length(stopping)
    first = settle(lambda carry: advance(step, carry, stopping, layout)[0], first)
    safe = safe_state(first.state, layout)
    work = functools.partial(careful_step, step, safe, layout, stopping=stopping, record=record)

    # The checkpoint is outside the cond, or each step would store the weights too.
    @functools.partial(jax.checkpoint, prevent_cse=False, policy=kept(first.state, stopping))
    def body(carry: Pondered, _: None) -> Scanned:
        going = anywhere(running(carry, stopping.max_steps))
        return lax.cond(going, work, functools.partial(idle, work, record), carry)

    return lax.scan(body, first, length=length)


def _check_declared(first: Pondered, given: Layout, segments: Ids | None) -> None:
    scores, mask, by_segments = first.steps, given.mask, segments is not None
    pooled = mask is not None and mask.ndim > scores.ndim  # a score covers several positions
    rows: Any = segments if by_segments else mask if pooled else scores
    trees = [("state_per", given.state, first.state)]
    if by_segments or pooled:  # otherwise every output must start as the scores do
        trees.append(("output_per", given.output, first.output))
    for argument, per, tree in trees:
        # An example's features could pass for its positions, unless a further axis holds them.
        lone = not pooled or any(x.ndim > rows.ndim for x in jax.tree.leaves(tree))
        check_declared(argument, per, tree, rows, by_segments, lone)


@overload
def act(step: Step, state: PyTree, *, record: Literal[False] = False, **_: Any) -> Pondered: ...
@overload
def act(
    step: Step, state: PyTree, *, record: Literal[True], **_: Any
) -> tuple[Pondered, History]: ...
def act(  # type: ignore[misc]
    step: Step,
    state: PyTree,
    *,
    max_steps: Cap,
    epsilon: Float[ArrayLike, ""] = 0.01,
    differentiable: bool = False,
    mask: Mask | None = None,
    min_steps: Cap = 1,
    threshold: Float[ArrayLike, ""] | None = None,
    mix: bool = True,
    record: bool = False,
    segments: Ids | None = None,
    state_per: PyTree = None,
    output_per: PyTree = None,
) -> Pondered | tuple[Pondered, History]:
    """Repeat `step` on each example, or each position, until its scores add up to 1 − ε.

    With scores p_t, outputs y_t and N = min{n: p_1 + … + p_n ≥ 1 − ε}, or the cap if that is
    sooner, the result is p_1 y_1 + … + p_{N−1} y_{N−1} + R y_N, where R = 1 − p_1 − … − p_{N−1}.

    >>> count = lambda n: (n + 1, n + 1, jnp.array([0.5, 0.25]))
    >>> out = act(count, jnp.zeros(2), max_steps=100)
    >>> out.steps.tolist(), out.output.tolist()
    ([2, 4], [1.5, 2.5])

    Scores of shape (batch, *positions) halt each position by itself. A halted position keeps its
    state, which the others still read. Examples must not read one another.

    Args:
        step: maps a state to (next state, output, score). An output's shape starts as the scores'.
        state: the state before the first step. Floats keep their precision.
        max_steps: the cap. It may be traced, unless `differentiable` or `record`.
        epsilon: lets a single step halt. It may be traced.
        differentiable: use a rematerialised scan, which has a reverse mode, in place of a
            `while_loop`. Both give the same result, and neither works on once all have halted.
        mask: True for real examples or positions. The others take no step, cost nothing, keep
            their state and output zeros. `step` must keep them out of its own sums and attention.
        min_steps: nothing halts sooner. A step that would have has no weight. It may be traced.
        threshold: the sum of scores that halts, in place of 1 − ε. It may be traced.
        mix: with False, the result is the last step's output, y_N.
        record: whether to return each step's output, score and weight too.
        segments: for each row of the state and of the output, the number of its graph. There is
            then one score, and one entry of `mask`, for each graph, and its rows stop together.
        state_per: what each leaf of the state has a row for, and so stops with: "position",
            "example" (or graph), "batch" for a leaf that all share, or segments of its own, as
            edges need. Like `in_axes` of `jax.vmap`, it is a prefix of the state. Without
            positions, the default is "example". With positions or `segments`, a state of one array
            is per position, and any other state must be declared. A scalar is always shared.
        output_per: the same for the output, if there are `segments`, or if `mask` has more axes
            than the scores.

    Returns:
        A `Pondered`, or with `record`, a `Pondered` and a `History`.

    References:
        Graves, Adaptive Computation Time for recurrent neural networks, 2016. Dehghani et al.,
        Universal Transformers, 2019.
    """
    threshold = 1 - epsilon if threshold is None else threshold
    stopping = check(Stopping(max_steps, threshold, min_steps, mix))
    mask = None if mask is None else jnp.asarray(mask, bool)
    segments = None if segments is None else jnp.asarray(segments)
    layout = Layout(mask, *by_segments((state_per, output_per), segments))
    with mesh_of(state):
        first = begin(step, state, layout)
        _check_declared(first, Layout(mask, state_per, output_per), segments)
        if not (differentiable or record):
            return run_to_end(step, first, stopping, layout)
        out, history = scan_to_end(step, first, stopping, layout, record)
    return (out, history) if record else out
