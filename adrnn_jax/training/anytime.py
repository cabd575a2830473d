"""Labels alone: the rule's own loss, and beside it the same labels at every step."""

from typing import Any

import jax
from jaxtyping import Array, Int

from adrnn_jax.cells.base import unroll
from adrnn_jax.halting.rules.base import Features, HaltingRule, Loss
from adrnn_jax.layers.lateral import with_spectra
from adrnn_jax.training.objective import Grader, Window, pondering


def anytime(
    rule: HaltingRule,
    h0: Features,
    grade: Grader,
    window: Window,
    update: Int[Array, ""],
    options: Any,
) -> Loss:
    """As `final`, but the cell runs on to the cap, and its last `unroll` steps are graded too.

    Those steps keep the cell learning however soon the rule halts, so early halting cannot starve
    it. The halting head takes no part in them.
    """

    def error(output: Features) -> tuple[Array, dict[str, Array]]:
        graded = grade(output, None)
        return graded.error, {"accuracy": graded.correct}

    cell = with_spectra(rule.cell, h0)
    initial = cell.initial_state(h0)
    outputs = unroll(cell, initial, cell.drive(h0), window.burn_in + window.unroll)
    loss, metrics = rule.loss_over(
        cell.output(initial), outputs, error, **pondering(update, options)
    )
    errors, each = jax.vmap(error)(outputs[window.burn_in :])
    return loss + errors.mean(), metrics | {"last_accuracy": each["accuracy"][-1].mean()}
