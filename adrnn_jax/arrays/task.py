"""A user's arrays as a supervised task."""

import collections
import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import scipy
from flax import nnx
from jaxtyping import Array

from adrnn_jax.arrays import advice, files, pictures
from adrnn_jax.arrays.evidence import Evidence
from adrnn_jax.arrays.files import Row
from adrnn_jax.arrays.keys import KEYS
from adrnn_jax.arrays.layout import Layout
from adrnn_jax.arrays.network import ArrayLabelHead, ArrayStem, RowHead
from adrnn_jax.arrays.problems import PROBLEMS
from adrnn_jax.arrays.sure import TRIALS, Checks, Doubt, lead
from adrnn_jax.base.animation import gif
from adrnn_jax.base.files import listed
from adrnn_jax.base.lazy import sample
from adrnn_jax.base.task import Facts, Record, Requirements, Sets, Solved
from adrnn_jax.base.verdict import WRONG, Verdict
from adrnn_jax.cells import POSITION_AXES
from adrnn_jax.halting.stream import Answers
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.examples import UNGRADED, Example
from adrnn_jax.supervised.heads import Head, PositionHead
from adrnn_jax.supervised.inference import after_steps, stop_record
from adrnn_jax.supervised.network import Network, StepLimit
from adrnn_jax.supervised.task import Supervised
from adrnn_jax.vision.pictures import Rgb, png

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STEPS_DRAWN = {1: 256, 2: 8}  # of a row, and of a grid
MOST_WORK = 2**24  # positions times steps, for the report's curve, which runs without tiles


def _padded(example: Example, size: Sequence[int]) -> Example:
    sides = example.x.shape[: len(size)]
    after = [(0, most - side) for most, side in zip(size, sides, strict=True)]
    x = np.pad(example.x, after + [(0, 0)] * (example.x.ndim - len(size)))
    y = np.pad(example.y, after, constant_values=UNGRADED) if example.y.ndim else example.y
    return example._replace(x=x, y=y, aids={"mask": np.pad(np.ones(sides, bool), after)})


class Arrays(Supervised):
    config_keys, difficulty, held_out_name = shared.KEYS | KEYS, "size", "val"
    validates_on_all = True  # since `sure` counts what was validated

    @functools.cached_property
    def layout(self) -> Layout:
        """Until the data has been read, any layout that suits the cell will do."""
        known: dict[str, Any] = {"axes": max(POSITION_AXES.get(self.config.cell.name, [2]))}
        for key, value in self.facts.items():  # as tuples, since the stem holds it as static
            known[key] = tuple(value) if isinstance(value, list) else value
        return Layout(**known)

    @property
    def axes(self) -> int:  # type: ignore[override]
        return self.layout.axes if self.config.cell.name in POSITION_AXES else 2

    @property
    def by_position(self) -> bool:  # type: ignore[override]
        return self.config.halting.by_position

    @property
    def input_shape(self) -> str:  # type: ignore[override]
        sides = ("length", "height, width")[self.layout.axes - 1]
        return ", ".join([sides, *map(str, self.layout.channels)])

    @property
    def input_type(self) -> Any:  # type: ignore[override]
        return np.int32 if self.layout.symbols else np.float32

    def requirements(self) -> Requirements:
        yield from super().requirements()
        config, layout = self.config, self.layout
        yield "stem.layers", all(row[0] == 1 for row in config.stem.layers), "layers of stride 1"
        alone = not (config.train.problem and config.train.data)
        yield "train.problem", alone, "left out if you bring data"
        yield "train.data_from", not config.train.data_from, "0, as there is no generator"
        yield "train.tie_turns", layout.axes == 2 or not self.ties_turns, "False for rows"
        whole = layout.one_label or config.halting.rule == "rest"
        yield (
            "halting.by_position",
            not (whole and self.by_position),
            "False for one label, or rest",
        )

    def stem(self, rngs: nnx.Rngs) -> ArrayStem:
        return ArrayStem(self.layout, self.axes, self.config.stem.layers, rngs)

    def head(self, features: int, rngs: nnx.Rngs) -> Head:
        readout, classes = self.config.readout, len(self.layout.classes)
        head: Head
        if self.layout.one_label:
            head = ArrayLabelHead(
                features, readout.features, classes=classes, pool=readout.pool, rngs=rngs
            )
        else:
            head = (RowHead if self.layout.axes == 1 else PositionHead)(
                features, classes, rngs=rngs
            )
        head.loss = readout.loss
        return head

    def build(self, rngs: nnx.Rngs) -> Network:
        model = super().build(rngs)
        if size := self.layout.padded:  # a cell that takes no mask says so now, and not in training
            x = np.zeros((1, *size, *self.layout.channels), self.input_type)
            mask = np.ones((1, *size), bool)
            jax.eval_shape(lambda model: model(x, mask=mask, max_steps=1), model)
        return model

    def pack(self, x: Any, y: Any, val: Any) -> dict[str, np.ndarray]:
        return files.pack(x, y, val, self.config)

    def unpack(self, data: Any) -> list[Row]:
        return files.unpack(data, self.config)

    def read(self, path: Path) -> Sets:
        return dict(files.read_sets(path))

    def own_data(self) -> Sets | None:
        if not (name := self.config.train.problem):
            return None
        return dict(files.grouped(self.pack(PROBLEMS[name].make, None, None)))

    def identity(self, item: Row) -> tuple[np.ndarray, np.ndarray]:
        """In the types that the network takes, so that the file's do not matter."""
        x, y = (array[item.number : item.number + 1] for array in item.part[:2])
        with np.errstate(all="ignore"):  # `survey` refuses what does not fit
            return x.astype(np.float32 if x.dtype.kind == "f" else np.int32), y.astype(np.int32)

    def survey(self, train: Sequence[Row], sets: Sets) -> Facts:
        layout = Layout.of(files.parts_of(train))
        for rows in sets.values():
            for part in files.parts_of(rows):
                layout.checked(part)
        return layout._asdict()

    def examples(self, items: Sequence[Row], training: bool) -> list[Example]:
        parts = {part.suffix: self.layout.checked(part) for part in files.parts_of(items)}

        def example(row: Row) -> Example:
            (x, y, suffix), i = parts[row.part.suffix], row.number
            return Example(x[i], y[i], max(x[i].shape[: self.layout.axes]), name=f"x{suffix}[{i}]")

        return list(map(example, items))

    def describe(self, train: Sequence[Row], sets: Sets) -> str:
        layout, examples, lines = self.layout, self.examples(train, training=True), []
        for name, rows in {"train": train, **sets}.items():
            shapes = collections.Counter(row.part.x.shape[1:] for row in rows)
            lines.append(f"{name}: {listed(f'{n:,} of shape {x}' for x, n in shapes.items())}")

        def counted(arrays: list[np.ndarray], names: dict[int, Any]) -> str:
            values, counts = np.unique(np.concatenate(arrays, axis=None), return_counts=True)
            return listed(f"{names.get(x, x)} ({n:,})" for x, n in zip(values, counts, strict=True))

        kind = ("rows", "grids")[layout.axes - 1]
        if layout.symbols:
            lines.append(f"x: {kind} of the symbols {counted([one.x for one in examples], {})}")
        else:
            means = listed(f"{x:.6g}" for x in layout.mean)
            lines.append(f"x: {kind} of floats, whose channels have the means {means}")
        names = dict(enumerate(layout.classes)) | {UNGRADED: "not graded"}
        each, classes = "example" if layout.one_label else "position", [one.y for one in examples]
        return "\n".join(
            [*lines, f"y: for each {each}, one of the classes {counted(classes, names)}"]
        )

    def training_examples(self, *arguments: Any) -> list[Example]:
        examples, size = super().training_examples(*arguments), self.layout.padded
        return [_padded(example, size) for example in examples] if size else examples

    @property
    def step_limit(self) -> StepLimit:
        halting = self.config.halting
        return StepLimit(0, halting.steps_per_side, halting.steps_per_position, self.layout.axes)

    @property
    def checks(self) -> Checks:
        evidence = Evidence(**((self.verdict and self.verdict.evidence) or {}))
        return Checks(self.layout, self.config.readout.sure_margin, self.verdict, evidence)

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
        def record(example: Example, answer: Answers, doubt: Doubt) -> Record:
            found, sure = self.outcome(model, answer, example), not doubt.reason
            clear = lead(answer.output)[example.y != UNGRADED] >= self.config.readout.sure_margin
            wrong = bool(sure and not found["correct"])
            return found | {"sure": sure, "sure_but_wrong": wrong, "_clear": bool(clear.all())}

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

    def frame(self, x: np.ndarray, activity: np.ndarray) -> Rgb:
        return pictures.frame(self.layout, x, activity)

    def comparison(self, model: Network, examples: Sequence[Example]) -> "Figure":
        from adrnn_jax.arrays import plots  # Matplotlib loads slowly

        xs = [example.x for example in examples]
        answers = [answer.output.argmax(-1) for answer in self.answer(model, xs, None)]
        return plots.compare(self.layout, xs, [example.y for example in examples], answers)

    def plot_answer(self, model: Network, x: Any, max_steps: int | None) -> "Figure":
        from adrnn_jax.arrays import plots

        ((answer, doubt),) = self._answered(model, [x := self._one(x)], max_steps)
        return plots.plot_answer(self.layout, x, answer.output.argmax(-1), doubt.positions)

    def plot_states(self, model: Network, x: Any, max_steps: int | None) -> "Figure":
        from adrnn_jax.arrays import plots

        (answer,) = self.answer(model, [x := self._one(x)], max_steps)
        steps = np.linspace(1, answer.steps.max(), STEPS_DRAWN[self.layout.axes])
        steps = np.unique(steps.round().astype(np.int32))
        states = np.float32(after_steps(model, x[None], steps, decoded=False))
        shaped = states.reshape(len(steps), *x.shape[: self.layout.axes], -1)
        return plots.plot_states(self.layout, x, steps.tolist(), shaped)

    def _one(self, source: Any) -> np.ndarray:
        layout, x = self.layout, files.load(source) if isinstance(source, Path) else source
        if isinstance(x, dict):
            raise ValueError("holds several arrays; give one input as an .npy, or use evaluate")
        x = files.as_array(x, "it")
        batch_of_one = x.ndim == 1 + layout.axes + len(layout.channels) and len(x) == 1
        return layout.inputs(x if batch_of_one else x[None], "it")[0]

    def _said(self, answer: Answers, doubt: Doubt) -> dict[str, Any]:
        y = np.asarray(np.take(self.layout.classes, answer.output.argmax(-1)))
        sure = {"sure": not doubt.reason, "why_not_sure": doubt.reason, "doubt": doubt.positions}
        return stop_record(answer) | {"y": y} | sure

    def predict(
        self, model: Network, x: Any, max_steps: int | None, **options: Any
    ) -> dict[str, Any]:
        if files.is_list(x):
            named = ((f"x[{i}]", one) for i, one in enumerate(x))
            xs = [self.layout.inputs(files.as_array(one, at)[None], at)[0] for at, one in named]
        else:
            xs = list(self.layout.inputs(np.atleast_1d(files.as_array(x, "x")), "x"))
        said = [self._said(*pair) for pair in self._answered(model, xs, max_steps, **options)]
        ragged = ("y", "doubt") if files.is_list(x) and not self.layout.one_label else ()
        return {
            key: (list if key in ragged else np.array)([one[key] for one in said])
            for key in ("y", "sure", "steps", "why_not_sure", "doubt")
        }

    def solve(self, model: Network, source: Any, max_steps: int | None, **options: Any) -> Solved:
        layout, x = self.layout, self._one(source)
        answer, search = self.watch(model, x, max_steps, **options)
        (doubt,) = self.checks.doubts(model, [x], [answer], **options)
        line = self._said(answer, doubt) | {"shape": list(x.shape)}
        frames = [self.frame(x, activity) for activity in search.values()]
        if layout.one_label:
            probability = float(scipy.special.softmax(answer.output).max())
            line |= {"label": int(line["y"]), "probability": probability}
        else:  # ACT's answer mixes its steps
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

        def checked(x: Array, max_steps: Array) -> dict[str, Array]:
            out = infer(x, max_steps)
            return out | {"sure": sure(x, out["logits"], out["steps"], out["halted"])}

        return checked, shapes
