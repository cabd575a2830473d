"""An objective that needs labels alone, and grades the answer on which the cell comes to rest."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PyTree

from adrnn_jax.base.keys import Natural, NonNegative, Share
from adrnn_jax.halting.layout import select
from adrnn_jax.halting.rules.base import Features, HaltingRule, Loss
from adrnn_jax.training.objective import Grader, Window
from adrnn_jax.training.recurrence import Recurrence, asynchronous, jitter

STILL = 0.01  # under the default tolerance of `Rest`, so that a slow drift is graded too
QUIET_STEPS = 3


@dataclasses.dataclass(frozen=True)
class RestingOptions:
    """The options of `resting`.

    Args:
        halting_warm_up: the updates before the cell runs on to convergence.
        noise: the standard deviation of the noise on the state before every step of the window.
        change_weight: the weight of the penalty on any change of the output at the end.
        delay_weight: that of the penalty on how far the output is, during the window, from where
            it comes to rest. A wave that says nothing then gives way to what each position knows.
            It wears the answer's margin down, so after a warm-up it ends once it is fully grown.
        skip_share: the share of positions that skip each step, in half of the examples.
            A rule then cannot rest on a race between two waves, which a larger input
            may decide the other way.
    """

    halting_warm_up: Natural = 0
    noise: NonNegative = 0.0
    change_weight: NonNegative = 0.3
    delay_weight: NonNegative = 0.0
    skip_share: Share = 0.0


Kept = Callable[[PyTree, PyTree, ArrayLike], PyTree]  # (new state, old state, step) -> what holds


class _Running(NamedTuple):
    state: PyTree
    steps: Int[Array, " batch"]
    moving: Bool[Array, " batch"]


def run_to_rest(run: Recurrence, state: PyTree, done: int, more: ArrayLike, kept: Kept) -> _Running:
    """From the state after step `done`, for at most so many more steps, without gradient."""
    run, state = lax.stop_gradient((run, state))

    def step(old: _Running) -> _Running:
        state = run.step(old.state, t := old.steps.max() + 1)
        change = abs(run.cell.output(state) - run.cell.output(old.state))
        moving = old.moving & (change.reshape(len(change), -1).max(1) > STILL)
        # An example at rest stays so, or its answer would depend on the rest of its batch.
        state = select(old.moving, kept(state, old.state, t), old.state, run.cell.state_per)
        return _Running(state, old.steps + old.moving, moving)

    batch = len(run.cell.output(state))
    first = _Running(state, jnp.full(batch, done), jnp.ones(batch, bool))
    return lax.while_loop(lambda x: x.moving.any() & (x.steps.max() < done + more), step, first)


def resting(
    rule: HaltingRule,
    h0: Features,
    grade: Grader,
    window: Window,
    update: Int[Array, ""],
    options: RestingOptions,
    **inputs: Any,
) -> Loss:
    """The first `unroll` steps have a gradient. Then the cell runs on to rest, and is graded there.

    The error at rest is passed back as if those later steps were the identity. So an answer that is
    merely unfinished costs nothing, and the cell gains nothing by a guess. During the warm-up it
    does not run on; over as many updates again, the further steps grow to `burn_in`, and the
    noise, the penalties and whatever the cell has `softened` grow to their full size.
    """
    warm_up = options.halting_warm_up
    grown = jnp.clip((update - warm_up) / warm_up, 0, 1) if warm_up else 1.0
    run = Recurrence.of(rule.cell.softened(grown), h0, **inputs)
    disturbed = grown * (window.seeds % 2)  # not every example, or the cell could depend on it

    def kept(new: PyTree, old: PyTree, t: ArrayLike) -> PyTree:
        share = options.skip_share
        return asynchronous(new, old, window.seeds, t, disturbed * share) if share else new

    @functools.partial(jax.checkpoint, prevent_cse=False)  # quicker than storing every term
    def step(state: PyTree, t: ArrayLike) -> tuple[PyTree, Array | None]:
        if options.noise:
            state = jitter(state, window.seeds, t, disturbed * options.noise)
        state = kept(run.step(state, t), state, t)
        return state, run.cell.output(state) if options.delay_weight else None

    state, outputs = lax.scan(step, run.initial, 1 + jnp.arange(window.unroll))
    end = run_to_rest(run, state, window.unroll, jnp.floor(grown * window.burn_in), kept)
    output = run.cell.output(state)
    graded = grade(run.cell.output(end.state) + (output - lax.stop_gradient(output)), None)
    loss, metrics = graded.error.mean(), {"accuracy": graded.correct, "steps": end.steps}
    if options.change_weight:
        metrics["change"] = _change(run, end.state, window.unroll + window.burn_in)
        loss += grown * options.change_weight * metrics["change"].mean()
    if outputs is not None:  # only right answers, so that nothing is gained by a guess
        delay = abs(outputs.mean(0) - run.cell.output(end.state)).reshape(len(output), -1).mean(1)
        share = (grown < 1) * grown if warm_up else 1.0
        loss += share * options.delay_weight * (graded.correct * delay).mean()
    return loss, jax.tree.map(jnp.mean, metrics | {"moving": end.moving})


def _change(run: Recurrence, state: PyTree, done: int) -> Float[Array, " batch"]:
    """How far the output still moves, a few steps on, when the last noise has died down."""
    *_, before, after = run.unroll(state, done + 1, QUIET_STEPS)
    squares = jnp.square(after - before).reshape(len(after), -1)
    return jnp.log1p(jnp.sqrt(squares.sum(1) + STILL**2))
