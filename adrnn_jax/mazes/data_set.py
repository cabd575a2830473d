"""Mazes for TensorFlow Datasets, and in the original folder layout."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from numpy.lib.format import open_memmap
from tqdm import tqdm

from adrnn_jax.mazes import generator
from adrnn_jax.mazes.formats.arrays import example
from adrnn_jax.supervised.examples import TEST, TRAIN, Example

SIZES = {f"size_{size}": size for size in (9, 15, 19, 25, 59, 201)}


class Builder(tfds.core.GeneratorBasedBuilder):
    """Mazes (Schwarzschild et al., 2021), made on this machine."""

    name = "mazes"
    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar = [tfds.core.BuilderConfig(name=name) for name in SIZES]
    sizes = {"train": 50_000, "test": 10_000}  # noqa: RUF012

    def _info(self) -> tfds.core.DatasetInfo:
        side = 2 * SIZES[self.builder_config.name] + 6
        shapes = {"image": (side, side, 3), "route": (side, side)}
        features = tfds.features.FeaturesDict(
            {
                k: tfds.features.Tensor(shape=shape, dtype=np.uint8, encoding="zlib")
                for k, shape in shapes.items()
            }
        )
        return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

    def _split_generators(self, _: object) -> dict[str, Iterator]:
        return {split: self._generate_examples(split) for split in self.sizes}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        size, test = SIZES[self.builder_config.name], split == "test"
        for index in range(self.sizes[split]):
            maze = generator.sample((0, TEST if test else TRAIN, size), index, size, test=test)
            yield (
                index,
                {"image": generator.draw(maze), "route": generator.solution(maze).astype(np.uint8)},
            )


def decode(record: dict[str, Any]) -> Example:
    return example(record["image"], record["route"])


def write_original(builder: Builder, split: str, folder: Path) -> None:
    count, side = builder.sizes[split], builder.info.features["route"].shape
    inputs = open_memmap(folder / "inputs.npy", "w+", np.uint8, (count, 3, *side))
    solutions = open_memmap(folder / "solutions.npy", "w+", np.uint8, (count, *side))
    for index, record in tqdm(builder._generate_examples(split), total=count, unit="maze"):
        inputs[index], solutions[index] = record["image"].transpose(2, 0, 1) > 0, record["route"]
