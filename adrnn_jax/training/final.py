"""The paper's objective: only the answer that the halting rule gives is graded."""

from typing import Any

from jaxtyping import Array, Int

from adrnn_jax.halting.rules.base import Features, HaltingRule, Loss
from adrnn_jax.training.objective import Grader, Window, pondering


def final(
    rule: HaltingRule,
    h0: Features,
    grade: Grader,
    window: Window,
    update: Int[Array, ""],
    options: Any,
) -> Loss:
    """The rule's own loss. Every step has a gradient, up to the last that a window could reach."""

    def error(output: Features) -> tuple[Array, dict[str, Array]]:
        graded = grade(output, None)
        return graded.error, {"accuracy": graded.correct}

    return rule.loss(
        h0, error, max_steps=window.burn_in + window.unroll, **pondering(update, options)
    )
