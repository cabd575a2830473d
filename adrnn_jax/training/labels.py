"""Objectives that need labels alone: the halting rule's own loss says when to stop."""

import dataclasses
import functools
from typing import Any

import jax
import optax
from jaxtyping import Array, Int

from adrnn_jax.base.keys import Natural, NonNegative
from adrnn_jax.halting.rules.base import Features, HaltingRule, Loss
from adrnn_jax.halting.step import Mask
from adrnn_jax.training.objective import Grader, Window
from adrnn_jax.training.recurrence import Recurrence, reseeded


@dataclasses.dataclass(frozen=True)
class PonderOptions:
    """The options of `final` and `anytime`.

    Args:
        ponder_weight: the weight of the ponder cost, which is ACT's τ or PonderNet's β.
        ponder_half_life: the updates in which that weight halves once halting starts; 0 is never.
        halting_warm_up: the updates before halting starts.
    """

    ponder_weight: NonNegative = 0.01
    ponder_half_life: Natural = 0
    halting_warm_up: Natural = 0


def pondering(update: Int[Array, ""], options: PonderOptions) -> dict[str, Any]:
    """The arguments of a rule's loss that change as a run goes on: `ponder_weight`, `halting`."""
    weight, warm_up = options.ponder_weight, options.halting_warm_up
    if half_life := options.ponder_half_life:
        weight = optax.exponential_decay(weight, half_life, 0.5, transition_begin=warm_up)(update)
    return {"ponder_weight": weight, "halting": update >= warm_up}


def _error(grade: Grader, output: Features) -> tuple[Array, dict[str, Array]]:
    graded = grade(output, None)
    return graded.error, {"accuracy": graded.correct}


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
    error, cap = functools.partial(_error, grade), window.burn_in + window.unroll
    arguments = pondering(update, options)
    return reseeded(rule, key).loss(h0, error, *context, max_steps=cap, mask=mask, **arguments)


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
    run, error = Recurrence.of(rule.cell, h0, **inputs), functools.partial(_error, grade)
    outputs = run.unroll(run.initial, 1, window.burn_in + window.unroll)
    arguments: dict[str, Any] = pondering(update, options) | {"mask": run.mask}
    loss, metrics = rule.loss_over(run.cell.output(run.initial), outputs, error, **arguments)
    errors, each = jax.vmap(error)(outputs[window.burn_in :])
    return loss + errors.mean(), metrics | {"last_accuracy": each["accuracy"][-1].mean()}
