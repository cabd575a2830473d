"""Objectives that need labels alone: the halting rule's own loss says when to stop."""

import dataclasses
import functools
from typing import Any

import jax
import optax
from jaxtyping import Array, Int, PyTree

from adrnn_jax.base.keys import Natural, NonNegative
from adrnn_jax.halting.rules.base import CHARGED, Features, HaltingRule, Loss, Outputs
from adrnn_jax.halting.step import Mask
from adrnn_jax.training.objective import Grader, Window
from adrnn_jax.training.recurrence import Recurrence, jitter, reseeded


@dataclasses.dataclass(frozen=True)
class PonderOptions:
    """The options of `final`, `anytime` and `truncated`.

    Args:
        ponder_weight: the weight of the ponder cost, which is ACT's τ or PonderNet's β.
        ponder_half_life: the updates in which that weight halves once halting starts; 0 is never.
        halting_warm_up: the updates before halting starts.
        charge_wrong: whether a wrong answer pays ACT's ponder cost too. If only right ones do, even
            a large τ cannot make halting collapse.
    """

    ponder_weight: NonNegative = 0.01
    ponder_half_life: Natural = 0
    halting_warm_up: Natural = 0
    charge_wrong: bool = True


@dataclasses.dataclass(frozen=True)
class TruncatedOptions(PonderOptions):
    """The options of `truncated`.

    Args:
        noise: the standard deviation of the noise on the state before every step but the first.
    """

    noise: NonNegative = 0.0


def pondering(update: Int[Array, ""], options: PonderOptions) -> dict[str, Any]:
    """The arguments of a rule's loss that change as a run goes on: `ponder_weight`, `halting`."""
    weight, warm_up = options.ponder_weight, options.halting_warm_up
    if half_life := options.ponder_half_life:
        weight = optax.exponential_decay(weight, half_life, 0.5, transition_begin=warm_up)(update)
    return {"ponder_weight": weight, "halting": update >= warm_up}


def _error(
    grade: Grader, options: PonderOptions, output: Features
) -> tuple[Array, dict[str, Array]]:
    graded = grade(output, None)
    charged = {} if options.charge_wrong else {CHARGED: graded.correct}
    return graded.error, {"accuracy": graded.correct} | charged


def final(
    rule: HaltingRule,
    h0: Features,
    grade: Grader,
    window: Window,
    update: Int[Array, ""],
    options: PonderOptions,
    *,
    mask: Mask | None = None,
    context: tuple = (),
    key: Array | None = None,
) -> Loss:
    """The paper's objective: only the answer that the rule gives is graded.

    Every step has a gradient, up to the last that a window could reach.
    """
    error, cap = functools.partial(_error, grade, options), window.burn_in + window.unroll
    arguments = pondering(update, options)
    return reseeded(rule, key).loss(h0, error, *context, max_steps=cap, mask=mask, **arguments)


def _mixed_and_graded(
    rule: HaltingRule,
    run: Recurrence,
    outputs: Outputs,
    ungraded: int,
    grade: Grader,
    update: Int[Array, ""],
    options: PonderOptions,
) -> Loss:
    """The rule's own loss, plus the mean error of the steps after the `ungraded` ones."""
    error = functools.partial(_error, grade, options)
    arguments: dict[str, Any] = pondering(update, options) | {"mask": run.mask}
    loss, metrics = rule.loss_over(run.cell.output(run.initial), outputs, error, **arguments)
    errors, each = jax.vmap(error)(outputs[ungraded:])
    return loss + errors.mean(), metrics | {"last_accuracy": each["accuracy"][-1].mean()}


def anytime(
    rule: HaltingRule,
    h0: Features,
    grade: Grader,
    window: Window,
    update: Int[Array, ""],
    options: PonderOptions,
    **inputs: Any,
) -> Loss:
    """As `final`, but the cell runs on to the cap, and its last `unroll` steps are graded too.

    Those steps keep the cell learning however soon the rule halts, so early halting cannot starve
    it. The halting head takes no part in them.
    """
    run = Recurrence.of(rule.cell, h0, **inputs)
    outputs = run.unroll(run.initial, 1, window.burn_in + window.unroll)
    return _mixed_and_graded(rule, run, outputs, window.burn_in, grade, update, options)


def truncated(
    rule: HaltingRule,
    h0: Features,
    grade: Grader,
    window: Window,
    update: Int[Array, ""],
    options: TruncatedOptions,
    **inputs: Any,
) -> Loss:
    """As `anytime`, but every step is graded, and the gradient is cut after every `unroll` steps.

    Through dozens of steps a gradient can explode, and undo what the cell has learned.
    """

    def handed_on(state: PyTree, t: Array) -> PyTree:
        state = optax.tree.where((t - 1) % window.unroll, state, jax.lax.stop_gradient(state))
        return jitter(state, window.seeds, t, options.noise * (t > 1)) if options.noise else state

    run = Recurrence.of(rule.cell, h0, **inputs)
    outputs = run.unroll(run.initial, 1, window.burn_in + window.unroll, handed_on)
    return _mixed_and_graded(rule, run, outputs, 0, grade, update, options)
