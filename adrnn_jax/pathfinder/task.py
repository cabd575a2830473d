"""PathFinder as a task for the trainer."""

import functools
import importlib
import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import optax
from flax import nnx
from jaxtyping import Array
from scipy.special import expit

from adrnn_jax.layers.conv import Maps
from adrnn_jax.lazy import Lazy
from adrnn_jax.pathfinder import files, generator, pictures, tracing
from adrnn_jax.pathfinder.keys import KEYS
from adrnn_jax.pathfinder.network import STEMS
from adrnn_jax.pathfinder.published import COLUMNS, ROWS
from adrnn_jax.training.objective import Grade
from adrnn_jax.vision import inference
from adrnn_jax.vision import keys as vision
from adrnn_jax.vision.classifier import Classifier
from adrnn_jax.vision.curriculum import Batch, Stage
from adrnn_jax.vision.examples import TEST, TRAIN, Example
from adrnn_jax.vision.network import Network
from adrnn_jax.vision.pictures import Rgb, Source, gif, name_of
from adrnn_jax.vision.task import VisionTask

log = logging.getLogger("adrnn")


def _fit(lengths: Sequence[int], canvas: int) -> bool:
    """Whether paths so long fit, without the generator starting over too often."""
    return 8 * max(lengths) <= canvas


def _test_example(seed: int, length: int, canvas: int, index: int) -> Example:
    scene = generator.sample((seed, TEST, length), index, length, canvas)
    return Example(generator.draw(scene)[..., None], scene.connected, length)


class PathFinder(VisionTask):
    config_keys = vision.KEYS | KEYS
    colours, sides, difficulty = 1, "height, width", "path length (paddles)"
    columns, published = COLUMNS, ROWS

    def requirements(self) -> Iterator[tuple[str, bool, str]]:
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

    def stem_and_readout(self, features: int, rngs: nnx.Rngs) -> tuple[Any, Classifier]:
        config, readout = self.config, self.config.readout
        stem = STEMS[config.stem.name](config.stem, rngs)
        traces = config.objective.tracing_weight > 0
        return stem, Classifier(
            features, readout.features, pool=readout.pool, traces=traces, rngs=rngs
        )

    def training_example(self, stage: Stage, index: int, quantile: float) -> Example:
        lengths, canvas = stage["lengths"], stage["canvas"]
        length = lengths[index // 2 % len(lengths)]  # each length gets both labels
        number = index - index % 2 if self.config.train.pairs else index
        scene = generator.sample((self.config.seed, TRAIN), number, length, canvas)
        scene = scene._replace(connected=index % 2 == 1)
        rows = 2 * max(lengths) + generator.clutter(canvas)
        aids = tracing.labels(scene, rows) if self.config.objective.tracing_weight else None
        return Example(generator.draw(scene)[..., None], scene.connected, length, aids)

    def grade(self, model: Network, batch: Batch, output: Maps, t: Array | None) -> Grade:
        options = self.config.objective
        logit = model.readout(output, batch["temperature"][0] if "temperature" in batch else None)
        error = optax.sigmoid_binary_cross_entropy(logit, batch["label"])
        correct = (logit > 0) == batch["label"]
        traces = t is not None and options.tracing_weight
        if traces and "order" not in batch and not self.config.train.init_from:
            log.warning("train.data has no tracing labels; the preset labels_only needs none")
        if t is None or not traces or "order" not in batch:
            return Grade(error, correct, correct)
        trace = model.readout.trace(output.astype(logit.dtype))[..., 0]
        stride, reach = math.prod(model.stem.strides), t * options.tracing_pace
        stray, traced = tracing.grade(trace, stride, batch["centres"], batch["order"], reach)
        # Then "connected" needs evidence, which comes when the two waves meet, halfway.
        graded = traced | (options.early_negatives & (batch["label"] == 0))
        return Grade(error * graded + options.tracing_weight * stray, correct, traced)

    def default_cap(self, image: np.ndarray) -> int:
        return self.config.halting.max_steps

    def record(self, logits: np.ndarray, example: Example) -> dict[str, Any]:
        correct = np.isfinite(logits) and (logits > 0) == example.label
        return {"correct": correct, "confidence": expit(abs(logits))}

    def test_sets(self) -> dict[str, Lazy]:
        test = self.config.test
        return {
            f"length {n}": Lazy(
                test.examples, functools.partial(_test_example, test.seed, n, test.canvas)
            )
            for n in test.lengths
        }

    def read(self, path: Path) -> Lazy:
        return files.read_folder(path)

    def frame(self, image: np.ndarray, activity: np.ndarray) -> Rgb:
        return pictures.frame(image, activity)

    def solve(
        self, model: Network, source: Source, max_steps: int | None, undirected: bool = False
    ) -> list[tuple[dict, dict]]:
        ink = pictures.read_ink(source, framed=True)
        image = pictures.zoomed(ink, pictures.zoom_for(ink, name_of(source), checked=True))
        answer, search = self.watch(model, image, max_steps)
        line, logit = inference.stop_record(answer), answer.output
        line |= {"connected": bool(logit > 0), "probability": float(expit(logit))}
        return [(line, {"search.gif": gif([self.frame(image, x) for x in search.values()])})]

    def data_set(self) -> ModuleType:
        return importlib.import_module("adrnn_jax.pathfinder.data_set")
