"""What a halting rule is: a way to score a cell's steps, and the losses that train it."""

import abc
import functools
from collections.abc import Callable
from typing import Any, ClassVar, Self

import jax
from flax import nnx
from jaxtyping import Array, ArrayLike, Bool, Float, PyTree

from adrnn_jax.cells.base import Cell
from adrnn_jax.halting.loops import act, check_cap
from adrnn_jax.halting.step import Cap, Pondered
from adrnn_jax.layers.lateral import with_spectra

Features = Float[Array, "batch *space _features"]
Outputs = Float[Array, "steps batch *space _features"]
Ready = Bool[Array, "steps batch"]
Scores = Float[Array, " batch"]
Scalar = Float[Array, ""]
Loss = tuple[Scalar, dict[str, Scalar]]
# The cell's output -> each example's error, and any metrics of each example.
Error = Callable[[Features], tuple[Float[Array, " batch"], dict[str, Array]]]


class HaltingRule(nnx.Module, abc.ABC):
    """A cell under a rule that says when each example stops.

    A rule gives every step a score from 0 to 1, and `act` stops an example when its scores add up
    to 1 − ε. A rule that wants no mixing scores 1 at the step that it chooses, and 0 before.
    A subclass sets `cell`, and defines `score` and `supervised_loss`.

    Attributes:
        cell: the cell that it runs.
        epsilon: the ε above.
        tied_layers: the rule's own layers that `train.tie_turns` may tie, as for a `Cell`.
    """

    cell: Cell
    epsilon: float = 0.01
    tied_layers: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def from_config(cls, cell: Cell, halting: Any, rngs: nnx.Rngs) -> Self:
        """Build the rule from a config's `halting` section. Unless overridden, `cls(cell)`."""
        return cls(cell)  # type: ignore[call-arg]

    def initial_memory(self, h0: Features) -> PyTree:
        """What `score` is given at the first step. Each leaf has the batch first."""
        return ()

    @abc.abstractmethod
    def score(self, before: Features, after: Features, memory: Any) -> tuple[Scores, PyTree]:
        """The score of a step, from the cell's output before and after it, and the next memory."""

    @abc.abstractmethod
    def supervised_loss(
        self, initial: Features, outputs: Outputs, ready: Ready, haste_weight: float
    ) -> Scalar:
        """The loss that teaches the rule when to halt, or zero if it has nothing to learn.

        Args:
            initial: the cell's output before its first step.
            outputs: its output after each of some steps in a row.
            ready: whether each of those is a good time to halt.
            haste_weight: the price of halting too soon, against that of halting too late.
        """

    def loss(
        self,
        h0: Features,
        error: Error,
        *,
        max_steps: int,
        ponder_weight: float,
        halting: Bool[ArrayLike, ""] = True,
    ) -> Loss:
        """The loss from labels alone, and its metrics. Nobody says when to halt.

        Unless overridden, it is ACT's (Equation 7): the error of the mixed output, plus τ times
        the remainder.

        Args:
            h0: the cell's input.
            error: maps the cell's output to each example's error, and a dict of its metrics.
            max_steps: the cap, which is static.
            ponder_weight: the weight of the cost of thinking, τ.
            halting: False runs every example to the cap, as a warm-up. It may be traced.
        """
        rule = with_spectra(self, h0)
        drive, carry = rule.begin(h0)

        def step(carry: PyTree) -> tuple[PyTree, Features, Scores]:
            carry, output, score = rule.step(drive, carry)
            return carry, output, score * halting

        out = act(step, carry, max_steps=max_steps, epsilon=self.epsilon, differentiable=True)
        errors, metrics = error(out.output)
        means = {name: x.mean() for name, x in (metrics | {"steps": out.steps}).items()}
        return errors.mean() + ponder_weight * out.ponder_cost.mean(), means

    def begin(self, h0: Features) -> tuple[PyTree, PyTree]:
        """The cell's drive, and the loop's first carry: (the cell's state, the rule's memory)."""
        return self.cell.drive(h0), (self.cell.initial_state(h0), self.initial_memory(h0))

    def step(self, drive: PyTree, carry: PyTree) -> tuple[PyTree, Features, Scores]:
        """With its drive bound, a step function for `act`."""
        before, memory = carry
        after = self.cell(before, drive)
        output = self.cell.output(after)
        score, memory = self.score(self.cell.output(before), output, memory)
        return (after, memory), output, score

    def __call__(self, h0: Features, *, max_steps: Cap, differentiable: bool = False) -> Pondered:
        """Run the cell on `h0` until each example halts. The arguments are those of `act`."""
        check_cap(max_steps)
        if differentiable:
            return _ponder(self, h0, max_steps, True)
        return _infer(self, h0, max_steps, False)


def _ponder(rule: HaltingRule, h0: Features, max_steps: Cap, differentiable: bool) -> Pondered:
    rule = with_spectra(rule, h0)
    drive, carry = rule.begin(h0)
    out = act(
        functools.partial(rule.step, drive),
        carry,
        max_steps=max_steps,
        epsilon=rule.epsilon,
        differentiable=differentiable,
    )
    state, _ = out.state
    return out._replace(output=out.output.astype(rule.cell.output(state).dtype), state=state)


# Outside any jit, a bare while_loop would compile again at every call.
_infer = jax.jit(_ponder, static_argnums=3)
