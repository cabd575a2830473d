"""What an objective is given, and what it returns."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from adrnn_jax.halting.rules.base import Features, HaltingRule, Loss
from adrnn_jax.halting.step import Mask


class Grade(NamedTuple):
    """How each example's answer fares, or each position's if those halt by themselves.

    Attributes:
        error: its loss.
        correct: whether it is right.
        ready: whether this is a good time to halt.
    """

    error: Float[Array, "... batch"]
    correct: Bool[Array, "... batch"]
    ready: Bool[Array, "... batch"]


# (the cell's output, the step after which it was read or None for a final answer) -> its grade
Grader = Callable[[Features, Int[Array, ""] | None], Grade]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Window:
    """The steps of the cell that one batch trains, drawn from a stage of the curriculum.

    Attributes:
        first: the first step with a gradient, from 1 to `burn_in` + 1, alike for every example.
        seeds: one for each example, for noise that does not depend on the layout of devices.
        unroll: how many steps have a gradient. It is static.
        burn_in: the most steps that may run before them without one. It is static.
    """

    first: Int[Array | np.ndarray, " batch"]
    seeds: Int[Array | np.ndarray, " batch"]
    unroll: int = dataclasses.field(metadata={"static": True})
    burn_in: int = dataclasses.field(metadata={"static": True})

    @property
    def steps(self) -> Int[Array, " unroll"]:
        """The numbers of the steps with a gradient."""
        return jnp.arange(self.unroll) + self.first[0]


class Objective(Protocol):
    """A way to train a cell and its halting rule, for any task. It is a plain function."""

    def __call__(
        self,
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
        """The loss and a dict of metrics, each a mean over the batch.

        Args:
            rule: the halting rule, which holds the cell.
            h0: the cell's input.
            grade: `grade(output, t)` is the `Grade` of the cell's output after step t. For a final
                answer, t is None.
            window: the steps to train.
            update: how many updates the run has made.
            options: if a dataclass annotates it, its fields are the keys of the config's
                `objective` section, and this is an instance. Otherwise it is that whole section.
            mask: True for the real positions of a padded `h0`. Like the next two, a task passes it
                only when it is needed, so a function for plain batches may leave it out.
            context: further arrays for the cell's `drive`.
            key: for the cell's random streams, such as dropout's. Each step draws afresh.
        """
