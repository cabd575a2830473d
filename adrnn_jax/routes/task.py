"""Shortest routes as a task for the trainer."""

import functools
import importlib
import zlib
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from adrnn_jax.base.lazy import Lazy, mapped
from adrnn_jax.base.task import Requirements
from adrnn_jax.layers.conv import Maps
from adrnn_jax.mazes.distances import fault
from adrnn_jax.mazes.formats import arrays, maze_hard
from adrnn_jax.mazes.generator import GREEN
from adrnn_jax.mazes.network import MazeStem
from adrnn_jax.mazes.solving import OPTIONS
from adrnn_jax.routes import grids, solving
from adrnn_jax.routes.arrows import ArrowReadout, follow, true_arrows
from adrnn_jax.routes.examples import blocks_of, example, from_maze_set, start_of
from adrnn_jax.routes.keys import KEYS
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.curriculum import Batch, Stage, harder
from adrnn_jax.supervised.examples import TEST, TRAIN, VALIDATION, Example
from adrnn_jax.supervised.network import Network, StepLimit
from adrnn_jax.supervised.stems import Stem
from adrnn_jax.supervised.task import Supervised
from adrnn_jax.training.objective import Grade
from adrnn_jax.vision.pictures import ORANGE, Rgb, tint

MARK_WEIGHTS = 2, 10  # of a block at the front, and of the start once reached, against any other


def test_example(seed: int, size: int, style: str, index: int, stream: int = TEST) -> Example:
    return example(
        grids.sample((seed, stream, size, zlib.crc32(style.encode())), index, size, style)
    )


class Routes(Supervised):
    config_keys = shared.KEYS | KEYS
    input_shape, difficulty = "rows, columns, 3", "route length (blocks)"

    def requirements(self) -> Requirements:
        yield from super().requirements()
        config = self.config
        yield "stem.layers", all(row[0] == 1 for row in config.stem.layers), "layers of stride 1"
        yield "test.sizes", all(size % 2 for size in config.test.sizes), "odd sizes"
        odd = all(stage["size"] % 2 for stage in config.train.curriculum)
        yield "train.curriculum", odd, "stages with odd sizes"
        if config.objective.get("front_weight") and self.has_halting_head:
            # Tied channels that come in fours would turn into each other.
            count = config.halting.head_features
            usable = count >= 2 and not (config.train.tie_turns and count % 4 == 0)
            yield (
                "halting.head_features",
                usable,
                "2 or more, and no multiple of 4, to mark the front",
            )

    def stem(self, rngs: nnx.Rngs) -> Stem:
        return MazeStem(1, self.config.stem.layers, rngs)

    def head(self, features: int, rngs: nnx.Rngs) -> ArrowReadout:
        return ArrowReadout(features, rngs)

    def training_example(self, stage: Stage, index: int, quantile: float) -> Example:
        style = self.config.train.styles[index % len(self.config.train.styles)]
        return example(grids.sample((self.config.seed, TRAIN), index, stage["size"], style))

    def grade(self, model: Network, batch: Batch, output: Maps, t: Array | None) -> Grade:
        """After step t the wave has come t − 1 moves, since the first step only finds the goals."""
        options, distance = self.config.objective, batch["distance"]
        is_start = (batch["x"] == np.array(GREEN)).all(-1)
        own = distance.max((1, 2), where=is_start, initial=-1)
        last = jnp.where(own < 0, distance.max((1, 2)) + 1, own)  # the wave arrives, or has died
        front = (last if t is None else jnp.full_like(last, t - 1))[:, None, None]

        def with_worst(errors: Float[Array, "batch rows columns"], share: float = 1) -> Array:
            # A route is as good as its worst block, and a rare mistake is lost in the mean.
            return errors.mean((1, 2)) + share * options.worst_weight * errors.max((1, 2))

        logits, arrows = (
            model.decode(output),
            true_arrows(distance) & (distance <= front)[..., None],
        )
        error = with_worst(nnx.softplus(2 - 2 * jnp.where(arrows, logits, -logits)).sum(-1) / 2)
        if t is not None and options.front_weight and hasattr(model.layer, "head"):
            marks = jnp.stack(
                [distance == front, is_start & (distance >= 0) & (distance <= front)], -1
            )
            misses = jnp.square(model.layer.head.conv(output)[..., :2] / 2 - marks)
            weights = jnp.where(marks, np.array(MARK_WEIGHTS), 1)
            error += options.front_weight * with_worst((weights * misses).sum(-1), 0.3)
        return Grade(error, ((logits > 0) == arrows).all((1, 2, 3)), front[:, 0, 0] >= last)

    @property
    def step_limit(self) -> StepLimit:
        return StepLimit(8, per_position=self.config.halting.steps_per_block)

    def record(self, model: Network, logits: np.ndarray, example: Example) -> dict[str, Any]:
        route = follow(logits > 0, start := start_of(example.x))
        return {
            "correct": np.array_equal(blocks_of(route, logits.shape), example.y),
            "shortest": not fault(route, start, (example.aids or {})["distance"]),
        }

    def test_sets(self) -> dict[str, Lazy]:
        test = self.config.test
        return {
            f"size {size}, {style}": Lazy(
                test.examples, functools.partial(test_example, test.seed, size, style)
            )
            for size in test.sizes
            for style in test.styles
        }

    def validation_sets(self) -> dict[str, Lazy]:
        stages, test = self.config.train.curriculum, self.config.test
        size = harder(max(stage["size"] for stage in stages), test.sizes, 12)
        make = functools.partial(test_example, test.seed, size, "mixed", stream=VALIDATION)
        return {f"size {size}": Lazy(test.examples, make)}

    def frame(self, image: np.ndarray, activity: np.ndarray) -> Rgb:
        return tint(image, activity * (image.min(-1) == 255) * solving.WAVE_TINT, ORANGE)

    def read(self, path: Path) -> Lazy:
        if path.is_dir() or path.suffix.lower() in (".npz", ".npy"):
            return mapped(from_maze_set, arrays.read_set(path))
        return mapped(lambda labelled: example(*labelled), maze_hard.read_set(path))

    def data_set(self) -> SimpleNamespace:
        mazes = importlib.import_module("adrnn_jax.mazes.data_set")
        return SimpleNamespace(
            Builder=mazes.Builder, decode=lambda x: from_maze_set(mazes.decode(x))
        )

    solve, solve_options = solving.solve, OPTIONS
