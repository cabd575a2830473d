"""Whether an answer is sure, by checks that need no label.

The strongest is a second run, with noise on the cell's weights and the input mirrored. A rule that
is exact gives the same answer. One that lets a signal fade, or slips on a rare pattern, seldom
errs in the same place twice.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool

from adrnn_jax.arrays.evidence import PLENTY, Evidence
from adrnn_jax.base.verdict import Verdict
from adrnn_jax.halting.stream import Answers
from adrnn_jax.supervised import inference
from adrnn_jax.supervised.examples import UNGRADED, Example
from adrnn_jax.supervised.network import Network

TRIALS = 48  # validation examples, on which the second run is tried
AGREEING = 0.9  # of those: a symmetry that holds so often is the problem's, and the rest are slips
BORNE = 0.97  # of those: one slip is no reason to weaken the check of a model that slips
NEVER_GRADED = 1e30  # a floor that no lead reaches

Map = Bool[np.ndarray, "*answer"]


class Doubt(NamedTuple):
    """Why an answer is not sure, or "" if it is, and at which positions."""

    reason: str
    positions: Map


def _place(weight: Any) -> Any:
    return weight.sharding if getattr(weight, "committed", False) else None


def perturbed(model: Network, spread: float) -> Network:
    rng, copy = np.random.default_rng(0), nnx.clone(model)
    weights = jax.device_get(nnx.state(copy.layer.cell, nnx.Param))
    noisy = jax.tree.map(lambda x: x * rng.normal(1, spread, x.shape).astype(x.dtype), weights)
    nnx.update(copy.layer.cell, noisy)
    # Where the model's own weights are, so that its compiled programs serve.
    return jax.tree.map(lambda new, old: jax.device_put(new, _place(old)), copy, model)


def _patience(steps: Any) -> Any:
    """The cap of a second run, which need not come to rest."""
    return 2 * steps + 16


@dataclasses.dataclass(frozen=True)
class Checks:
    """Those of one model. Where a method takes `Any`, it serves NumPy and an export alike."""

    layout: Any  # a `Layout` or a `LinkLayout`
    margin: float
    verdict: Verdict | None
    evidence: Evidence
    answer_each: Callable[..., Iterator[Answers]] = inference.answer_each
    spreads: ClassVar[Sequence[float]] = 0.05, 0.025, 0.01  # of noise; the first that is borne

    def lead(self, output: Any) -> Any:
        """Of the largest logit over the second largest. A number or a pointer is always clear."""
        xp = output.__array_namespace__()
        if self.layout.answers != "classes":
            return xp.where(xp.isnan(output), xp.nan, xp.inf)
        ordered = xp.sort(output, axis=-1)
        return ordered[..., -1] - ordered[..., -2]

    def _graded(self, x: Any, logits: Any) -> Any:
        """A NaN is under no floor."""
        xp, symbols = logits.__array_namespace__(), self.layout.symbols or ()
        floors = xp.asarray(self.evidence.floors)
        floor = floors[xp.searchsorted(xp.asarray(symbols), x)] if len(floors) > 1 else floors[0]
        return ~(self.lead(logits) < floor)

    def _unclear(self, x: Any, logits: Any) -> Any:
        return self._graded(x, logits) & ~(self.lead(logits) >= self.margin)

    def _mirrored(self, array: Any, batch_axes: int = 0, *, answer: bool = False) -> Any:
        axes = () if answer and self.layout.one_label else self.evidence.mirrors
        axes = tuple(batch_axes + i for i in axes)
        return array.__array_namespace__().flip(array, axes) if axes else array

    def _changed(self, x: Any, logits: Any, second: Any, batch_axes: int = 0) -> Any:
        again = self._mirrored(second.argmax(-1), batch_axes, answer=True)
        return self._graded(x, logits) & (logits.argmax(-1) != again)

    def _wants_second_run(self, size: Any) -> Any:
        possible = bool(self.evidence.mirrors or self.evidence.spread)
        return possible & (size > self.evidence.size_of(PLENTY))

    def changed(
        self, model: Network, xs: Sequence[np.ndarray], answers: Sequence[Answers], **options: Any
    ) -> list[Map]:
        """Where a second run gives another class."""
        caps: dict[tuple, int] = {}
        for x, answer in zip(xs, answers, strict=True):
            caps[x.shape] = max(caps.get(x.shape, 0), _patience(int(np.max(answer.steps))))
        inputs, spread = list(map(self._mirrored, xs)), self.evidence.spread
        twin = perturbed(model, spread) if spread else model
        seconds = self.answer_each(twin, inputs, lambda x: caps[x.shape], **options)
        return [
            self._changed(x, first.output, second.output)
            for x, first, second in zip(xs, answers, seconds, strict=True)
        ]

    def _first_doubt(self, x: np.ndarray, answer: Answers) -> Doubt:
        """A cause that lies at no position puts the unclear ones in doubt, or else all."""
        unclear, sides = np.asarray(self._unclear(x, answer.output)), x.shape[: self.layout.axes]
        if not (self.verdict and self.verdict.passed):
            reason = "the model has not passed validation"
        elif not np.all(answer.halted):
            reason = "the network did not come to rest"
        elif unclear.any():
            reason = "the answer is unclear"
        elif not self.verdict.evidence:
            reason = "an earlier release validated the model; repeat the command that trained it"
        elif not self.evidence.reaches(max(sides), math.prod(sides)):
            reason = (
                f"too little was validated for this size; {self.evidence.wanted(sides)} would do"
            )
        else:
            return Doubt("", unclear)
        return Doubt(reason, unclear if unclear.any() else np.ones_like(unclear))

    def doubts(
        self, model: Network, xs: Sequence[np.ndarray], answers: Sequence[Answers], **options: Any
    ) -> list[Doubt]:
        found = list(map(self._first_doubt, xs, answers))
        sizes = (max(x.shape[: self.layout.axes]) for x in xs)
        again = [
            i for i, x in enumerate(sizes) if not found[i].reason and self._wants_second_run(x)
        ]
        if again:
            maps = self.changed(
                model, [xs[i] for i in again], [answers[i] for i in again], **options
            )
            for i, changed in zip(again, map(np.asarray, maps), strict=True):
                found[i] = Doubt("a second run gave another answer" * bool(changed.any()), changed)
        return found

    def exported(self, model: Network) -> Callable[..., Bool[Array, " batch"]]:
        """`doubts` as a function of a batch of symbolic shape, which says which are sure."""
        twin = perturbed(model, self.evidence.spread)
        passed = bool(self.verdict and self.verdict.passed)

        def anywhere(maps: Array) -> Array:
            return maps.any(range(1, maps.ndim))

        def sure(x: Array, logits: Array, steps: Array, halted: Array) -> Array:
            sides = [jnp.asarray(side, float) for side in x.shape[1 : 1 + self.layout.axes]]
            size = functools.reduce(jnp.maximum, sides)
            sound = ~anywhere(~halted) & ~anywhere(self._unclear(x, logits))
            sound &= passed & self.evidence.reaches(size, math.prod(sides))
            if not (self.evidence.mirrors or self.evidence.spread):
                return sound
            wanted = sound.any() & self._wants_second_run(size)
            second = twin(
                self._mirrored(x, 1), max_steps=jnp.where(wanted, _patience(steps.max()), 1)
            )
            return sound & ~(wanted & anywhere(self._changed(x, logits, second.output, 1)))

        return sure

    def _floors(self, examples: Sequence[Example], answers: Sequence[Answers]) -> list[float]:
        """Training leaves the logits free where it grades nothing, so they may be unclear there."""
        symbols = () if self.layout.one_label else self.layout.symbols or ()
        graded, ungraded, unclear = np.zeros((3, len(symbols) or 1), bool)
        for one, answer in zip(examples, answers, strict=True):
            index = np.searchsorted(symbols, one.x) if symbols else np.zeros(np.shape(one.y), int)
            free = one.y == UNGRADED
            graded[index[~free]] = ungraded[index[free]] = True
            unclear[index[free & (self.lead(answer.output) < self.margin)]] = True
        return np.where(ungraded & ~graded, NEVER_GRADED, self.margin * unclear).tolist()

    def calibrated(
        self,
        model: Network,
        examples: Sequence[Example],
        answers: Sequence[Answers],
        evidence: Evidence,
    ) -> Evidence:
        """The evidence, with the second run that these validation examples bear out."""
        if self.layout.answers != "classes":  # a path's costs stand no noise
            return evidence
        xs = [one.x for one in examples]
        evidence = evidence._replace(floors=self._floors(examples, answers))

        def agreeing(**second_run: Any) -> float:
            trial = dataclasses.replace(self, evidence=evidence._replace(**second_run))
            return float(np.mean([not x.any() for x in trial.changed(model, xs, answers)]))

        axes = range(self.layout.axes if isinstance(xs[0], np.ndarray) else 0)
        mirrors = [i for i in axes if agreeing(mirrors=[i]) >= AGREEING]
        if not mirrors and len(axes) > 1:  # a half turn may hold where no single mirror does
            mirrors = list(axes) if agreeing(mirrors=list(axes)) >= AGREEING else []
        spread = next((x for x in self.spreads if agreeing(spread=x) >= BORNE), 0.0)
        return evidence._replace(mirrors=mirrors, spread=spread)
