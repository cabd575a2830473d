"""A loss at every step of a short window, which may start anywhere (Bansal et al., 2022)."""

from typing import Any

import jax
from jaxtyping import Array, Int

from adrnn_jax.cells.base import unroll
from adrnn_jax.halting.rules.base import Features, HaltingRule, Loss
from adrnn_jax.layers.lateral import with_spectra
from adrnn_jax.training.objective import Grader, Window, burn_in, perturb


def stepwise(
    rule: HaltingRule,
    h0: Features,
    grade: Grader,
    window: Window,
    update: Int[Array, ""],
    options: Any,
) -> Loss:
    """Grade every step of the window, and teach the rule to halt when the answer is ready.

    The steps before the window run without gradient, so the cell learns to carry on from any
    point, and to keep an answer once it has it.
    """
    cell = with_spectra(rule.cell, h0)
    drive, initial = cell.drive(h0), cell.initial_state(h0)
    state = burn_in(cell, initial, drive, window)
    if options.noise:
        state = perturb(state, window.seeds, options.noise)

    outputs = unroll(cell, state, drive, window.unroll)
    graded = jax.vmap(grade)(outputs, window.steps)
    halting = rule.supervised_loss(
        cell.output(initial), outputs, graded.ready, options.haste_weight
    )
    loss = graded.error.mean() + options.halting_weight * halting
    return loss, {"accuracy": graded.correct[-1].mean(), "halting_loss": halting}
