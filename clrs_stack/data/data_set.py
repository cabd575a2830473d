"""DFS traces for TensorFlow Datasets, and as `.jsonl`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from tqdm import tqdm

from clrs_stack import traces
from clrs_stack.algorithms.dfs import DFS
from clrs_stack.data.families import TEST, TRAIN, sample
from clrs_stack.graphs import Graph

NODES = {f"n_{n}": n for n in (4, 8, 16, 24, 32, 96)}
SPLITS = {"train": (TRAIN, "paper_train"), "test": (TEST, "paper")}


class Builder(tfds.core.GeneratorBasedBuilder):
    """Traces of recursive depth-first search (Jürß and Jayalath, 2023), made on this machine."""

    name = "dfs_traces"
    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar = [tfds.core.BuilderConfig(name=name) for name in NODES]
    sizes = {"train": 10_000, "test": 1000}  # noqa: RUF012

    def _info(self) -> tfds.core.DatasetInfo:
        n = NODES[self.builder_config.name]
        shapes = {"adjacency": (n, n), "pi": (n,), "color": (3 * n, n)}
        hints = dict.fromkeys([*DFS.spec.pointers, *DFS.spec.scalars, "stack_op"], (3 * n,))
        tensors = {
            name: tfds.features.Tensor(shape=shape, dtype=np.int32, encoding="zlib")
            for name, shape in (shapes | hints).items()
        }
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(tensors), disable_shuffling=True
        )

    def _split_generators(self, _: object) -> dict[str, Iterator]:
        return {split: self._generate_examples(split) for split in self.sizes}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        n, (stream, family) = NODES[self.builder_config.name], SPLITS[split]
        for index in range(self.sizes[split]):
            graph, adjacency = sample((0, stream, n), index, family, n), np.zeros((n, n))
            adjacency[*graph.edges.T] = 1
            record = {"adjacency": adjacency, "pi": traces.true_answer(DFS, graph)} | traces.trace(
                DFS, graph
            )
            yield index, {name: values.astype(np.int32) for name, values in record.items()}


def decode(record: dict[str, Any]) -> Graph:
    return Graph.of(len(record["adjacency"]), np.argwhere(record["adjacency"]))


def write_original(builder: Builder, split: str, folder: Path) -> None:
    with (folder / "traces.jsonl").open("w") as file:
        for _, record in tqdm(
            builder._generate_examples(split), total=builder.sizes[split], unit="graph"
        ):
            graph = decode(record)
            hints = {name: x.tolist() for name, x in record.items() if name != "adjacency"}
            print(json.dumps({"n": graph.n, "edges": graph.edges.tolist()} | hints), file=file)
