"""What a halting rule is: a way to score a cell's steps, and the losses that train it."""

import abc
import functools
from collections.abc import Callable
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Bool, Float, PyTree

from adrnn_jax.cells.base import Cell, declares
from adrnn_jax.halting.loops import check, run_to_end, scan_to_end
from adrnn_jax.halting.rules import streams
from adrnn_jax.halting.step import Cap, History, Mask, Pondered, Stopping, advance, begin, select
from adrnn_jax.halting.tokens import run_gathered
from adrnn_jax.layers.lateral import with_spectra

Features = Float[Array, "batch *space _features"]
Outputs = Float[Array, "steps batch *space _features"]
Ready = Bool[Array, "steps batch *_positions"]
Scores = Float[Array, " batch"]
Scalar = Float[Array, ""]
Loss = tuple[Scalar, dict[str, Scalar]]
# The cell's output -> the error of each example or position, and a dict of its metrics.
Error = Callable[[Features], tuple[Float[Array, "batch *_positions"], dict[str, Array]]]


def masked_mean(x: Array, mask: Mask | None) -> Scalar:
    real = jnp.ones(x.shape, bool)
    real = real if mask is None else select(jnp.asarray(mask, bool), real, ~real)
    return jnp.where(real, x, 0).sum(dtype=jnp.float32) / jnp.maximum(real.sum(), 1)


class HaltingRule(nnx.Module, abc.ABC):
    """A cell under a rule that says when each example, or each position, stops.

    A rule gives every step a score from 0 to 1, and `act` stops an example when its scores add up
    to 1 − ε. A subclass sets `cell`, and defines `score` and `supervised_loss`.

    Attributes:
        cell: the cell that it runs.
        epsilon: the ε above.
        mix: whether the answer mixes the steps' outputs by their scores, or is the last of them.
        per_position: whether each position halts by itself. `score` is then given every position
            as an example of its own.
        skip_halted: whether inference computes only the running positions, if the cell has a
            `step_some`, as `UniversalTransformerCell` does.
        tied_layers: the rule's own layers that `train.tie_turns` may tie, as for a `Cell`.
    """

    cell: Cell
    epsilon: float = 0.01
    mix: bool = True
    per_position: bool = False
    skip_halted: bool = True
    tied_layers: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def from_config(cls, cell: Cell, halting: Any, rngs: nnx.Rngs) -> Self:
        """Build the rule from a config's `halting` section. Unless overridden, `cls(cell)`."""
        return cls(cell)  # type: ignore[call-arg]

    def initial_memory(self, h0: Features) -> PyTree:
        """What `score` is given at the first step. Each leaf has the batch first."""
        return ()

    @abc.abstractmethod
    def score(
        self, before: Features, after: Features, memory: Any, mask: Mask | None
    ) -> tuple[Scores, PyTree]:
        """The scores of a step, from the cell's output before and after it, and the next memory.

        If there is a `mask`, the score must not depend on the positions where it is False.
        """

    @abc.abstractmethod
    def supervised_loss(
        self,
        initial: Features,
        outputs: Outputs,
        ready: Ready,
        haste_weight: float,
        mask: Mask | None = None,
    ) -> Scalar:
        """The loss that teaches the rule when an example halts, or zero if it has nothing to learn.

        Args:
            initial: the cell's output before its first step.
            outputs: its output after each of some steps in a row.
            ready: whether each of those is a good time to halt, for each example or, with
                `per_position`, for each position.
            haste_weight: the price of halting too soon, against that of halting too late.
            mask: as for a call. It is passed only if there is padding.
        """

    def loss(
        self,
        h0: Features,
        error: Error,
        *context: Any,
        max_steps: int,
        ponder_weight: Float[ArrayLike, ""],
        mask: Mask | None = None,
        halting: Bool[ArrayLike, ""] = True,
    ) -> Loss:
        """The loss from labels alone, and its metrics. Nobody says when to halt.

        Unless overridden, it is ACT's (Equation 7): the error of the mixed output, plus τ times
        the remainder. Each is a mean over the real examples or positions.

        Args:
            h0: the cell's input.
            error: maps the cell's output to the error of each example or position, and a dict of
                metrics.
            context: as for a call.
            max_steps: the cap, which is static.
            ponder_weight: the weight of the cost of thinking, τ.
            mask: as for a call.
            halting: False runs every example to the cap, as a warm-up. It may be traced.
        """
        stopping = self._in_training(max_steps, halting)
        out, _ = self.run(h0, context, mask, stopping, differentiable=True)
        return _pondered_loss(out, error, ponder_weight, mask, halting)

    def loss_over(
        self,
        initial: Features,
        outputs: Outputs,
        error: Error,
        *,
        ponder_weight: Float[ArrayLike, ""],
        mask: Mask | None = None,
        halting: Bool[ArrayLike, ""] = True,
    ) -> Loss:
        """`loss` for a cell that has already been run to the cap, so that it need not run twice.

        `initial`, `outputs` and `mask` are as for `supervised_loss`. A rule that overrides
        `loss` overrides this too.
        """
        stopping = self._in_training(len(outputs), halting)
        if mask is not None:
            mask = jnp.asarray(mask, bool)
            initial, outputs = _zero_padding(mask, initial), zero_each(mask, outputs)
        pooled = self._pooled_over(mask)

        def step(after: Features, carry: PyTree) -> tuple[PyTree, Features, Array]:
            score, memory = self.by_position(self.score, after, carry[0], after, carry[1], pooled)
            return (after, memory), after, score

        def replay(carry: Pondered, after: Features) -> tuple[Pondered, None]:
            return advance(functools.partial(step, after), carry, stopping, mask)[0], None

        memory = self.by_position(self.initial_memory, initial, initial)
        first = begin(functools.partial(step, initial), (initial, memory), mask)
        out, _ = jax.lax.scan(replay, first, outputs)
        return _pondered_loss(out, error, ponder_weight, mask, halting)

    def _pooled_over(self, mask: Mask | None) -> Mask | None:
        """The mask that `score` is given: one of positions, where a score covers many of them."""
        return None if mask is None or self.per_position or mask.ndim == 1 else mask

    def _each_step(self, head: Callable[..., Scores], outputs: Outputs, mask: Mask | None) -> Array:
        """`head` of each step's output: a value for each example, or for each position."""
        outputs = outputs if mask is None else zero_each(mask, outputs)
        return jax.vmap(lambda x: self.by_position(head, x, x, self._pooled_over(mask)))(outputs)

    def _in_training(self, max_steps: int, halting: Bool[ArrayLike, ""]) -> Stopping:
        threshold = jnp.where(halting, 1 - self.epsilon, jnp.inf)
        return Stopping(max_steps, threshold, mix=jnp.logical_and(halting, self.mix))

    def __call__(
        self,
        h0: Features,
        *context: Any,
        max_steps: Cap,
        differentiable: bool = False,
        mask: Mask | None = None,
        min_steps: Cap = 1,
        threshold: Float[ArrayLike, ""] | None = None,
        record: bool = False,
    ) -> Any:
        """Run the cell until everything has halted, and return what `act` does.

        Args:
            h0: the cell's input.
            context: further arrays for the cell's `drive`, such as a graph's edges.
            mask: True for the real positions of `h0`. Padding never changes an answer.
            max_steps: like the remaining arguments, as for `act`.
        """
        stopping = check(self.stopping(max_steps, threshold, min_steps))
        out, history = self.run(h0, context, mask, stopping, differentiable, record)
        output = out.output.astype(self.cell.output(out.state).dtype)
        return (out._replace(output=output), history) if record else out._replace(output=output)

    def stopping(self, max_steps: Cap, threshold: Any = None, min_steps: Cap = 1) -> Stopping:
        threshold = 1 - self.epsilon if threshold is None else threshold
        return Stopping(max_steps, threshold, min_steps, self.mix)

    def by_position(self, function: Callable[..., Any], like: Features, *arguments: Any) -> Any:
        if not self.per_position:
            return function(*arguments)
        axes = like.shape[:-1]
        flat = jax.tree.map(lambda x: jax.lax.collapse(x, 0, len(axes)), arguments)
        return jax.tree.map(lambda x: x.reshape(*axes, *x.shape[1:]), function(*flat))

    def begin(self, h0: Features, *context: Any, mask: Mask | None = None) -> tuple[PyTree, PyTree]:
        # The drive, and the loop's first carry: (the cell's state, the rule's memory).
        if mask is None:
            drive, state = self.cell.drive(h0, *context), self.cell.initial_state(h0)
        else:
            h0 = _zero_padding(mask, h0)
            drive, state = self.cell.begin_masked(h0, mask, *context)
            state = _zero_padding(mask, state)
        return drive, (state, self.by_position(self.initial_memory, h0, h0))

    def step(
        self, drive: PyTree, carry: PyTree, mask: Mask | None = None
    ) -> tuple[PyTree, Features, Array]:
        # With its drive bound, a step function for `act`.
        return self._scored(carry, self.cell(carry[0], drive), mask)

    def _scored(self, carry: PyTree, after: PyTree, mask: Mask | None) -> tuple[Any, Any, Array]:
        before, output = self.cell.output(carry[0]), self.cell.output(after)
        mask = None if self.per_position else mask
        score, memory = self.by_position(self.score, output, before, output, carry[1], mask)
        return (after, memory), output, score

    def run(
        self,
        h0: Features,
        context: tuple,
        mask: Mask | None,
        stopping: Stopping,
        differentiable: bool = False,
        record: bool = False,
    ) -> tuple[Pondered, History]:
        if mask is not None:
            mask = jnp.asarray(mask, bool)
            if mask.shape not in (h0.shape[:-1], h0.shape[:1]):
                raise ValueError(f"a mask must have shape {h0.shape[:-1]}, not {mask.shape}")
        if differentiable or record:
            out, history, changed = _run(
                self, h0, context, mask, stopping, scan=True, record=record
            )
        else:
            out, history, changed = _infer(*nnx.split(self), h0, context, mask, stopping)
        streams.write(self, changed)
        return out, history


def _pondered_loss(
    out: Pondered,
    error: Error,
    ponder_weight: Float[ArrayLike, ""],
    mask: Mask | None,
    halting: Bool[ArrayLike, ""],
) -> Loss:
    errors, metrics = error(out.output)
    metrics = metrics | {"steps": out.steps, "capped": ~out.halted & halting}
    means = {name: masked_mean(x, mask) for name, x in metrics.items()}
    return masked_mean(errors, mask) + ponder_weight * masked_mean(out.ponder_cost, mask), means


def _zero_padding(mask: Mask, tree: PyTree) -> PyTree:
    """So that a convolution meets padding as it meets the edge of the picture."""
    return jax.tree.map(
        lambda x: select(mask, x, jnp.zeros_like(x)) if x.shape[: mask.ndim] == mask.shape else x,
        tree,
    )


def zero_each(mask: Mask, outputs: Outputs) -> Outputs:
    return jax.vmap(_zero_padding, (None, 0))(jnp.asarray(mask, bool), outputs)


def _run(
    rule: HaltingRule,
    h0: Features,
    context: tuple,
    mask: Mask | None,
    stopping: Stopping,
    scan: bool = False,
    record: bool = False,
) -> tuple[Pondered, Any, streams.Values]:
    """The result, the history, and the variables that changed. `rule` itself is left as it was."""
    rule = with_spectra(rule, h0)
    inside = mask if mask is not None and mask.ndim > 1 else None
    (drive, carry), changed = streams.call(lambda x: x.begin(h0, *context, mask=inside), rule, {})

    def step(state: tuple[PyTree, streams.Values]) -> tuple[Any, Features, Array]:
        carry, counts = state
        stepped, counts = streams.call(lambda x: x.step(drive, carry, inside), rule, counts)
        carry, output, score = stepped
        return (carry, counts), output, score

    counts = streams.counts(rule, jax.eval_shape(step, (carry, {}))[0][1])
    counts = {path: changed.get(path, count) for path, count in counts.items()}
    first, history = begin(step, (carry, counts), mask), None
    gather = rule.per_position and rule.skip_halted and declares(rule.cell, "step_some", "__call__")
    if scan:
        out, history = scan_to_end(step, first, stopping, mask, record)
    elif gather and not counts and not jax.export.is_symbolic_dim(h0.shape[1]):
        out = run_gathered(functools.partial(_step_some, rule, drive), first, stopping)
    else:
        out = run_to_end(step, first, stopping, mask)
    (state, _), counts = out.state
    return out._replace(state=state), history, changed | counts


def _step_some(rule: HaltingRule, drive: PyTree, whole: Any, some: Any) -> tuple:
    after = rule.cell.step_some(some[0][0], whole[0][0], drive)  # type: ignore[attr-defined]
    carry, output, score = rule._scored(some[0], after, None)
    return (carry, {}), output, score


@jax.jit  # outside any jit, a bare while_loop would compile again at every call
def _infer(graph: nnx.GraphDef, state: nnx.State, *arguments: Any) -> tuple:
    return _run(nnx.merge(graph, state), *arguments)
