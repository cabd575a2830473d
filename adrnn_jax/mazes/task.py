"""Mazes as a task for the trainer."""

import functools
import importlib
import math
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array

from adrnn_jax import paper, watching
from adrnn_jax.conv import Maps
from adrnn_jax.mazes import files, generator, pictures, reading, routes
from adrnn_jax.mazes.generator import STYLES
from adrnn_jax.mazes.network import MazeStem, Route, positions
from adrnn_jax.models import Network
from adrnn_jax.objectives import Batch, Marks
from adrnn_jax.pictures import FRAMES, Rgb, gif, png
from adrnn_jax.vision import TEST, TRAIN, Example, Lazy, VisionTask, whole_numbers


def _odd(sizes: Any) -> bool:
    return whole_numbers(sizes, 3) and all(size % 2 for size in sizes)


def _example(maze: generator.Maze) -> Example:
    return files.example(generator.draw(maze), generator.solution(maze))


def test_example(seed: int, size: int, style: str, index: int) -> Example:
    return _example(generator.sample((seed, TEST, size), index, size, style, test=True))


class Mazes(VisionTask):
    stage_keys = frozenset({"sizes"})
    colours, sides, difficulty = 3, "2 * rows + 6, 2 * columns + 6", "route length (blocks)"
    columns, published = paper.MAZE_COLUMNS, paper.MAZES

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
        return MazeStem(self.config.stem.pitch, self.config.stem.layers, rngs), Route(
            features, rngs
        )

    def training_example(self, stage: dict, index: int, luck: float) -> Example:
        styles, size = self.config.train.styles, stage["sizes"][int(luck * len(stage["sizes"]))]
        seed = self.config.seed, TRAIN
        maze = generator.sample(seed, index, size, styles[index % len(styles)], test=False)
        return _example(maze)

    def mark(self, model: Network, features: Maps, batch: Batch, t: Array | None) -> Marks:
        logits, route = model.decode(features), positions(batch["label"], model.stem.pitch)
        options = self.config.objective
        if options.margin:
            # Cross-entropy pays for guesses from the look of a small maze, which mislead in a
            # large one. A hinge pays only for dropping a block that is surely off the route.
            errors = optax.hinge_loss(logits / options.margin, jnp.where(route, 1, -1))
        else:
            errors = optax.sigmoid_binary_cross_entropy(logits, route)
        error = (jnp.where(route, options.route_weight, 1) * errors).mean((1, 2))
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

    def _by_block(self, values: np.ndarray) -> np.ndarray:
        return values if self.config.stem.pitch == 2 else positions(values[None], 2)[0]

    def frame(self, image: np.ndarray, activity: np.ndarray) -> Rgb:
        return pictures.frame(image, generator.to_pixels(self._by_block(activity)))

    def solve(
        self, model: Network, path: Path, max_steps: int | None, **_: bool
    ) -> list[tuple[dict, dict]]:
        sheet = reading.read_maze(path)
        image = generator.draw(sheet.maze)
        logits, steps, halted = next(self.answer(model, [image], max_steps))
        marked = self._by_block(logits) > 0
        route = routes.in_order(marked, sheet.maze.start)
        answer = {
            "steps": int(steps),
            "halted": bool(halted),
            "route": [[y - sheet.origin, x - sheet.origin] for y, x in route],
            "valid": routes.is_shortest_route(route, sheet.maze),
        }
        search, zoom = (
            watching.film(model, image, steps, FRAMES).values(),
            pictures.frame_zoom(sheet),
        )
        frames = [pictures.over_sheet(sheet, self._by_block(x), zoom) for x in search]
        return [
            (
                answer,
                {"route.png": png(pictures.over_sheet(sheet, marked)), "search.gif": gif(frames)},
            )
        ]

    def data_set(self) -> ModuleType:
        return importlib.import_module("adrnn_jax.mazes.data_set")
