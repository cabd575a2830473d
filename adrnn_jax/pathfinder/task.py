"""PathFinder as a task for the trainer."""

import functools
import importlib
import math
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import optax
from flax import nnx
from jaxtyping import Array
from scipy.special import expit

from adrnn_jax import paper, watching
from adrnn_jax.conv import Maps
from adrnn_jax.models import Network, Stem
from adrnn_jax.objectives import Batch, Marks
from adrnn_jax.pathfinder import files, generator, pictures, tracing
from adrnn_jax.pathfinder.network import GaborStem, Verdict
from adrnn_jax.pictures import FRAMES, Rgb, gif
from adrnn_jax.vision import TEST, TRAIN, Example, Lazy, VisionTask, whole_numbers

STEMS = {
    "conv": lambda layers, rngs: Stem(1, layers, rngs),
    "gabor": lambda layers, rngs: GaborStem(*layers[0]),
}
SMALLEST_CANVAS = 72


def _room(lengths: Any, canvas: Any) -> bool:
    """Whether paths so long fit, without the generator starting over too often."""
    return (
        whole_numbers(lengths, 2)
        and whole_numbers([canvas], SMALLEST_CANVAS)
        and 8 * max(lengths) <= canvas
    )


def _test_example(seed: int, length: int, canvas: int, index: int) -> Example:
    scene = generator.sample((seed, TEST, length), index, length, canvas)
    return Example(generator.draw(scene)[..., None], scene.connected, length)


class PathFinder(VisionTask):
    stage_keys = frozenset({"lengths", "canvas"})
    colours, sides, difficulty = 1, "height, width", "path length (paddles)"
    columns, published = paper.PATHFINDER_COLUMNS, paper.PATHFINDER

    def requirements(self) -> Iterator[tuple[str, bool, str]]:
        yield from super().requirements()
        config = self.config
        yield "stem.name", config.stem.name in STEMS, f"one of {', '.join(STEMS)}"
        for key in ("halting.max_steps", "readout.features"):
            yield key, config[key] >= 1, "at least 1"
        room = f"lengths from 2 to an eighth of the canvas, which is {SMALLEST_CANVAS} or more"
        yield "test.lengths", _room(config.test.lengths, config.test.canvas), room
        for stage in config.train.curriculum:
            yield (
                "train.curriculum",
                _room(stage["lengths"], stage["canvas"]),
                f"stages with {room}",
            )
        learned = config.stem.name == "conv" or not config.objective.tracing_weight
        yield "objective.tracing_weight", learned, "0 with the gabor stem"

    def ends(self, features: int, rngs: nnx.Rngs) -> tuple[Any, Verdict]:
        config = self.config
        stem = STEMS[config.stem.name](config.stem.layers, rngs)
        traces = config.objective.tracing_weight > 0
        return stem, Verdict(features, config.readout.features, traces, rngs)

    def training_example(self, stage: dict, index: int, luck: float) -> Example:
        lengths, canvas = stage["lengths"], stage["canvas"]
        length = lengths[index // 2 % len(lengths)]  # each length gets both labels
        scene = generator.sample((self.config.seed, TRAIN), index, length, canvas)
        aids = tracing.labels(scene, 2 * max(lengths) + generator.clutter(canvas))
        return Example(generator.draw(scene)[..., None], scene.connected, length, aids)

    def mark(self, model: Network, features: Maps, batch: Batch, t: Array | None) -> Marks:
        options = self.config.objective
        logit = model.decode(features)
        error = optax.sigmoid_binary_cross_entropy(logit, batch["label"])
        correct = (logit > 0) == batch["label"]
        if t is None or not options.tracing_weight or "order" not in batch:
            return Marks(error, correct, correct)
        trace = model.readout.trace(features.astype(logit.dtype))[..., 0]
        stride, reach = math.prod(model.stem.strides), t * options.tracing_pace
        stray, traced = tracing.mark(trace, stride, batch["centres"], batch["order"], reach)
        return Marks(error * traced + options.tracing_weight * stray, correct, traced)

    def default_cap(self, image: np.ndarray) -> int:
        return self.config.halting.max_steps

    def grade(self, logits: np.ndarray, example: Example) -> dict[str, Any]:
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
        self, model: Network, path: Path, max_steps: int | None, **_: bool
    ) -> list[tuple[dict, dict]]:
        ink = pictures.read_ink(path)
        image = pictures.zoomed(ink, pictures.zoom_for(ink, path))
        logit, steps, halted = next(self.answer(model, [image], max_steps))
        frames = [self.frame(image, x) for x in watching.film(model, image, steps, FRAMES).values()]
        verdict = {"connected": bool(logit > 0), "probability": float(expit(logit))}
        return [
            ({"steps": int(steps), "halted": bool(halted)} | verdict, {"search.gif": gif(frames)})
        ]

    def data_set(self) -> ModuleType:
        return importlib.import_module("adrnn_jax.pathfinder.data_set")
