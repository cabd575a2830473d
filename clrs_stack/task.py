"""Learning a recursive algorithm, as a task for the trainer."""

import functools
import importlib
import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array
from ml_collections import ConfigDict

from clrs_stack import graphs, pictures, traces
from clrs_stack.algorithms import ALGORITHMS
from clrs_stack.data import families, files
from clrs_stack.data.families import BATCH, TEST, TRAIN
from clrs_stack.graphs import Graph
from clrs_stack.keys import KEYS, MOST_TRAINING_NODES, OPTIONS
from clrs_stack.networks import NETWORKS, inference
from clrs_stack.networks.base import Losses, TracedGraph
from clrs_stack.stack import NOOP


class Recursion:
    config_keys, config_options, difficulty = KEYS, OPTIONS, "nodes"
    columns: ClassVar = {
        f"{name}, n = {n}": (metric, [f"paper, n = {n}"])
        for n in (32, 96)
        for name, metric in [("nodes", "node_accuracy"), ("graphs", "accuracy")]
    }
    # Jürß and Jayalath (2023). The node-level stack and n = 96 are from their follow-up.
    published: ClassVar = {
        "dfs, mpnn, graph": (89.1, None, 73.0, None),
        "dfs, mpnn, hint_only": (60.7, None, None, None),
        "dfs, mpnn, none": (64.0, None, 72.9, None),
        "dfs, mpnn, node": (100, None, 100, None),
    }

    def __init__(self, config: ConfigDict) -> None:
        self.config = config

    @property
    def algorithm(self) -> traces.Algorithm:
        return ALGORITHMS[self.config.algorithm]

    @property
    def label(self) -> str:
        model = self.config.model
        return f"{self.config.algorithm}, {model.name}, {model.get('stack', 'graph')}"

    def requirements(self) -> Iterator[tuple[str, bool, str]]:
        test = self.config.test
        yield "test.examples", len(test.examples) == len(test.sizes), "one for each of test.sizes"

    def build(self, rngs: nnx.Rngs) -> Any:
        options = self.config.model.to_dict()
        return NETWORKS[options.pop("name")](self.algorithm, **options, rngs=rngs)

    def _size(self, step: int, rng: np.random.Generator) -> int:
        """One of `train.sizes` at random or, with `train.in_order`, each for an equal share."""
        train = self.config.train
        if train.in_order:
            return train.sizes[step * len(train.sizes) // train.steps]
        return int(rng.choice(train.sizes))

    def batch(self, step: int, rows: range, examples: Sequence[Graph] | None) -> TracedGraph:
        seed, train = self.config.seed, self.config.train
        rng = np.random.default_rng([seed, BATCH, step])
        seeds = rng.integers(2**31, size=train.batch_size, dtype=np.int32)
        n = max(graph.n for graph in examples) if examples else self._size(step, rng)
        if n > MOST_TRAINING_NODES:
            raise ValueError(f"has a graph of {n} nodes; train on at most {MOST_TRAINING_NODES}")
        nodes = graphs.bucket(n)

        def traced(row: int) -> TracedGraph:
            index = step * train.batch_size + row
            family = train.families[index % len(train.families)]
            graph = examples[row] if examples else families.sample((seed, TRAIN), index, family, n)
            trace, steps = traces.padded_trace(self.algorithm, graph, nodes)
            return TracedGraph(
                graphs.padded(graph, nodes, nodes**2), trace, np.int32(steps), seeds[row]
            )

        return jax.tree.map(lambda *leaves: np.stack(leaves), *map(traced, rows))

    def loss(self, model: Any, batch: TracedGraph, step: Array) -> tuple[Array, Losses]:
        losses = {f"{name}_loss": x.mean() for name, x in jax.vmap(model.losses)(batch).items()}
        return jax.tree.reduce(jax.numpy.add, losses), losses

    def test_sets(self) -> dict[str, list[Graph]]:
        test = self.config.test
        sets = {
            f"{family}, n = {n}": [
                families.sample((test.seed, TEST, n, zlib.crc32(family.encode())), i, family, n)
                for i in range(count)
            ]
            for n, count in zip(test.sizes, test.examples, strict=True)
            for family in test.families
        }
        return sets | ({"CLRS-30 test": families.clrs30("test")} if test.clrs30 else {})

    def read(self, path: Path) -> list[Graph]:
        return files.read_set(path)

    def score(self, model: Any, examples: Sequence[Graph], max_steps: int | None) -> list[dict]:
        return [self._score(model, graph, max_steps) for graph in examples]

    def _score(self, model: Any, graph: Graph, max_steps: int | None) -> dict[str, Any]:
        last = inference.search(model, graph, max_steps)
        truth = traces.true_answer(self.algorithm, graph)
        return {
            **inference.stop_record(last),
            "correct": (last.answer == truth).all(),
            "difficulty": graph.n,
            "node_accuracy": (last.answer == truth).mean(),
        } | {
            f"{rule.__name__}_accuracy": (rule(graph) == truth).mean()
            for rule in self.algorithm.baselines
        }

    def solve(
        self, model: Any, path: Path, max_steps: int | None, undirected: bool
    ) -> list[tuple[dict, dict]]:
        solutions, named = [], files.read_graphs(path)
        for number, (graph, names) in enumerate(named, 1):
            if undirected:
                graph = Graph.of(graph.n, graphs.both_ways(graph.edges))
            last = inference.search(model, graph, max_steps)
            nodes = np.asarray(last.answer)
            pointed = [names[node] if node >= 0 else None for node in nodes]
            answer = ({"graph": number} if len(named) > 1 else {}) | {
                **inference.stop_record(last),
                self.algorithm.answer: dict(zip(names, pointed, strict=True)),
                "valid": self.algorithm.check(graph, nodes),
            }
            solutions.append((answer, {"forest.png": pictures.forest(nodes, names)}))
        return solutions

    def film(self, model: Any, graph: Graph) -> list[tuple[str, pictures.Rgb]]:
        steps = int(inference.search(model, graph).steps)
        colours, answers, depths = jax.device_get(
            inference.history(model, inference.in_bucket(graph), steps)
        )
        frames = [
            (
                f"step {t + 1}",
                pictures.search_frame(graph, colours[t, : graph.n], answers[t, : graph.n]),
            )
            for t in np.linspace(0, steps - 1, 6).round().astype(int)
        ]
        moves = (hints["stack_op"] - NOOP for hints in traces.snapshots(self.algorithm, graph))
        true = list(itertools.accumulate(moves, lambda depth, move: max(depth + move, 0)))
        return [*frames, ("the stack", pictures.depths(depths, np.array(true)))]

    def program(self, model: Any) -> tuple[Callable[..., dict[str, Array]], tuple]:
        nodes, edges = jax.export.symbolic_shape("nodes, edges")
        kinds = [((nodes,), bool), ((edges,), np.int32), ((edges,), np.int32), ((), np.int32)]
        shapes = tuple(jax.ShapeDtypeStruct(shape, dtype) for shape, dtype in kinds)
        return functools.partial(inference.from_edges, model), shapes

    def data_set(self) -> ModuleType:
        return importlib.import_module("clrs_stack.data.data_set")
