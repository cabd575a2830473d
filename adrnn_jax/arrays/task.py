"""A user's arrays as a supervised task."""

import collections
import functools
import importlib
import json
import math
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from adrnn_jax.arrays import files, invariants, pictures
from adrnn_jax.arrays.answering import Answering
from adrnn_jax.arrays.files import Part, Row
from adrnn_jax.arrays.keys import KEYS
from adrnn_jax.arrays.layout import SIDES, Layout
from adrnn_jax.arrays.links.layout import LinkLayout
from adrnn_jax.arrays.links.problems import NAMED
from adrnn_jax.arrays.network import ArrayLabelHead, ArrayStem, RowHead, agreeing_votes
from adrnn_jax.base.files import listed
from adrnn_jax.base.lazy import sample
from adrnn_jax.base.task import Facts, Requirements, Sets
from adrnn_jax.cells import POSITION_AXES
from adrnn_jax.halting.rules.base import HaltingRule
from adrnn_jax.layers.neighbourhoods import Outline
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.examples import UNGRADED, Example
from adrnn_jax.supervised.heads import Head, PositionHead
from adrnn_jax.supervised.network import Network
from adrnn_jax.vision.pictures import Rgb

SURVEYED = 2**19  # positions, for the symmetries; one label says less, so then five times as many
FOR_A_RULE = 4096  # training examples
MOST_MOVING = 12  # symbols; the cell that moves them has a table of their pairs
SUBCLASSES = {  # by a fact that only they have. They are named, since they import this module
    "answers": "adrnn_jax.arrays.links.task:Linked",
    "rule": "adrnn_jax.arrays.automata.task:Extracted",
}


def padded(example: Example, size: Sequence[int], blank: float = UNGRADED) -> Example:
    sides = example.x.shape[: len(size)]
    after = [(0, most - side) for most, side in zip(size, sides, strict=True)]
    x = np.pad(example.x, after + [(0, 0)] * (example.x.ndim - len(size)))
    y = np.pad(example.y, after, constant_values=blank) if example.y.ndim else example.y
    return example._replace(x=x, y=y, aids={"mask": np.pad(np.ones(sides, bool), after)})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _examples(layout: Any, items: Sequence[Row]) -> list[Example]:
    parts = {part.suffix: layout.checked(part) for part in files.parts_of(items)}

    def example(row: Row) -> Example:
        (x, y, suffix, _), i = parts[row.part.suffix], row.number
        return Example(x[i], y[i], max(x[i].shape[: layout.axes]), name=f"x{suffix}[{i}]")

    return list(map(example, items))


class Arrays(Answering):
    """It reads every kind of data, and itself learns classes on rows, grids and volumes."""

    config_keys, difficulty, held_out_name = shared.KEYS | KEYS, "size", "val"

    @classmethod
    def for_facts(cls, facts: Facts) -> type["Arrays"]:
        return next((pkgutil.resolve_name(SUBCLASSES[x]) for x in SUBCLASSES if x in facts), cls)

    @functools.cached_property
    def layout(self) -> Any:
        """Until the data has been read, any layout that suits the cell will do."""
        known: dict[str, Any] = {"axes": max(POSITION_AXES.get(self.config.cell.name) or [2])}
        for key, value in self.facts.items():  # as tuples, since the stem holds it as static
            known[key] = _frozen(value)
        return Layout(**known)

    @property
    def axes(self) -> int:  # type: ignore[override]
        axes = self.layout.axes
        return axes if self.config.cell.name in POSITION_AXES else max(2, axes)

    @property
    def cells(self) -> list[str]:
        return ["latch", "relaxation"] if self.layout.axes == 3 else super().cells

    @property
    def attempts(self) -> Sequence[str]:
        """Each is adapted to the data, and some kinds of data have further ones."""
        layout, restarts = self.layout, self.config.restarts
        facts = {"directed": not invariants.is_isotropic(layout), "rows": layout.axes == 1}
        facts["one_label"] = layout.one_label
        adapted = " ".join(self.config.adapt[name] for name, holds in facts.items() if holds)
        last = () if facts["directed"] else restarts.for_isotropic or ()
        first, *later = (f"{adapted} {text}" for text in (*super().attempts, *last))

        def further(wanted: bool, texts: Sequence[str] | None) -> list[str]:
            symbols = len(layout.symbols or ())
            wanted = wanted and 0 < symbols <= MOST_MOVING and layout.axes < 3
            return [f"{text} cell.features={symbols + 1}" for text in texts or () if wanted]

        cancelling = further(facts["rows"] and layout.one_label, restarts.for_cancelling)
        return [*further(layout.conserves, restarts.for_moving), first, *cancelling, *later]

    @property
    def by_position(self) -> bool:  # type: ignore[override]
        return self.config.halting.by_position

    @property
    def input_shape(self) -> str:  # type: ignore[override]
        return ", ".join([SIDES[self.layout.axes - 1], *map(str, self.layout.channels)])

    @property
    def input_type(self) -> Any:  # type: ignore[override]
        return np.int32 if self.layout.symbols else np.float32

    def requirements(self) -> Requirements:
        config, layout = self.config, self.layout
        if self.facts or config.cell.name != "path":  # the data decides
            yield from super().requirements()
        layers = config.stem.layers or ()
        pointwise = layout.axes < 3 or all(row[1] == 1 for row in layers)
        yield "stem.layers", pointwise, "layers of kernel size 1, for volumes"
        yield "stem.layers", all(row[0] == 1 for row in layers), "layers of stride 1"
        alone = not (config.train.problem and config.train.data)
        yield "train.problem", alone, "left out if you bring data"
        yield "train.data_from", not config.train.data_from, "0, as there is no generator"
        yield "train.tie_turns", layout.axes == 2 or not self.ties_turns, "False except on grids"
        whole = layout.one_label or config.halting.rule == "rest"
        yield (
            "halting.by_position",
            not (whole and self.by_position),
            "False for one label, or rest",
        )

    def stem(self, rngs: nnx.Rngs) -> ArrayStem:
        stem = self.config.stem
        return ArrayStem(self.layout, self.axes, stem.layers or (), stem.bins, rngs)

    def layer(self, in_features: int, rngs: nnx.Rngs, **for_cell: Any) -> HaltingRule:
        volume = {"outline": Outline(directions=6)} if self.layout.axes == 3 else {}
        return super().layer(in_features, rngs, **volume | for_cell)

    def frame(self, x: np.ndarray, activity: np.ndarray) -> Rgb:
        return pictures.frame(self.layout, x, activity)

    def head(self, features: int, rngs: nnx.Rngs) -> Head:
        readout, classes = self.config.readout, len(self.layout.classes)
        head: ArrayLabelHead | PositionHead
        if self.layout.one_label:
            head = ArrayLabelHead(
                features, readout.features, classes=classes, pool=readout.pool, rngs=rngs
            )
        else:
            head = (RowHead if self.layout.axes == 1 else PositionHead)(
                features, classes, rngs=rngs
            )
            cell, axes = self.config.cell, self.layout.axes
            if cell.name == "latch" and cell.directional and axes > 1:
                head.conv.kernel[...] = agreeing_votes(head.conv.kernel[...], 2 * axes)
        last = head.dense if isinstance(head, ArrayLabelHead) else head.conv
        last.kernel[...] *= readout.initial_scale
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
        return dict(
            files.grouped(self.pack(NAMED[name].generator(self.config.train.seed), None, None))
        )

    def identity(self, item: Row) -> tuple[Any, np.ndarray]:
        """In the types that the network takes, so that the file's do not matter."""
        x, y = (array[item.number : item.number + 1] for array in item.part[:2])
        with np.errstate(all="ignore"):  # `survey` refuses what does not fit
            y = np.asarray(y)
            y = y.astype(np.int32 if np.array_equal(y, y.astype(np.int32)) else np.float32)
            if item.part.per != "position":
                return x[0][:4], y
            return x.astype(np.float32 if x.dtype.kind == "f" else np.int32), y

    def _answers(self, parts: Sequence[Part]) -> str:
        """Labels are often saved as floats."""
        ys = (np.concatenate(part.y, None) for part in parts if len(part.y) and part.y[0].ndim)
        numbers = any(y.dtype.kind == "f" and not np.isin(y, (-1, 0, 1)).all() for y in ys)
        told = self.facts.get("answers", "classes") if self.facts else self.config.train.answers
        return told or ("numbers" if numbers else "classes")

    def survey(self, train: Sequence[Row], sets: Sets) -> Facts:
        parts = files.parts_of(train)
        layout: Any
        if len({part.per == "position" for part in parts}) > 1:
            raise ValueError("has both graphs and arrays to train on; give one kind")
        if (answers := self._answers(parts)) == "classes" and parts[0].per == "position":
            layout = Layout.of(parts, self.facts.get("axes") or self.config.train.axes)
            layout = layout if self.facts else self._with_invariants(layout, train)
        else:
            layout = LinkLayout.of(parts, answers)._replace(tolerance=self.config.readout.tolerance)
        for rows in sets.values():
            for part in files.parts_of(rows):
                layout.checked(part)
        return json.loads(json.dumps(layout._asdict()))

    def _with_invariants(self, layout: Layout, train: Sequence[Row]) -> Layout:
        most = SURVEYED * (5 if layout.one_label else 1) / layout.longest**layout.axes
        examples = _examples(layout, sample(train, math.ceil(most)))
        return layout._replace(
            symmetries=invariants.symmetries(layout, examples),
            conserves=invariants.conserves(layout, examples),
        )

    def examples(self, items: Sequence[Row], training: bool) -> list[Example]:
        return _examples(self.layout, items)

    def describe(self, train: Sequence[Row], sets: Sets) -> str:
        layout, examples, lines = self.layout, self.examples(train, training=True), []
        for name, rows in {"train": train, **sets}.items():
            shapes = collections.Counter(row.part.x.shape[1:] for row in rows)
            lines.append(f"{name}: {listed(f'{n:,} of shape {x}' for x, n in shapes.items())}")

        def counted(arrays: list[np.ndarray], names: dict[int, Any]) -> str:
            values, counts = np.unique(np.concatenate(arrays, axis=None), return_counts=True)
            return listed(f"{names.get(x, x)} ({n:,})" for x, n in zip(values, counts, strict=True))

        kind = ("rows", "grids", "volumes")[layout.axes - 1]
        if layout.symbols:
            lines.append(f"x: {kind} of the symbols {counted([one.x for one in examples], {})}")
        else:
            means = listed(f"{x:.6g}" for x in layout.mean)
            lines.append(f"x: {kind} of floats, whose channels have the means {means}")
        names = dict(enumerate(layout.classes)) | {UNGRADED: "not graded"}
        each, classes = "example" if layout.one_label else "position", [one.y for one in examples]
        lines.append(f"y: for each {each}, one of the classes {counted(classes, names)}")
        borne = [invariants.Symmetry(*x).words(layout) for x in layout.symmetries]
        borne += ["symbols only move"] * layout.conserves
        return "\n".join(lines + [f"the data bears out: {'; '.join(borne)}"] * bool(borne))

    def padded(self, example: Example) -> Example:
        return padded(example, self.layout.padded) if self.layout.padded else example

    def varied(self, example: Example, seed: Sequence[int]) -> Example:
        if not (self.config.train.symmetries and isinstance(self.layout, Layout)):
            return example
        return invariants.varied(self.layout, example, np.random.default_rng(seed))

    @property
    def hardenings(self) -> Sequence[str]:
        return self._extraction.hardenings(self.config, self.layout)

    @property
    def _extraction(self) -> Any:
        return importlib.import_module("adrnn_jax.arrays.automata.extraction")  # it needs an extra

    def extracted(self, model: Network, train: Sequence[Example]) -> Facts:
        drawn = enumerate(sample(train, FOR_A_RULE))
        examples = [self.padded(self.varied(x, (self.config.seed, i))) for i, x in drawn]
        cap = self.default_cap(examples[0].x)
        return {"rule": self._extraction.extract(model, self.layout, cap, examples).to_json()}

    def training_examples(self, *arguments: Any) -> list[Example]:
        return list(map(self.padded, super().training_examples(*arguments)))
