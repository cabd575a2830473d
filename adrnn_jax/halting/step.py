"""One step of Adaptive Computation Time (Graves, 2016), over any step function and any pytree."""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PyTree

# state -> (next state, its output, a score in [0, 1] for each example or for each position)
Step = Callable[[Any], tuple[PyTree, PyTree, Float[Array, "batch *positions"]]]
Cap = int | Int[Array, ""]
Mask = Bool[Array, "batch *_positions"]  # False for padding


class Reason(enum.IntEnum):
    """Why an example stopped.

    Attributes:
        HALTED: its scores added up, so it stopped by itself.
        CAP: it took `max_steps` steps.
        NAN: a score or its output is NaN, so its answer is worthless.
    """

    HALTED = 0
    CAP = 1
    NAN = 2


class Pondered(NamedTuple):
    """Where each example of a batch stands: both the loop's carry and its result.

    With halting by position, read "position" for "example".

    Attributes:
        output: the steps' outputs, mixed with weights that sum to 1 (Equation 9).
        steps: how many steps the example took. Padding takes none.
        halted: whether it stopped by itself, and not at the cap or on a NaN score.
        ponder_cost: the remainder, which is the last step's weight. Graves's cost adds `steps`,
            which has no gradient.
        state: the state at the example's last step.
        mass: the sum of its scores.
    """

    output: Any
    steps: Int[Array, "batch *positions"]
    halted: Bool[Array, "batch *positions"]
    ponder_cost: Float[Array, "batch *positions"]
    state: Any
    mass: Float[Array, "batch *positions"]

    @property
    def reason(self) -> Int[Array, "batch *positions"]:
        """The `Reason` for which each example stopped."""
        nan = jnp.isnan(self.mass)
        for x in jax.tree.leaves(self.output):
            nan |= jnp.isnan(x).any(tuple(range(nan.ndim, x.ndim)))
        return jnp.where(nan, Reason.NAN, jnp.where(self.halted, Reason.HALTED, Reason.CAP))


class History(NamedTuple):
    """What each step did. All three are zero from the step after an example's last.

    Attributes:
        output: each step's own output.
        score: its halting score.
        weight: its weight in the mix.
    """

    output: Any
    score: Float[Array, "steps batch *positions"]
    weight: Float[Array, "steps batch *positions"]


class Stopping(NamedTuple):
    """When an example stops, and what it then answers. `act` explains each."""

    max_steps: Cap
    threshold: Float[ArrayLike, ""] = 0.99
    min_steps: Cap = 1
    mix: Bool[ArrayLike, ""] = True


def spread(values: Array, like: Array) -> Array:
    """`values`, ready to broadcast over the further axes of `like`."""
    return values.reshape(values.shape + (1,) * (like.ndim - values.ndim))


def common_axes(mask: Array, leaf: Any) -> int:
    pairs = enumerate(zip(mask.shape, leaf.shape, strict=False))
    return next((axis for axis, (a, b) in pairs if a != b), min(mask.ndim, leaf.ndim))


def select(mask: Mask, chosen: Any, other: Any) -> Any:
    """`jnp.where` over pytrees. A leaf that lacks an axis of `mask` is chosen if any there is."""

    def where(new: Array, old: Array) -> Array:
        anywhere = mask.any(tuple(range(common_axes(mask, old), mask.ndim)))
        return jnp.where(spread(anywhere, old), new, old)

    return jax.tree.map(where, chosen, other)


def is_float(x: Any) -> bool:
    return jnp.issubdtype(x.dtype, jnp.floating)


def _outline(step: Step, state: PyTree) -> tuple[PyTree, PyTree, Any]:
    try:
        after, output, score = jax.eval_shape(step, state)
    except Exception as error:
        if type(error).__name__ != "TraceContextError":  # Flax's, which this file does not import
            raise
        raise ValueError(
            "a step cannot change a Flax module that it closes over; keep a random key in the "
            "state, or make the step a Cell and use ACT"
        ) from error
    if not score.ndim:
        raise ValueError("a step must give a score for each example or position, not a scalar")
    for x in jax.tree.leaves(output):
        if x.shape[: score.ndim] != score.shape:
            raise ValueError(
                f"an output of shape {x.shape} must start as the scores', {score.shape}"
            )
    for x in jax.tree.leaves(after):
        shared = not x.ndim or (x.shape, x.dtype) == ((2,), jnp.uint32)  # as a raw key is
        if not shared and x.shape[0] != score.shape[0]:
            raise ValueError(f"a state of shape {x.shape} must be a scalar or have the batch first")
    return after, output, score


def _carried(x: Array, after: Any) -> Array:
    """A float keeps its precision, whatever the weights' is. A Python number takes the step's."""
    return jnp.asarray(x, after.dtype) if jax.typeof(x).weak_type else x


def begin(step: Step, state: PyTree, mask: Mask | None = None) -> Pondered:
    """The carry before any step. Sums are at least float32, whatever the cell computes in."""
    state = jax.tree.map(jnp.asarray, state)
    after, output, score = _outline(step, state)
    state, real = jax.tree.map(_carried, state, after), jnp.ones(score.shape, bool)
    if mask is not None:
        if common_axes(mask, score) < min(mask.ndim, score.ndim) or not mask.ndim:
            raise ValueError(f"a mask of shape {mask.shape} does not fit scores of {score.shape}")
        real = select(mask, real, ~real)
        finite = jax.tree.map(
            lambda x: jnp.nan_to_num(x, posinf=0, neginf=0) if is_float(x) else x, state
        )
        state = select(mask, state, finite)  # or padding would reach gradients as 0 × NaN
    zeros = jnp.zeros(score.shape, jnp.float32)
    mix = jax.tree.map(lambda x: jnp.zeros(x.shape, jnp.promote_types(x.dtype, "float32")), output)
    # Until an example stops, its ponder cost is the weight that is left.
    return Pondered(mix, zeros.astype(jnp.int32), ~real, real.astype(jnp.float32), state, zeros)


def running(carry: Pondered, max_steps: Cap) -> Bool[Array, "batch *positions"]:
    return ~carry.halted & (carry.steps < max_steps) & ~jnp.isnan(carry.mass)


def moving(carry: Pondered, max_steps: Cap, mask: Mask | None) -> Mask:
    """What the next step may change: all that is running, less any padding inside it."""
    active = running(carry, max_steps)
    return active if mask is None or mask.ndim <= active.ndim else spread(active, mask) & mask


def advance(
    step: Step, carry: Pondered, stopping: Stopping, mask: Mask | None = None
) -> tuple[Pondered, History]:
    """Take one step for the examples that are still running, and leave the others as they are."""
    active, changing = running(carry, stopping.max_steps), moving(carry, stopping.max_steps, mask)
    state, output, score = step(carry.state)
    state = jax.tree.map(
        lambda new, old: jnp.asarray(new, old.dtype) if is_float(old) else new, state, carry.state
    )
    output = select(changing, output, jax.tree.map(jnp.zeros_like, output))
    score = jnp.where(active, score.astype(jnp.float32), 0)

    steps, mass = carry.steps + active, carry.mass + score
    enough = mass >= stopping.threshold
    halted = jnp.where(active, enough & (steps >= stopping.min_steps), carry.halted)
    last = halted | (steps >= stopping.max_steps)
    # A step that waits for `min_steps` leaves the remainder to that step.
    early = jnp.where(enough, 0, score * stopping.mix)
    all_weighed = active & stopping.mix & (carry.mass < stopping.threshold)
    remainder = jnp.where(all_weighed, 1 - carry.mass, carry.ponder_cost)
    weight = jnp.where(last, remainder * active, early)
    left = jnp.where(last, remainder, remainder - early)

    mix = jax.tree.map(lambda total, x: total + spread(weight, x) * x, carry.output, output)
    state = select(changing, state, carry.state)
    return Pondered(mix, steps, halted, left, state, mass), History(output, score, weight)
