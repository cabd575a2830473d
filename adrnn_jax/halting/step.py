"""One step of Adaptive Computation Time (Graves, 2016), over any step function and any pytree."""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PyTree

from adrnn_jax.halting import linen
from adrnn_jax.halting.layout import (
    PLAIN,
    Layout,
    Mask,
    Per,
    common_axes,
    for_rows,
    is_raw_key,
    leading_shape,
    map_per,
    select,
    spread,
    zero_padding,
)
from adrnn_jax.halting.sharding import where

# state -> (next state, its output, a score in [0, 1] for each example or for each position)
Step = Callable[[Any], tuple[PyTree, PyTree, Float[Array, "batch *positions"]]]
Cap = int | Int[Array, ""]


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
        return where(nan, Reason.NAN, where(self.halted, Reason.HALTED, Reason.CAP))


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


def is_float(x: Any) -> bool:
    return jnp.issubdtype(x.dtype, jnp.floating)


def at_least_float32(*leaves: Any) -> Any:
    """The dtype for a sum of these, whatever a cell computes in."""
    return jnp.result_type(jnp.float32, *(x.dtype for x in leaves if is_float(x)))


def _outline(step: Step, state: PyTree) -> tuple[PyTree, PyTree, Any]:
    try:
        return linen.outline(step, state)
    except Exception as error:
        if type(error).__name__ != "TraceContextError":  # Flax's, which this file does not import
            raise
        raise ValueError(
            "a step cannot change a Flax module that it closes over; keep a random key in the "
            "state, or make the step a Cell and use ACT"
        ) from error


def _check_shapes(state: PyTree, output: PyTree, score: Any, layout: Layout) -> None:
    def check(what: str, per: Per, x: Any) -> None:
        start = leading_shape(per, score, x)
        if x.shape[: len(start)] != start:
            raise ValueError(
                f"{what} of shape {x.shape} must start as {start}; "
                "state_per and output_per say which leaves have other rows"
            )

    def check_output(per: Per, x: Any) -> None:
        by_rows = not (per is None or isinstance(per, str))
        if not x.ndim or (not by_rows and x.shape[: score.ndim] != score.shape):
            raise ValueError(
                f"an output of shape {x.shape} must start as the scores', {score.shape}"
            )
        check("an output", per, x)

    def check_state(per: Per, x: Any) -> None:
        shared = not x.ndim or is_raw_key(x)
        if per is None and not shared and x.shape[0] != score.shape[0]:
            raise ValueError(f"a state of shape {x.shape} must be a scalar or have the batch first")
        check("a state", per, x)

    if not score.ndim:
        raise ValueError("a step must give a score for each example or position, not a scalar")
    map_per(check_output, layout.output, output)
    map_per(check_state, layout.state, state)
    mask = layout.mask
    if mask is not None and (
        not mask.ndim or common_axes(mask, score) < min(mask.ndim, score.ndim)
    ):
        raise ValueError(f"a mask of shape {mask.shape} does not fit scores of {score.shape}")


def _carried(x: Array, after: Any) -> Array:
    """A float keeps its precision, whatever the weights' is. A Python number takes the step's."""
    return jnp.asarray(x, after.dtype) if jax.typeof(x).weak_type else x


def _finite(x: Array) -> Array:
    return jnp.where(jnp.isfinite(x), x, 0) if is_float(x) else x


def begin(step: Step, state: PyTree, layout: Layout = PLAIN) -> Pondered:
    """The carry before any step."""
    state = jax.tree.map(jnp.asarray, state)
    after, output, score = _outline(step, state)
    _check_shapes(after, output, score, layout)
    state, real = jax.tree.map(_carried, state, after), jnp.ones_like(score, bool)
    if layout.mask is not None:
        real = select(layout.mask, real, ~real)
        # Or padding would reach gradients as 0 × NaN.
        state = select(layout.mask, state, jax.tree.map(_finite, state), layout.state)
    mass = jnp.zeros_like(score, at_least_float32(score, *jax.tree.leaves(output)))
    return Pondered(
        output=jax.tree.map(lambda x: jnp.zeros_like(x, jnp.result_type(x.dtype, mass)), output),
        steps=jnp.zeros_like(score, jnp.int32),
        halted=~real,
        ponder_cost=real.astype(mass.dtype),  # until an example stops, the weight that is left
        state=state,
        mass=mass,
    )


def running(carry: Pondered, max_steps: Cap) -> Bool[Array, "batch *positions"]:
    return ~carry.halted & (carry.steps < max_steps) & ~jnp.isnan(carry.mass)


def moving(carry: Pondered, max_steps: Cap, mask: Mask | None) -> Mask:
    """What the next step may change: all that is running, less any padding inside it."""
    active = running(carry, max_steps)
    return active if mask is None or mask.ndim <= active.ndim else spread(active, mask) & mask


def advance(
    step: Step, carry: Pondered, stopping: Stopping, layout: Layout = PLAIN
) -> tuple[Pondered, History]:
    """Take one step for the examples that are still running, and leave the others as they are."""
    active = running(carry, stopping.max_steps)
    changing = moving(carry, stopping.max_steps, layout.mask)
    state, output, score = step(carry.state)
    state = jax.tree.map(
        lambda new, old: jnp.asarray(new, old.dtype) if is_float(old) else new, state, carry.state
    )
    output = zero_padding(changing, output, layout.output)
    score = where(active, score.astype(carry.mass.dtype), 0)

    steps, mass = carry.steps + active, carry.mass + score
    enough = mass >= stopping.threshold
    halted = where(active, enough & (steps >= stopping.min_steps), carry.halted)
    last = halted | (steps >= stopping.max_steps)
    # A step that waits for `min_steps` leaves the remainder to that step.
    early = where(enough, 0, score * stopping.mix)
    all_weighed = active & stopping.mix & (carry.mass < stopping.threshold)
    remainder = where(all_weighed, 1 - carry.mass, carry.ponder_cost)
    weight = where(last, remainder * active, early)
    left = where(last, remainder, remainder - early)

    def add(per: Per, total: Array, x: Array) -> Array:
        share = spread(for_rows(per, weight, x), x)
        return total + share * where(share == 0, _finite(x), x)  # 0 × inf would be NaN

    mix = map_per(add, layout.output, carry.output, output)
    state = select(changing, state, carry.state, layout.state)
    return Pondered(mix, steps, halted, left, state, mass), History(output, score, weight)
