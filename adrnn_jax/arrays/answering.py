"""What a model of `fit` says of an input: its answer, whether that is sure, and pictures."""

import abc
import collections
import contextlib
import importlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
from jaxtyping import Array

from adrnn_jax.arrays import advice, files
from adrnn_jax.arrays.evidence import Evidence
from adrnn_jax.arrays.sure import TRIALS, Checks, Doubt
from adrnn_jax.base.animation import gif
from adrnn_jax.base.lazy import sample
from adrnn_jax.base.task import Record, Solved
from adrnn_jax.base.verdict import WRONG, Verdict
from adrnn_jax.halting.stream import Answers
from adrnn_jax.supervised.examples import UNGRADED, Example
from adrnn_jax.supervised.inference import stop_record
from adrnn_jax.supervised.network import Network, StepLimit
from adrnn_jax.supervised.task import Supervised
from adrnn_jax.vision.pictures import png

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STEPS_DRAWN = {1: 256, 2: 8, 3: 8}  # by the axes of positions
BARELY = 1.6  # times the margin: an answer that leads by less is worth training on
MOST_WORK = 2**24  # positions times steps, for the report's curve, which runs without tiles


class Answering(Supervised):
    """A subclass reads the data, and names the network."""

    validates_on_all = True  # since `sure` counts what was validated

    @property
    @abc.abstractmethod
    def layout(self) -> Any: ...

    @property
    def step_limit(self) -> StepLimit:
        halting = self.config.halting
        return StepLimit(0, halting.steps_per_side, halting.steps_per_position, self.layout.axes)

    @property
    def checks(self) -> Checks:
        evidence = Evidence(**((self.verdict and self.verdict.evidence) or {}))
        return Checks(
            self.layout, self.config.readout.sure_margin, self.verdict, evidence, self.answer_each
        )

    def _answered(
        self, model: Network, xs: Sequence[np.ndarray], max_steps: int | None, **options: Any
    ) -> list[tuple[Answers, Doubt]]:
        """Inputs of one shape run together, wherever they stand."""
        order = sorted(range(len(xs)), key=lambda i: xs[i].shape)
        answers = list(self.answer(model, xs := [xs[i] for i in order], max_steps, **options))
        doubts = self.checks.doubts(model, xs, answers, **options)
        return [(answers[i], doubts[i]) for i in np.argsort(order)]

    def score(
        self, model: Network, examples: Sequence[Example], max_steps: int | None, **options: Any
    ) -> list[Record]:
        checks = self.checks

        def record(example: Example, answer: Answers, doubt: Doubt) -> Record:
            found, sure = self.outcome(model, answer, example), not doubt.reason
            lead = checks.lead(answer.output)[example.y != UNGRADED].min(initial=np.inf)
            found |= {"_clear": lead >= checks.margin, "_barely": lead < BARELY * checks.margin}
            wrong = bool(sure and not found["correct"])
            return found | {"sure": sure, "sure_but_wrong": wrong}

        answered = self._answered(model, [one.x for one in examples], max_steps, **options)
        return [record(one, *pair) for one, pair in zip(examples, answered, strict=True)]

    def passes(self, record: Record) -> bool:
        return super().passes(record) and record["_clear"]

    def conclude(
        self,
        model: Network,
        verdict: Verdict,
        scored: Sequence[tuple[Example, Record]],
        train: Sequence[Example],
    ) -> Verdict:
        examples, records = zip(*scored, strict=True)
        if not verdict.passed:
            trained = self.score(model, list(sample(train, TRIALS)), None)
            said = advice.after_failing(verdict, self.config, records, trained, len(train))
            return verdict._replace(advice=said)
        shapes = collections.Counter(one.x.shape[: self.layout.axes] for one in examples)
        sizes = [[max(sides), n, n * math.prod(sides)] for sides, n in sorted(shapes.items())]
        evidence = Evidence(self.layout.longest, sizes, (verdict.misses or {}).get(WRONG, 0))
        trials = sorted(examples[:TRIALS], key=lambda one: one.x.shape)
        answers = list(self.answer(model, [one.x for one in trials], None))
        evidence = self.checks.calibrated(model, trials, answers, evidence)
        said = advice.after_passing(evidence, self.layout.axes)
        return verdict._replace(advice=said, evidence=evidence._asdict())

    def by_fixed_steps(
        self, model: Network, examples: Sequence[Example], steps: int
    ) -> dict[int, float]:
        work = steps * sum(math.prod(one.x.shape[: self.layout.axes]) for one in examples)
        return super().by_fixed_steps(model, examples, steps) if work <= MOST_WORK else {}

    def _labels(self, output: np.ndarray) -> np.ndarray:
        """With each class as its place in `layout.classes`."""
        return output.argmax(-1) if self.layout.answers == "classes" else output

    def _named(self, places: np.ndarray) -> np.ndarray:
        """Labels as the user numbers them."""
        return np.take(self.layout.classes, places) if self.layout.classes else places

    @property
    def plots(self) -> Any:
        """The module with `compare`, `plot_answer` and `plot_states`. Matplotlib loads slowly."""
        return importlib.import_module("adrnn_jax.arrays.plots")

    def comparison(self, model: Network, examples: Sequence[Example]) -> "Figure":
        xs = [example.x for example in examples]
        answers = [self._labels(answer.output) for answer in self.answer(model, xs, None)]
        return self.plots.compare(self.layout, xs, [example.y for example in examples], answers)

    def plot_answer(self, model: Network, x: Any, max_steps: int | None) -> "Figure":
        ((answer, doubt),) = self._answered(model, [x := self.one(x)], max_steps)
        return self.plots.plot_answer(self.layout, x, self._labels(answer.output), doubt.positions)

    def plot_states(self, model: Network, x: Any, max_steps: int | None) -> "Figure":
        (answer,) = self.answer(model, [x := self.one(x)], max_steps)
        steps = np.linspace(1, answer.steps.max(), STEPS_DRAWN[self.layout.axes])
        steps = np.unique(steps.round().astype(np.int32))
        states = np.float32(self.after_steps(model, x, steps, decoded=False))
        shaped = states.reshape(len(steps), *x.shape[: self.layout.axes], -1)
        return self.plots.plot_states(self.layout, x, steps.tolist(), shaped)

    def one(self, source: Any) -> Any:
        """A single input, from a file or a value, as the network takes it."""
        if isinstance(x := files.load(source) if isinstance(source, Path) else source, dict):
            raise ValueError("holds several arrays; give one input as an .npy, or use evaluate")
        x = files.as_array(x, "it")
        with contextlib.suppress(ValueError):
            if x.ndim > self.layout.axes and len(x) == 1:  # a batch of one
                return self.layout.input(x[0], "it")
        return self.layout.input(x, "it")

    def said(self, given: Any, answer: Answers, doubt: Doubt) -> dict[str, Any]:
        """Of the input that the user has `given`."""
        y = np.asarray(self._named(self._labels(answer.output)))
        sure = {"sure": not doubt.reason, "why_not_sure": doubt.reason, "doubt": doubt.positions}
        return stop_record(answer) | {"y": y} | sure

    def predict(
        self, model: Network, x: Any, max_steps: int | None, **options: Any
    ) -> dict[str, Any]:
        given = x if files.is_list(x) else np.atleast_1d(files.as_array(x, "x"))
        if not len(given):
            raise ValueError("x has no example; give one or more")
        xs = [self.layout.input(one, f"x[{i}]") for i, one in enumerate(given)]
        answered = zip(given, self._answered(model, xs, max_steps, **options), strict=True)
        said = [self.said(one, *pair) for one, pair in answered]
        ragged = ("y", "doubt") if files.is_list(x) and not self.layout.one_label else ()
        return {
            key: (list if key in ragged else np.array)([one[key] for one in said])
            for key in ("y", "sure", "steps", "why_not_sure", "doubt")
        }

    def solve(self, model: Network, source: Any, max_steps: int | None, **options: Any) -> Solved:
        layout, x = self.layout, self.one(source)
        answer, search = self.watch(model, x, max_steps, **options)
        (doubt,) = self.checks.doubts(model, [x], [answer], **options)
        line: dict[str, Any] = self.said(source, answer, doubt) | {"shape": list(x.shape)}
        frames = self.frames(x, list(search.values()))
        if layout.one_label:
            probability = float(scipy.special.softmax(answer.output).max())
            line |= {"label": int(line["y"]), "probability": probability}
        elif self.config.halting.rule != "rest":  # ACT's answer mixes its steps
            frames.append(self.frame(x, answer.output.argmax(-1) / (len(layout.classes) - 1)))
        written = {
            "answer.npy": files.npy(line["y"]),
            "answer.png": png(frames[-1]),
            "search.gif": gif(frames),
        }
        if doubt.reason:
            written["doubt.npy"] = files.npy(doubt.positions)
        return [(line, written)]

    def program(self, model: Network) -> tuple[Callable[..., dict[str, Array]], tuple]:
        infer, shapes = super().program(model)
        sure = self.checks.exported(model)

        def checked(x: Any, max_steps: Array) -> dict[str, Array]:
            out = infer(x, max_steps)
            out["sure"] = sure(x, out["logits"], out["steps"], out["halted"])
            return out if self.layout.classes else {"y": out.pop("logits")} | out

        return checked, shapes
