"""Mazes as a task for the trainer."""

import functools
import importlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array

from adrnn_jax.layers.conv import Maps
from adrnn_jax.lazy import Lazy
from adrnn_jax.mazes import generator, pictures, solving
from adrnn_jax.mazes.formats import arrays
from adrnn_jax.mazes.keys import KEYS
from adrnn_jax.mazes.network import MazeStem, RouteReadout, positions
from adrnn_jax.mazes.published import COLUMNS, ROWS
from adrnn_jax.training.objective import Grade
from adrnn_jax.vision import keys as vision
from adrnn_jax.vision.curriculum import Batch, Stage
from adrnn_jax.vision.examples import TEST, TRAIN, Example
from adrnn_jax.vision.network import Network
from adrnn_jax.vision.pictures import Rgb
from adrnn_jax.vision.task import VisionTask


def _odd(sizes: Sequence[int]) -> bool:
    return all(size % 2 for size in sizes)


def _example(maze: generator.Maze) -> Example:
    return arrays.example(generator.draw(maze), generator.solution(maze))


def test_example(seed: int, size: int, style: str, index: int) -> Example:
    return _example(generator.sample((seed, TEST, size), index, size, style, test=True))


class Mazes(VisionTask):
    config_keys = vision.KEYS | KEYS
    colours, sides, difficulty = 3, "2 * rows + 6, 2 * columns + 6", "route length (blocks)"
    columns, published = COLUMNS, ROWS

    def requirements(self) -> Iterator[tuple[str, bool, str]]:
        yield from super().requirements()
        config = self.config
        yield "stem.layers", all(row[0] == 1 for row in config.stem.layers), "layers of stride 1"
        yield "test.sizes", _odd(config.test.sizes), "odd sizes"
        stages = (_odd(stage["sizes"]) for stage in config.train.curriculum)
        yield "train.curriculum", all(stages), "stages with odd sizes"

    def stem_and_readout(self, features: int, rngs: nnx.Rngs) -> tuple[MazeStem, RouteReadout]:
        stem = MazeStem(self.config.stem.pitch, self.config.stem.layers, rngs)
        return stem, RouteReadout(features, rngs)

    def training_example(self, stage: Stage, index: int, quantile: float) -> Example:
        styles, size = self.config.train.styles, stage["sizes"][int(quantile * len(stage["sizes"]))]
        seed = self.config.seed, TRAIN
        maze = generator.sample(seed, index, size, styles[index % len(styles)], test=False)
        return _example(maze)

    def grade(self, model: Network, batch: Batch, output: Maps, t: Array | None) -> Grade:
        logits, route = model.decode(output), positions(batch["label"], model.stem.pitch)
        options = self.config.objective
        if options.margin:
            # Cross-entropy pays for guesses from the look of a small maze, which mislead in a
            # large one. A hinge pays only for dropping a block that is surely off the route.
            errors = optax.hinge_loss(logits / options.margin, jnp.where(route, 1, -1))
        else:
            errors = optax.sigmoid_binary_cross_entropy(logits, route)
        error = (jnp.where(route, options.route_weight, 1) * errors).mean((1, 2))
        correct = ((logits > 0) == route).all((1, 2))
        return Grade(error, correct, correct)

    def default_cap(self, image: np.ndarray) -> int:
        return math.ceil(self.config.halting.steps_per_block * image[..., 0].size / 4)

    def record(self, logits: np.ndarray, example: Example) -> dict[str, Any]:
        route = positions(example.label[None], self.config.stem.pitch)[0]
        return {"correct": np.array_equal(logits > 0, route)}

    def test_sets(self) -> dict[str, Lazy]:
        test = self.config.test
        return {
            f"size {size}, {style}".removesuffix(", original"): Lazy(
                test.examples, functools.partial(test_example, test.seed, size, style)
            )
            for style in test.styles
            for size in test.sizes
        }

    def read(self, path: Path) -> Lazy:
        return arrays.read_set(path)

    def by_block(self, values: np.ndarray) -> np.ndarray:
        return values if self.config.stem.pitch == 2 else positions(values[None], 2)[0]

    def frame(self, image: np.ndarray, activity: np.ndarray) -> Rgb:
        return pictures.frame(image, generator.to_pixels(self.by_block(activity)))

    solve = solving.solve

    def data_set(self) -> ModuleType:
        return importlib.import_module("adrnn_jax.mazes.data_set")
