"""PathFinder for TensorFlow Datasets, and in the original folder layout."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image
from tqdm import tqdm

from adrnn_jax.pathfinder import generator, tracing
from adrnn_jax.supervised.examples import TEST, TRAIN, Example

LENGTHS = {f"length_{length}": length for length in (9, 14, 18, 21, 24, 30, 36)}
FOLDER_SIZE = 1000


class Builder(tfds.core.GeneratorBasedBuilder):
    """PathFinder images (Linsley et al., 2018), made on this machine."""

    name = "pathfinder"
    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar = [tfds.core.BuilderConfig(name=name) for name in LENGTHS]
    sizes = {"train": 700_000, "test": 100_000}  # noqa: RUF012

    def _info(self) -> tfds.core.DatasetInfo:
        def tensor(dtype: Any, *shape: int) -> tfds.features.Tensor:
            return tfds.features.Tensor(shape=shape, dtype=dtype, encoding="zlib")

        length = LENGTHS[self.builder_config.name]
        canvas = generator.canvas_for(length)
        paddles = 2 * length + generator.clutter(canvas)
        features = {
            "image": tensor(np.uint8, canvas, canvas, 1),
            "label": np.int64,
            "length": np.int64,
            "centres": tensor(np.float32, paddles, 2),
            "order": tensor(np.float32, paddles),
        }
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, _: object) -> dict[str, Iterator]:
        return {split: self._generate_examples(split) for split in self.sizes}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        length = LENGTHS[self.builder_config.name]
        canvas, stream = generator.canvas_for(length), {"train": TRAIN, "test": TEST}[split]
        for index in range(self.sizes[split]):
            scene = generator.sample((0, stream, length), index, length, canvas)
            record = {
                "image": generator.draw(scene)[..., None],
                "label": int(scene.connected),
                "length": length,
            }
            yield index, record | tracing.labels(scene, 2 * length + generator.clutter(canvas))


def decode(record: dict[str, Any]) -> Example:
    aids = {key: record[key] for key in ("centres", "order")}
    return Example(record["image"], record["label"], record["length"], aids)


def write_original(builder: Builder, split: str, folder: Path) -> None:
    (folder / "metadata").mkdir()
    records = tqdm(builder._generate_examples(split), total=builder.sizes[split], unit="image")
    for part, members in itertools.groupby(records, lambda item: item[0] // FOLDER_SIZE):
        (folder / f"imgs/{part}").mkdir(parents=True)
        rows = []
        for index, record in members:
            Image.fromarray(record["image"][..., 0]).save(
                folder / f"imgs/{part}/sample_{index}.png"
            )
            rows.append(
                [
                    f"imgs/{part}",
                    f"sample_{index}.png",
                    index,
                    record["label"],
                    1.8,
                    record["length"],
                ]
            )
        np.save(folder / f"metadata/{part}.npy", np.array(rows, str))
