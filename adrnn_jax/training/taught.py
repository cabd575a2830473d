"""Objectives that teach the halting rule: it is to fire at the steps that the task calls ready."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from adrnn_jax.base.keys import NonNegative
from adrnn_jax.halting.rules.base import Features, HaltingRule, Loss
from adrnn_jax.halting.step import Mask
from adrnn_jax.training.fixed_point import expansion, settle
from adrnn_jax.training.objective import Grader, Window
from adrnn_jax.training.recurrence import Recurrence, perturb

EXPANSION_WEIGHT = 10.0


@dataclasses.dataclass(frozen=True)
class TaughtOptions:
    """The options of `equilibrium`.

    Args:
        halting_weight: the weight of the rule's supervised loss.
        haste_weight: in that loss, the weight of halting too soon, relative to halting too late.
    """

    halting_weight: NonNegative = 0.2
    haste_weight: NonNegative = 8.0


@dataclasses.dataclass(frozen=True)
class StepwiseOptions(TaughtOptions):
    """The options of `stepwise`.

    Args:
        noise: the standard deviation of the noise on the state as the window starts.
    """

    noise: NonNegative = 0.0


@dataclasses.dataclass(frozen=True)
class SettlingOptions(TaughtOptions):
    """The options of `settling`.

    Args:
        noise: the standard deviation of the noise on the state before every step.
        change_weight: the weight of the penalty on the state's mean change in a step.
        lost_weight: the weight of an example that is already wrong as its window starts.
    """

    noise: NonNegative = 0.0
    change_weight: NonNegative = 0.3
    lost_weight: NonNegative = 0.02


def _taught(
    rule: HaltingRule, run: Recurrence, outputs: Array, ready: Array, options: TaughtOptions
) -> Any:
    initial = run.cell.output(run.initial)
    return rule.supervised_loss(initial, outputs, ready, options.haste_weight, mask=run.mask)


def _each(x: Array, axis: int = 0) -> Array:
    """The mean of each example, whose axis this is, over its positions."""
    return x.reshape(*x.shape[: axis + 1], -1).mean(-1)


def stepwise(
    rule: HaltingRule,
    h0: Features,
    grade: Grader,
    window: Window,
    update: Int[Array, ""],
    options: StepwiseOptions,
    **inputs: Any,
) -> Loss:
    """Grade every step of a window, which may start anywhere (Bansal et al., 2022).

    The steps before the window run without gradient, so the cell learns to carry on from any
    point, and to keep an answer once it has it.
    """
    run = Recurrence.of(rule.cell, h0, **inputs)
    state = run.before(window.first[0])
    if options.noise:
        state = perturb(state, window.seeds, options.noise)

    outputs = run.unroll(state, window.first[0], window.unroll)
    graded = jax.vmap(grade)(outputs, window.steps)
    halting = _taught(rule, run, outputs, graded.ready, options)
    loss = graded.error.mean() + options.halting_weight * halting
    return loss, {"accuracy": graded.correct[-1].mean(), "halting_loss": halting}


def settling(
    rule: HaltingRule,
    h0: Features,
    grade: Grader,
    window: Window,
    update: Int[Array, ""],
    options: SettlingOptions,
    **inputs: Any,
) -> Loss:
    """As `stepwise`, with noise before every step and a penalty on every change of the state.

    It is for a cell that must be exact over thousands of steps, and then lie still. An example that
    went wrong before the window counts for little, since no step in the window could mend it, and
    trying to unlearns the rule.
    """
    run, first = Recurrence.of(rule.cell, h0, **inputs), window.first[0]
    start = run.before(first)
    sound = (_each(grade(run.cell.output(start), first - 1).correct) == 1) | (first == 1)

    def step(state: Any, t: Array) -> tuple[Any, tuple[Features, Array]]:
        after = run.step(perturb(state, window.seeds + t, options.noise * (t > 1)), t)
        moves = jax.tree.map(lambda a, b: _each(abs(a - b)), after, state)
        return after, (run.cell.output(after), jax.tree.reduce(jnp.add, moves))

    def halting_loss(initial: Any, mask: Mask | None, outputs: Array, ready: Array) -> Array:
        initial, mask = jax.tree.map(lambda x: x[None], (initial, mask))
        alone = run._replace(initial=initial, mask=mask)
        return _taught(rule, alone, outputs[:, None], ready[:, None], options)

    outputs, change = lax.scan(step, start, window.steps)[1]
    graded = jax.vmap(grade)(outputs, window.steps)
    halting = jax.vmap(halting_loss, (0, 0, 1, 1))(run.initial, run.mask, outputs, graded.ready)
    penalties = options.change_weight * change + options.halting_weight * halting
    loss = (jnp.where(sound, 1, options.lost_weight) * (_each(graded.error, 1) + penalties)).mean()
    metrics = {"accuracy": graded.correct[-1], "halting_loss": halting, "change": change}
    return loss, jax.tree.map(jnp.mean, metrics)


def _stationary(run: Recurrence, state: Any) -> Any:
    return run.step(state, 0)  # a fixed point needs the same dropout at every step


def equilibrium(
    rule: HaltingRule,
    h0: Features,
    grade: Grader,
    window: Window,
    update: Int[Array, ""],
    options: TaughtOptions,
    **inputs: Any,
) -> Loss:
    """The error at the window's last step, taken as a fixed point (Linsley et al., 2020).

    A penalty on the Jacobian makes it one. The rule is taught on the whole window, since a settled
    state alone would always be ready.
    """
    run, first = Recurrence.of(rule.cell, h0, **inputs), window.first[0]
    state = settle(_stationary, run, run.initial, window.steps[-1])
    graded = grade(run.cell.output(state), window.steps[-1])
    penalty = expansion(_stationary, run, state)

    frozen = lax.stop_gradient(run)
    outputs = frozen.unroll(frozen.before(first), first, window.unroll)
    halting = _taught(rule, run, outputs, jax.vmap(grade)(outputs, window.steps).ready, options)
    loss = graded.error.mean() + EXPANSION_WEIGHT * penalty + options.halting_weight * halting
    return loss, {"accuracy": graded.correct.mean(), "expansion": penalty}
