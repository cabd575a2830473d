"""The arrays task, once its data has turned out to be graphs, or to have numbers for answers."""

import functools
import importlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array

from adrnn_jax.arrays import task as arrays
from adrnn_jax.arrays.files import Row
from adrnn_jax.arrays.links import inference, pictures, solving
from adrnn_jax.arrays.links.features import Features
from adrnn_jax.arrays.links.layout import LinkLayout, Tables
from adrnn_jax.arrays.links.network import EMBEDDING, LinkedNetwork
from adrnn_jax.arrays.links.paths import PathNetwork
from adrnn_jax.arrays.links.pruning import pruned
from adrnn_jax.arrays.sure import Doubt
from adrnn_jax.base.files import listed
from adrnn_jax.base.lazy import sample
from adrnn_jax.base.task import RUNNING, Options, Requirements, Sets, Solved
from adrnn_jax.halting.stream import Answers
from adrnn_jax.supervised.curriculum import Batch, stacked
from adrnn_jax.supervised.examples import UNGRADED, Example
from adrnn_jax.supervised.heads import PositionHead, position_record
from adrnn_jax.training.objective import Grade
from adrnn_jax.vision.pictures import FRAMES, Rgb

PRUNING = 2**13  # positions of the training examples on which a model is made exact
MOST_DRAWN = 2**20  # positions and edges, in all the frames of a film


class Linked(arrays.Arrays):
    answer_each = staticmethod(inference.answer_each)  # type: ignore[assignment]

    @functools.cached_property
    def layout(self) -> LinkLayout:
        return LinkLayout.stored(self.facts)

    @property
    def cells(self) -> list[str]:
        return ["relaxation" if self.layout.classes else "path"]

    @property
    def attempts(self) -> Sequence[str]:
        restarts = self.config.restarts
        own = restarts.for_graphs if self.layout.classes else restarts.for_numbers
        return (own or [""])[: 1 + restarts.times]

    @property
    def solve_options(self) -> Options:  # type: ignore[override]
        return {**RUNNING, **solving.OPTIONS} if self.layout.is_graph else RUNNING

    @property
    def plots(self) -> Any:
        return importlib.import_module("adrnn_jax.arrays.links.plots")

    def requirements(self) -> Requirements:
        yield from super().requirements()
        config, paths, why = self.config, not self.layout.classes, "for graphs and numbers"
        yield "halting.rule", config.halting.rule == "rest", f"rest {why}"
        yield "objective.name", config.objective.name == "resting", f"resting {why}"
        yield "train.tie_turns", not self.ties_turns, f"False {why}"
        yield "state.spacing", not (paths and config.state.spacing), "0 for numbers and pointers"
        yield "dtype", config.dtype == "float32", f"float32 {why}"

    def build(self, rngs: nnx.Rngs) -> LinkedNetwork:
        layout, stem = self.layout, Features(self.layout, self.config.stem.derived)
        layer = self.layer(
            EMBEDDING if layout.classes else stem.features, rngs, outline=stem.outline
        )
        if not layout.classes:
            model: LinkedNetwork = PathNetwork(stem, layer, None, rngs)
        elif layout.one_label:
            model = LinkedNetwork(stem, layer, self.head(layer.cell.features, rngs), rngs)
        else:
            head = PositionHead(layer.cell.features, len(layout.classes), rngs=rngs)
            head.loss = self.config.readout.loss
            model = LinkedNetwork(stem, layer, head, rngs)
        model.step_limit = self.step_limit
        return model

    def describe(self, train: Sequence[Row], sets: Sets) -> str:
        layout, lines = self.layout, []
        kinds = [("nodes", layout.nodes), ("edges", layout.edges)]
        for kind, columns in kinds if layout.is_graph else [("positions", layout.nodes)]:
            said = (
                f"{x.name} ({'symbols ' + listed(x.symbols) if x.symbols else 'an amount'})"
                for x in columns
            )
            lines.append(f"x: the {kind} have " + ("; ".join(said) or "no features"))
        directed = [f"x: the graphs are {'un' * (not layout.directed)}directed"] * layout.is_graph
        answer = {"numbers": "a number", "pointers": "a pointer"}.get(layout.answers)
        answer = answer or f"one of the classes {listed(layout.classes)}"
        return "\n".join([*lines, *directed, f"y: for each {layout.per}, {answer}"])

    def padded(self, example: Example) -> Example:
        layout, x, y = self.layout, example.x, example.y
        blank = np.nan if layout.answers == "numbers" else UNGRADED
        if not layout.padded or not layout.is_graph:
            return arrays.padded(example, layout.padded, blank) if layout.padded else example
        nodes, edges = layout.padded
        if y.ndim:
            y = np.pad(
                y, (0, (edges if layout.per == "edge" else nodes) - len(y)), constant_values=blank
            )
        mask = np.arange(nodes) < len(x.nodes)
        return example._replace(x=inference.padded(x, nodes, edges), y=y, aids={"mask": mask})

    def grade(self, model: Any, batch: Batch, output: Array, t: Array | None) -> Grade:
        return model.grade(output, batch)

    def finished(self, model: Any, train: Sequence[Example]) -> Any:
        if self.layout.classes:
            return model
        count = max(4, PRUNING // self.layout.longest**self.layout.axes)
        return pruned(model, stacked(list(map(self.padded, sample(train, count)))))

    def unusable(self, output: np.ndarray) -> np.ndarray:
        """A number may be infinite."""
        return super().unusable(output) if self.layout.classes else np.isnan(output)

    def record(self, model: Any, logits: np.ndarray, example: Example) -> dict[str, Any]:
        if self.layout.classes:
            return super().record(model, logits, example)
        return position_record(self.layout.right(logits, example.y)[self.layout.graded(example.y)])

    def after_steps(
        self, model: Any, x: Any, steps: np.ndarray, decoded: bool = True
    ) -> np.ndarray:
        return np.asarray(inference.after_steps(model, x, steps)[decoded])

    def by_fixed_steps(
        self, model: Any, examples: Sequence[Example], steps: int
    ) -> dict[int, float]:
        """Each graph has a size of its own, which would be compiled."""
        return {} if self.layout.is_graph else super().by_fixed_steps(model, examples, steps)

    def watch(
        self, model: Any, x: Any, max_steps: int | None, frames: int = FRAMES, **options: Any
    ) -> tuple[Answers, dict[int, np.ndarray]]:
        """A second run gives the frames, which are its answers so far."""
        (answer,) = self.answer(model, [x], max_steps, **options)
        size = math.prod(x.shape[: self.layout.axes]) + len(getattr(x, "senders", ()))
        count = min(frames, max(4, MOST_DRAWN // size))
        steps = np.unique(np.linspace(0, answer.steps, count).round().astype(np.int32))
        outputs = [*self.after_steps(model, x, steps)[:-1], answer.output]
        return answer, dict(zip(steps.tolist(), map(self._labels, outputs), strict=False))

    def frames(self, x: Any, search: Sequence[np.ndarray]) -> list[Rgb]:
        return pictures.frames(self.layout, x, search)

    def one(self, source: Any) -> Any:
        if not self.layout.is_graph:
            return super().one(source)
        return self.layout.input(
            solving.read(self.layout, source) if isinstance(source, Path) else source, "it"
        )

    def said(self, given: Any, answer: Answers, doubt: Doubt) -> dict[str, Any]:
        """An undirected edge has one answer, as it has one place in the user's graph."""
        said = super().said(given, answer, doubt)
        if self.layout.per == "edge" and self.layout.graph(given, "x").doubled:
            y, doubt = (said[key].reshape(2, -1) for key in ("y", "doubt"))
            said |= {"y": y[0], "doubt": doubt[0] | doubt[1]}  # type: ignore[operator]
        return said

    def solve(self, model: Any, source: Any, max_steps: int | None, **options: Any) -> Solved:
        if not self.layout.is_graph:
            return super().solve(model, source, max_steps, **options)
        own = {name: options.pop(name) for name in solving.OPTIONS if name in options}
        graph = solving.read(self.layout, source, **own)
        ((line, written),) = super().solve(model, graph, max_steps, **options)
        return [(line | solving.by_name(self.layout, graph, line["y"]), written)]

    @property
    def input_shape(self) -> str:  # type: ignore[override]
        return (
            "1"
            if self.layout.is_graph
            else f"{arrays.SIDES[self.layout.axes - 1]}, {len(self.layout.nodes)}"
        )

    input_type = np.float32  # type: ignore[assignment]

    def program(self, model: Any) -> tuple[Callable[..., dict[str, Array]], tuple]:
        """For one graph: its tables of nodes and edges, its senders, its receivers and the cap."""
        infer, (x, cap) = super().program(model)
        if not self.layout.is_graph:
            return infer, (x, cap)

        def of_one(*arrays: Array) -> dict[str, Array]:
            out = infer(Tables(*(x[None] for x in arrays[:-1])), arrays[-1])
            return {key: x[0] for key, x in out.items()}

        nodes, edges = jax.export.symbolic_shape("nodes, edges")
        tables = (nodes, len(self.layout.nodes)), (edges, len(self.layout.edges))
        shapes = [jax.ShapeDtypeStruct(shape, np.float32) for shape in tables]
        return of_one, (*shapes, *[jax.ShapeDtypeStruct((edges,), np.int32)] * 2, cap)
