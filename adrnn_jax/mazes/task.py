"""Mazes as a task for the trainer."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array

from adrnn_jax.conv import Maps
from adrnn_jax.mazes import files, generator
from adrnn_jax.mazes.generator import STYLES
from adrnn_jax.mazes.network import MazeStem, Route, positions
from adrnn_jax.models import Network
from adrnn_jax.objectives import Batch, Marks
from adrnn_jax.vision import TEST, TRAIN, Example, Lazy, VisionTask, whole_numbers


def _odd(sizes: Any) -> bool:
    return whole_numbers(sizes, 3) and all(size % 2 for size in sizes)


def test_example(seed: int, size: int, style: str, index: int) -> Example:
    maze = generator.sample((seed, TEST, size), index, size, style, test=True)
    route = generator.solution(maze)
    return Example(generator.draw(maze), route, int(route.sum()) // 4)


class Mazes(VisionTask):
    stage_keys = frozenset({"sizes"})

    def requirements(self) -> Iterator[tuple[str, bool, str]]:
        yield from super().requirements()
        config = self.config
        yield "stem.pitch", config.stem.pitch in (1, 2), "1 for pixels or 2 for blocks"
        yield "stem.layers", all(row[0] == 1 for row in config.stem.layers), "layers of stride 1"
        yield "halting.steps_per_block", config.halting.steps_per_block > 0, "above 0"
        yield "test.sizes", _odd(config.test.sizes), "odd sizes from 3"
        for stage in config.train.curriculum:
            yield "train.curriculum", _odd(stage["sizes"]), "stages with odd sizes from 3"
        for key in ("train.styles", "test.styles"):
            known = len(config[key]) > 0 and all(style in list(STYLES) for style in config[key])
            yield key, known, f"a list from {', '.join(map(repr, STYLES))}"

    def ends(self, features: int, rngs: nnx.Rngs) -> tuple[MazeStem, Route]:
        return MazeStem(self.config.stem.pitch, self.config.stem.layers, rngs), Route(features, rngs)

    def training_example(self, stage: dict, index: int, rng: np.random.Generator) -> Batch:
        styles, size = self.config.train.styles, int(rng.choice(stage["sizes"]))
        seed = self.config.seed, TRAIN
        maze = generator.sample(seed, index, size, styles[index % len(styles)], test=False)
        return {"image": generator.draw(maze), "label": generator.solution(maze)}

    def mark(self, model: Network, features: Maps, batch: Batch, t: Array | None) -> Marks:
        logits, route = model.decode(features), positions(batch["label"], model.stem.pitch)
        weights = jnp.where(route, self.config.objective.route_weight, 1)
        error = (weights * optax.sigmoid_binary_cross_entropy(logits, route)).mean((1, 2))
        correct = ((logits > 0) == route).all((1, 2))
        return Marks(error, correct, correct)

    def default_cap(self, image: np.ndarray) -> int:
        return math.ceil(self.config.halting.steps_per_block * image[..., 0].size / 4)

    def grade(self, logits: np.ndarray, example: Example) -> dict[str, Any]:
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
        return files.read_set(path)
