"""What an objective is given, and what it returns."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from adrnn_jax.cells.base import Cell
from adrnn_jax.halting.rules.base import Features, HaltingRule, Loss


class Grade(NamedTuple):
    """How each example's answer fares.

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


def burn_in(cell: Cell, initial: Any, drive: Any, window: Window) -> Any:
    """The state before the window's first step, reached without gradient."""
    cell, drive, state = lax.stop_gradient((cell, drive, initial))
    state = lax.fori_loop(1, window.first[0], lambda _, state: cell(state, drive), state)
    return optax.tree.where(window.first[0] == 1, initial, state)  # a learned start keeps its own


def perturb(state: Any, seeds: Int[ArrayLike, " batch"], scale: ArrayLike) -> Any:
    """Noise on the maps, and not on a count of steps."""

    def one(state: Any, seed: ArrayLike) -> Any:
        noise = optax.tree.random_like(jax.random.key(seed), state)
        return jax.tree.map(lambda x, n: x + scale * n if x.ndim else x, state, noise)

    return jax.vmap(one)(state, seeds)


def pondering(update: Int[ArrayLike, ""], options: Any) -> dict[str, Any]:
    """The arguments of a rule's loss that change as a run goes on: `ponder_weight`, `halting`."""
    weight, warm_up = options.ponder_weight, options.halting_warm_up
    if half_life := options.ponder_half_life:
        weight = optax.exponential_decay(weight, half_life, 0.5, transition_begin=warm_up)(update)
    return {"ponder_weight": weight, "halting": update >= warm_up}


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
    ) -> Loss:
        """The loss and a dict of metrics, each a mean over the batch.

        Args:
            rule: the halting rule, which holds the cell.
            h0: the cell's input.
            grade: `grade(output, t)` is the `Grade` of the cell's output after step t. For a final
                answer, t is None.
            window: the steps to train.
            update: how many updates the run has made.
            options: the config's `objective` section.
        """
