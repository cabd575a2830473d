"""An objective for a cell that must be exact over thousands of steps, and then lie still."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from adrnn_jax.halting.rules.base import Features, HaltingRule, Loss
from adrnn_jax.training.objective import Grader, Window, burn_in, perturb


def settling(
    rule: HaltingRule,
    h0: Features,
    grade: Grader,
    window: Window,
    update: Int[Array, ""],
    options: Any,
) -> Loss:
    """As `stepwise`, with noise before every step and a price on every change of the state.

    An example that went wrong before the window counts for little, since no step in the window
    could mend it, and trying to unlearns the rule.
    """
    cell, first = rule.cell, window.first[0]
    drive, initial = cell.drive(h0), cell.initial_state(h0)
    start = burn_in(cell, initial, drive, window)
    sound = grade(cell.output(start), first - 1).correct | (first == 1)

    def step(state: Any, t: Array) -> tuple[Any, tuple[Features, Array]]:
        after = cell(perturb(state, window.seeds + t, options.noise * (t > 1)), drive)
        moves = jax.tree.map(lambda a, b: abs(a - b).reshape(len(a), -1).mean(1), after, state)
        return after, (cell.output(after), jax.tree.reduce(jnp.add, moves))

    def halting_loss(initial: Array, outputs: Array, ready: Array) -> Array:
        one = initial[None], outputs[:, None], ready[:, None]
        return rule.supervised_loss(*one, options.haste_weight)

    outputs, change = lax.scan(step, start, window.steps)[1]
    graded = jax.vmap(grade)(outputs, window.steps)
    halting = jax.vmap(halting_loss, (0, 1, 1))(cell.output(initial), outputs, graded.ready)
    losses = graded.error + options.change_weight * change + options.halting_weight * halting
    metrics = {"accuracy": graded.correct[-1], "halting_loss": halting, "change": change}
    loss = (jnp.where(sound, 1, options.lost_weight) * losses).mean()
    return loss, jax.tree.map(jnp.mean, metrics)
