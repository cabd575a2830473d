"""PathFinder as a task for the trainer."""

import functools
import importlib
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numpy as np
import scipy
from flax import nnx
from jaxtyping import Array

from adrnn_jax.base.animation import gif
from adrnn_jax.base.lazy import Lazy, mapped
from adrnn_jax.base.task import Requirements, Solved
from adrnn_jax.layers.conv import Maps
from adrnn_jax.pathfinder import files, generator, pictures, tracing
from adrnn_jax.pathfinder.keys import KEYS
from adrnn_jax.pathfinder.network import STEMS, TracingHead
from adrnn_jax.pathfinder.published import COLUMNS, ROWS
from adrnn_jax.supervised import inference
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.curriculum import Batch, Stage, harder
from adrnn_jax.supervised.examples import TEST, TRAIN, VALIDATION, Example
from adrnn_jax.supervised.heads import LabelHead
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.stems import Stem
from adrnn_jax.supervised.task import Supervised
from adrnn_jax.training.objective import Grade
from adrnn_jax.vision.pictures import Source, name_of

log = logging.getLogger("adrnn")
ROOM = 8  # pixels of canvas for each paddle, or the generator starts over too often

_training_scene = functools.lru_cache(1)(generator.sample)  # the two of a pair share theirs


def _fit(lengths: Sequence[int], canvas: int) -> bool:
    return ROOM * max(lengths) <= canvas


def _example(seed: tuple[int, int], canvas: int, length: int, index: int) -> Example:
    scene = generator.sample((*seed, length), index, length, canvas)
    return Example(generator.draw(scene)[..., None], scene.connected, length)


class PathFinder(Supervised):
    config_keys = shared.KEYS | KEYS
    input_shape, difficulty = "height, width, 1", "path length (paddles)"
    columns, published = COLUMNS, ROWS

    def requirements(self) -> Requirements:
        yield from super().requirements()
        config = self.config
        room = "lengths of at most an eighth of the canvas"
        yield "test.lengths", _fit(config.test.lengths, config.test.canvas), room
        stages = (_fit(stage["lengths"], stage["canvas"]) for stage in config.train.curriculum)
        yield "train.curriculum", all(stages), f"stages with {room}"
        if config.stem.name == "gabor":  # its filters are fixed, and it resizes the picture
            without = "with stem.name=gabor"
            yield "objective.tracing_weight", not config.objective.tracing_weight, f"0 {without}"
            yield "train.tie_turns", not config.train.tie_turns, f"False {without}"

    def stem(self, rngs: nnx.Rngs) -> Stem:
        options = self.config.stem.to_dict()
        return STEMS[options.pop("name")](**options, rngs=rngs)

    def head(self, features: int, rngs: nnx.Rngs) -> LabelHead:
        readout, traces = self.config.readout, self.config.objective.tracing_weight
        head = TracingHead if traces else LabelHead
        return head(features, readout.features, pool=readout.pool, rngs=rngs)

    def training_example(self, stage: Stage, index: int, quantile: float) -> Example:
        lengths, canvas = stage["lengths"], stage["canvas"]
        length = lengths[index // 2 % len(lengths)]  # each length gets both labels
        number = index - index % 2 if self.config.train.pairs else index
        scene = _training_scene((self.config.seed, TRAIN), number, length, canvas)
        scene = scene._replace(connected=index % 2 == 1)
        rows = 2 * canvas // ROOM + generator.clutter(canvas)  # so stages can share a program
        aids = tracing.labels(scene, rows) if self.config.objective.tracing_weight else None
        return Example(generator.draw(scene)[..., None], scene.connected, length, aids)

    def grade(self, model: Network, batch: Batch, output: Maps, t: Array | None) -> Grade:
        options, plain = self.config.objective, super().grade(model, batch, output, t)
        traces = t is not None and options.tracing_weight
        if traces and "order" not in batch and not self.config.train.init_from:
            log.warning("train.data has no tracing labels; the preset labels_only needs none")
        if t is None or not traces or "order" not in batch:
            return plain
        trace = cast(TracingHead, model.readout).trace(output.astype(np.float32))[..., 0]
        stride, reach = math.prod(model.stem.strides), t * options.tracing_pace
        stray, traced = tracing.grade(trace, stride, batch["centres"], batch["order"], reach)
        # Then "connected" needs evidence, which comes when the two waves meet, halfway.
        graded = traced | (options.early_negatives & (batch["y"] == 0))
        return Grade(plain.error * graded + options.tracing_weight * stray, plain.correct, traced)

    def generated(self, stream: int, lengths: Sequence[int], canvas: int) -> dict[str, Lazy]:
        test = self.config.test
        make = functools.partial(_example, (test.seed, stream), canvas)
        return {f"length {n}": Lazy(test.examples, functools.partial(make, n)) for n in lengths}

    def test_sets(self) -> dict[str, Lazy]:
        return self.generated(TEST, self.config.test.lengths, self.config.test.canvas)

    def validation_sets(self) -> dict[str, Lazy]:
        if chosen := self.config.validation.length:
            return self.generated(VALIDATION, [chosen], generator.canvas_for(chosen))
        stages, test = self.config.train.curriculum, self.config.test
        length = harder(max(max(stage["lengths"]) for stage in stages), test.lengths, 2)
        return self.generated(VALIDATION, [length], max(test.canvas, ROOM * length))

    def read(self, path: Path) -> Lazy:
        return files.read_folder(path)

    def identity(self, item: files.Listed) -> tuple[np.ndarray, int]:
        """By its file, since decoding 700,000 pictures would take most of an hour."""
        return np.frombuffer(item.path.read_bytes(), np.uint8), item.label

    def examples(self, items: Sequence[files.Listed], training: bool) -> Lazy:
        return mapped(lambda item: item.example(), items)

    frame = staticmethod(pictures.frame)

    def solve(
        self, model: Network, source: Source, max_steps: int | None, **options: Any
    ) -> Solved:
        ink = pictures.read_ink(source, framed=True)
        image = pictures.zoomed(ink, pictures.zoom_for(ink, name_of(source), checked=True))
        answer, search = self.watch(model, image, max_steps, **options)
        line, logit = inference.stop_record(answer), answer.output
        line |= {"connected": bool(logit > 0), "probability": float(scipy.special.expit(logit))}
        return [(line, {"search.gif": gif([self.frame(image, x) for x in search.values()])})]

    def data_set(self) -> ModuleType:
        return importlib.import_module("adrnn_jax.pathfinder.data_set")
