"""Mazes as a task for the trainer."""

import functools
import importlib
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from flax import nnx
from jaxtyping import Array

from adrnn_jax.base.lazy import Lazy
from adrnn_jax.base.task import Requirements
from adrnn_jax.layers.conv import Maps
from adrnn_jax.mazes import generator, pictures, solving
from adrnn_jax.mazes.formats import arrays
from adrnn_jax.mazes.keys import KEYS
from adrnn_jax.mazes.network import MazeStem, RouteHead, positions
from adrnn_jax.mazes.published import COLUMNS, ROWS
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.curriculum import Batch, Stage, harder
from adrnn_jax.supervised.examples import TEST, TRAIN, VALIDATION, Example
from adrnn_jax.supervised.network import Network, StepLimit
from adrnn_jax.supervised.task import Supervised
from adrnn_jax.training.objective import Grade
from adrnn_jax.vision.pictures import Rgb


def _odd(sizes: Sequence[int]) -> bool:
    return all(size % 2 for size in sizes)


def _example(maze: generator.Maze) -> Example:
    return arrays.example(generator.draw(maze), generator.solution(maze))


def test_example(seed: int, size: int, style: str, index: int, stream: int = TEST) -> Example:
    return _example(generator.sample((seed, stream, size), index, size, style, test=True))


class Mazes(Supervised):
    config_keys = shared.KEYS | KEYS
    input_shape, difficulty = "2 * rows + 6, 2 * columns + 6, 3", "route length (blocks)"
    columns, published = COLUMNS, ROWS

    def requirements(self) -> Requirements:
        yield from super().requirements()
        config = self.config
        yield "stem.layers", all(row[0] == 1 for row in config.stem.layers), "layers of stride 1"
        yield "test.sizes", _odd(config.test.sizes), "odd sizes"
        stages = (_odd(stage["sizes"]) for stage in config.train.curriculum)
        yield "train.curriculum", all(stages), "stages with odd sizes"

    def stem(self, rngs: nnx.Rngs) -> MazeStem:
        return MazeStem(self.config.stem.pitch, self.config.stem.layers, rngs)

    def head(self, features: int, rngs: nnx.Rngs) -> RouteHead:
        options = self.config.objective
        return RouteHead(features, options.margin, options.route_weight, rngs)

    def training_example(self, stage: Stage, index: int, quantile: float) -> Example:
        styles, size = self.config.train.styles, stage["sizes"][int(quantile * len(stage["sizes"]))]
        seed = self.config.seed, TRAIN
        maze = generator.sample(seed, index, size, styles[index % len(styles)], test=False)
        return _example(maze)

    def grade(self, model: Network, batch: Batch, output: Maps, t: Array | None) -> Grade:
        route = positions(batch["y"], self.config.stem.pitch)
        return super().grade(model, {"y": route}, output, t)

    @property
    def step_limit(self) -> StepLimit:
        return StepLimit(per_position=self.config.halting.steps_per_block / 4)

    def record(self, model: Network, logits: np.ndarray, example: Example) -> dict[str, Any]:
        return model.readout.record(logits, positions(example.y[None], self.config.stem.pitch)[0])

    def test_sets(self) -> dict[str, Lazy]:
        test = self.config.test
        return {
            f"size {size}, {style}".removesuffix(", original"): Lazy(
                test.examples, functools.partial(test_example, test.seed, size, style)
            )
            for style in test.styles
            for size in test.sizes
        }

    def validation_sets(self) -> dict[str, Lazy]:
        stages, test = self.config.train.curriculum, self.config.test
        size = harder(max(max(stage["sizes"]) for stage in stages), test.sizes, 6)
        make = functools.partial(test_example, test.seed, size, "original", stream=VALIDATION)
        return {f"size {size}": Lazy(test.examples, make)}

    def read(self, path: Path) -> Lazy:
        return arrays.read_set(path)

    def by_block(self, values: np.ndarray) -> np.ndarray:
        return values if self.config.stem.pitch == 2 else positions(values[None], 2)[0]

    def frame(self, image: np.ndarray, activity: np.ndarray) -> Rgb:
        return pictures.frame(image, generator.to_pixels(self.by_block(activity)))

    solve, solve_options = solving.solve, solving.OPTIONS

    def data_set(self) -> ModuleType:
        return importlib.import_module("adrnn_jax.mazes.data_set")
