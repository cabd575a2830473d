"""Objectives that need labels alone: the halting rule's own loss says when to stop."""

import functools
from typing import Any

import jax
import optax
from jaxtyping import Array, ArrayLike, Int

from adrnn_jax.halting.rules.base import Features, HaltingRule, Loss
from adrnn_jax.halting.step import Mask
from adrnn_jax.training.objective import Grader, Window
from adrnn_jax.training.recurrence import Recurrence, masking, reseeded


def pondering(update: Int[ArrayLike, ""], options: Any) -> dict[str, Any]:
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
    options: Any,
    *,
    mask: Mask | None = None,
    context: tuple = (),
    key: Array | None = None,
) -> Loss:
    """The paper's objective: only the answer that the rule gives is graded.

    Every step has a gradient, up to the last that a window could reach.
    """
    error, cap = functools.partial(_error, grade), window.burn_in + window.unroll
    arguments: dict[str, Any] = pondering(update, options) | masking(mask)
    return reseeded(rule, key).loss(h0, error, *context, max_steps=cap, **arguments)


def anytime(
    rule: HaltingRule,
    h0: Features,
    grade: Grader,
    window: Window,
    update: Int[Array, ""],
    options: Any,
    **inputs: Any,
) -> Loss:
    """As `final`, but the cell runs on to the cap, and its last `unroll` steps are graded too.

    Those steps keep the cell learning however soon the rule halts, so early halting cannot starve
    it. The halting head takes no part in them.
    """
    run, error = Recurrence.of(rule.cell, h0, **inputs), functools.partial(_error, grade)
    outputs = run.unroll(run.initial, 1, window.burn_in + window.unroll)
    arguments = pondering(update, options) | masking(run.mask)
    loss, metrics = rule.loss_over(run.cell.output(run.initial), outputs, error, **arguments)
    errors, each = jax.vmap(error)(outputs[window.burn_in :])
    return loss + errors.mean(), metrics | {"last_accuracy": each["accuracy"][-1].mean()}
