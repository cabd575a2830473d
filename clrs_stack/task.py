"""Learning a recursive algorithm, as a task for the trainer."""

import functools
import importlib
import itertools
import math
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

from clrs_stack import files, graphs, inference, pictures, traces
from clrs_stack.algorithms import ALGORITHMS
from clrs_stack.exact import ExactNetwork
from clrs_stack.graphs import CLOCK, FAMILIES, TEST, TRAIN, Graph
from clrs_stack.layers import Lesson, Losses
from clrs_stack.mpnn import StackNetwork
from clrs_stack.stack import NOOP

NETWORKS: dict[str, Callable[..., Any]] = {"exact": ExactNetwork, "mpnn": StackNetwork}
MOST_TRAINING_NODES = 256  # a trace is padded to 3n steps of n² edges
RANGES = {"teacher_forcing": (0, 1), "painting": (0, 1), "rounding": (0, 1)}


def _counts(values: Sequence) -> bool:
    return len(values) > 0 and all(type(value) is int and value >= 1 for value in values)


class Recursion:
    difficulty = "nodes"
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
        config = self.config
        tables: dict[str, dict] = {"algorithm": ALGORITHMS, "model.name": NETWORKS}
        for key, table in tables.items():
            yield key, config[key] in table, f"one of {', '.join(table)}"
        for key, value in config.model.items():
            if not isinstance(value, str):
                least, most = RANGES.get(key, (1, math.inf))
                yield f"model.{key}", least <= value <= most, f"from {least} to {most}"
        for key in ("train.sizes", "test.sizes", "test.examples"):
            yield key, _counts(config[key]), "a list of whole numbers from 1"
        small = max(config.train.sizes) <= MOST_TRAINING_NODES
        yield "train.sizes", small, f"at most {MOST_TRAINING_NODES} each"
        paired = len(config.test.examples) == len(config.test.sizes)
        yield "test.examples", paired, "one count for each of test.sizes"
        for key in ("train.families", "test.families"):
            known = len(config[key]) > 0 and all(name in list(FAMILIES) for name in config[key])
            yield key, known, f"a list from {', '.join(map(repr, FAMILIES))}"

    def build(self, rngs: nnx.Rngs) -> Any:
        options = self.config.model.to_dict()
        return NETWORKS[options.pop("name")](self.algorithm, **options, rngs=rngs)

    def _size(self, step: int, rng: np.random.Generator) -> int:
        """One of `train.sizes` at random or, with `train.in_order`, each for an equal share."""
        train = self.config.train
        if train.get("in_order"):
            return train.sizes[step * len(train.sizes) // train.steps]
        return int(rng.choice(train.sizes))

    def batch(self, step: int, rows: range, examples: Sequence[Graph] | None) -> Lesson:
        seed, train = self.config.seed, self.config.train
        rng = np.random.default_rng([seed, CLOCK, step])
        seeds = rng.integers(2**31, size=train.batch_size, dtype=np.int32)
        n = max(graph.n for graph in examples) if examples else self._size(step, rng)
        if n > MOST_TRAINING_NODES:
            raise ValueError(f"has a graph of {n} nodes; train on at most {MOST_TRAINING_NODES}")
        nodes = graphs.bucket(n)

        def lesson(row: int) -> Lesson:
            index = step * train.batch_size + row
            family = train.families[index % len(train.families)]
            graph = examples[row] if examples else graphs.sample((seed, TRAIN), index, family, n)
            trace, steps = traces.padded_trace(self.algorithm, graph, nodes)
            return Lesson(graphs.padded(graph, nodes, nodes**2), trace, np.int32(steps), seeds[row])

        return jax.tree.map(lambda *leaves: np.stack(leaves), *map(lesson, rows))

    def loss(self, model: Any, batch: Lesson, step: Array) -> tuple[Array, Losses]:
        losses = {f"{name}_loss": x.mean() for name, x in jax.vmap(model.losses)(batch).items()}
        return jax.tree.reduce(jax.numpy.add, losses), losses

    def test_sets(self) -> dict[str, list[Graph]]:
        test = self.config.test
        sets = {
            f"{family}, n = {n}": [
                graphs.sample((test.seed, TEST, n, zlib.crc32(family.encode())), i, family, n)
                for i in range(count)
            ]
            for n, count in zip(test.sizes, test.examples, strict=True)
            for family in test.families
        }
        return sets | ({"CLRS-30 test": graphs.clrs30("test")} if test.clrs30 else {})

    def read(self, path: Path) -> list[Graph]:
        return files.read_set(path)

    def score(self, model: Any, examples: Sequence[Graph], max_steps: int | None) -> list[dict]:
        return [self._score(model, graph, max_steps) for graph in examples]

    def _score(self, model: Any, graph: Graph, max_steps: int | None) -> dict[str, Any]:
        last = inference.search(model, graph, max_steps)
        truth = traces.true_answer(self.algorithm, graph)
        return {
            "correct": (last.answer == truth).all(),
            "steps": last.steps,
            "halted": last.over,
            "difficulty": graph.n,
            "node_accuracy": (last.answer == truth).mean(),
        } | {
            f"{rule.__name__}_accuracy": (rule(graph) == truth).mean()
            for rule in self.algorithm.baselines
        }

    def solve(
        self, model: Any, path: Path, max_steps: int | None, undirected: bool
    ) -> list[tuple[dict, dict]]:
        solutions, named = [], files.read_named(path)
        for number, (graph, names) in enumerate(named, 1):
            if undirected:
                graph = Graph.of(graph.n, graphs.both_ways(graph.edges))
            last = inference.search(model, graph, max_steps)
            nodes = np.asarray(last.answer)
            pointed = [names[node] if node >= 0 else None for node in nodes]
            answer = ({"graph": number} if len(named) > 1 else {}) | {
                "steps": int(last.steps),
                "halted": bool(last.over),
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
        return importlib.import_module("clrs_stack.data_set")
