"""The objective of Linsley et al. (2020): a state that settles, graded where it has settled."""

from typing import Any

import jax
from jax import lax
from jaxtyping import Array, Int

from adrnn_jax.cells.base import Cell, unroll
from adrnn_jax.halting.rules.base import Features, HaltingRule, Loss
from adrnn_jax.training.fixed_point import expansion, settle
from adrnn_jax.training.objective import Grader, Window, burn_in

EXPANSION_WEIGHT = 10.0


def _step(parameters: tuple[Cell, Any], state: Any) -> Any:
    cell, drive = parameters
    return cell(state, drive)


def equilibrium(
    rule: HaltingRule,
    h0: Features,
    grade: Grader,
    window: Window,
    update: Int[Array, ""],
    options: Any,
) -> Loss:
    """The error at the window's last step, taken as a fixed point, plus the Jacobian penalty.

    The rule is taught on the whole window, since a settled state alone would always be ready.
    """
    cell = rule.cell
    drive, initial = cell.drive(h0), cell.initial_state(h0)
    state = settle(_step, (cell, drive), initial, window.steps[-1])
    graded = grade(cell.output(state), window.steps[-1])
    penalty = expansion(_step, (cell, drive), state)

    start = burn_in(cell, initial, drive, window)
    outputs = unroll(*lax.stop_gradient((cell, start, drive)), window.unroll)
    ready = jax.vmap(grade)(outputs, window.steps).ready
    halting = rule.supervised_loss(cell.output(initial), outputs, ready, options.haste_weight)
    loss = graded.error.mean() + EXPANSION_WEIGHT * penalty + options.halting_weight * halting
    return loss, {"accuracy": graded.correct.mean(), "expansion": penalty}
