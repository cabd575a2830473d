"""One step of Adaptive Computation Time (Graves, 2016), over any step function and any pytree."""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PyTree

# state -> (next state, its output, the halting score in [0, 1]). Every leaf has the batch first.
Step = Callable[[Any], tuple[PyTree, PyTree, Float[Array, " batch"]]]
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

    Attributes:
        output: the steps' outputs, mixed with weights that sum to 1 (Equation 9).
        steps: how many steps the example took.
        halted: whether it stopped by itself. False if the cap or a NaN score stopped it.
        ponder_cost: the remainder, which is the last step's weight. Graves's cost adds `steps`,
            which has no gradient.
        state: the state at the example's last step.
        mass: the sum of its scores.
    """

    output: Any
    steps: Int[Array, " batch"]
    halted: Bool[Array, " batch"]
    ponder_cost: Float[Array, " batch"]
    state: Any
    mass: Float[Array, " batch"]

    @property
    def reason(self) -> Int[Array, " batch"]:
        """The `Reason` for which each example stopped."""
        nan = jnp.isnan(self.mass)
        for x in jax.tree.leaves(self.output):
            nan |= jnp.isnan(x).any(tuple(range(nan.ndim, x.ndim)))
        return jnp.where(nan, Reason.NAN, jnp.where(self.halted, Reason.HALTED, Reason.CAP))


def _per_example(values: Array, like: Array) -> Array:
    return values.reshape(values.shape + (1,) * (like.ndim - 1))


def select(mask: Bool[Array, " batch"], chosen: Any, other: Any) -> Any:
    """`jnp.where` by example, over pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(_per_example(mask, a), a, b), chosen, other)


def begin(step: Step, state: PyTree) -> Pondered:
    """The carry before any step. Sums are at least float32, whatever the cell computes in."""
    _, output, score = jax.eval_shape(step, state)
    if score.ndim != 1:
        raise ValueError(f"a step must give one score an example, not shape {score.shape}")
    zeros = jnp.zeros(score.shape, jnp.float32)
    mix = jax.tree.map(lambda x: jnp.zeros(x.shape, jnp.promote_types(x.dtype, "float32")), output)
    return Pondered(mix, zeros.astype(jnp.int32), zeros.astype(bool), zeros, state, zeros)


def running(carry: Pondered, max_steps: Cap) -> Bool[Array, " batch"]:
    return ~carry.halted & (carry.steps < max_steps) & ~jnp.isnan(carry.mass)


def advance(step: Step, carry: Pondered, max_steps: Cap, epsilon: float) -> Pondered:
    """Take one step for the examples that are still running, and leave the others as they are."""
    state, output, score = step(carry.state)
    score = score.astype(jnp.float32)
    steps, mass = carry.steps + 1, carry.mass + score
    halted = mass >= 1 - epsilon
    remainder = 1 - carry.mass
    weight = jnp.where(halted | (steps >= max_steps), remainder, score)
    mix = jax.tree.map(lambda total, x: total + _per_example(weight, x) * x, carry.output, output)
    stepped = Pondered(mix, steps, halted, remainder, state, mass)
    return select(running(carry, max_steps), stepped, carry)
