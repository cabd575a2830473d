"""Learning a recursive algorithm, as a task for the trainer."""

import functools
import importlib
import itertools
import logging
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array

from adrnn_jax.base.animation import gif
from adrnn_jax.base.lazy import sample
from adrnn_jax.base.task import RUNNING, Requirements, Solved, Task
from clrs_stack import animation, graphs, learnable, pictures, traces
from clrs_stack.algorithms import ALGORITHMS
from clrs_stack.data import families, files
from clrs_stack.data.families import BATCH, CLASSES, TEST, TRAIN, VALIDATION
from clrs_stack.graphs import Graph
from clrs_stack.keys import KEYS, MOST_TRAINING_NODES
from clrs_stack.named import NamedGraph, from_python
from clrs_stack.networks import NETWORKS, inference
from clrs_stack.networks.base import Losses, TracedGraph
from clrs_stack.stack import NOOP

log = logging.getLogger("adrnn")
CHECKED = 96  # inputs on which a table is tried before training
CHECKED_NODES = 12, 32  # the size that is always among them, and the most

COLUMNS = {
    f"{name}, n = {n}": (metric, [f"paper, n = {n}"])
    for n in (32, 96)
    for name, metric in [("nodes", "node_accuracy"), ("graphs", "accuracy")]
}
# Jürß and Jayalath (2023). The node-level stack and n = 96 are from their follow-up.
ROWS: dict[str, tuple[float | None, ...]] = {
    "dfs, mpnn, graph": (89.1, None, 73.0, None),
    "dfs, mpnn, hint_only": (60.7, None, None, None),
    "dfs, mpnn, none": (64.0, None, 72.9, None),
    "dfs, mpnn, node": (100, None, 100, None),
}


def _node_accuracy(outputs: traces.Outputs, truth: traces.Outputs) -> float:
    """Over each node's outputs, if there are any. A row that is rightly left blank is left out."""
    names = [name for name in outputs if np.ndim(outputs[name])] or list(outputs)
    said, true = (np.hstack([x[name] for name in names]) for x in (outputs, truth))
    counted = (said >= 0) | (true >= 0)
    return float((said == true)[counted].mean()) if counted.any() else 1.0


class Recursion(Task):
    config_keys, difficulty, tie_breaker = KEYS, "nodes", "node_accuracy"
    score_options = RUNNING
    solve_options = RUNNING | {
        "undirected": {"action": "store_true", "help": "follow a graph's edges both ways"},
        "column": {"metavar": "NAME", "help": "of a table, the one that holds the numbers"},
    }
    columns, published = COLUMNS, ROWS

    @functools.cached_property  # so that it goes with the task to a process that makes batches
    def algorithm(self) -> traces.Algorithm:
        return ALGORITHMS[self.config.algorithm]

    @property
    def metric(self) -> str:  # type: ignore[override]
        return self.config.test.metric

    @property
    def label(self) -> str:
        model = self.config.model
        return f"{self.config.algorithm}, {model.name}, {model.get('stack', 'graph')}"

    def requirements(self) -> Requirements:
        test = self.config.test
        yield "test.examples", len(test.examples) == len(test.sizes), "one for each of test.sizes"
        config, spec = self.config, self.algorithm.spec
        fit = families.ROWS if spec.values else families.FAMILIES
        for key in ("train.families", "test.families"):
            yield key, set(config[key]) <= set(fit), f"a list from {', '.join(fit)}"
        yield "test.clrs30", not (test.clrs30 and spec.values), "False, since its inputs are graphs"
        yield (
            "test.clrs30",
            not (test.clrs30 and spec.given),
            "False, since its nodes have no class",
        )
        if config.model.name == "mpnn" and spec.modes > 1:
            yield "model.halting", config.model.halting, "True for a trace of any length"

    def _as_taken(self, graph: Graph) -> Graph:
        if self.algorithm.spec.values != (graph.values is not None):
            wanted = "rows of numbers" if self.algorithm.spec.values else "graphs"
            raise ValueError(f"{self.config.algorithm} takes {wanted}; give those")
        return graph.undirected() if self.algorithm.spec.undirected else graph

    def sample(self, seed: tuple[int, ...], index: int, family: str, n: int) -> Graph:
        """As `families.sample`, with any classes that the algorithm is given."""
        algorithm, graph = self.algorithm, families.sample(seed, index, family, n)
        if not (given := algorithm.spec.given):
            return graph
        rng, count = (
            np.random.default_rng([*seed, index, CLASSES]),
            algorithm.spec.node_classes[given].classes,
        )
        drawn = algorithm.classes(rng, graph) if algorithm.classes else rng.integers(count, size=n)
        return graph._replace(classes=np.asarray(drawn))

    def check_training(self, examples: Sequence[Graph] | None) -> None:
        """Refuse a table whose traces of small inputs the network could not learn."""
        train, (always, most) = self.config.train, CHECKED_NODES
        if examples:
            small = (graph for graph in sample(examples, len(examples)) if graph.n <= most)
        else:
            sizes = sorted({always, *(min(n, most) for n in train.sizes)})
            pairs = itertools.cycle(itertools.product(dict.fromkeys(train.families), sizes))
            small = (self.sample((0, TRAIN), i, *pair) for i, pair in enumerate(pairs))
        inputs = sorted(
            map(self._as_taken, itertools.islice(small, CHECKED)), key=lambda graph: graph.n
        )
        try:
            learnable.check(self.algorithm, inputs, exact=self.config.model.name == "exact")
        except ValueError as error:
            raise ValueError(f"algorithm {self.config.algorithm!r}: {error}") from error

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
        spec, nodes = self.algorithm.spec, graphs.bucket(n)

        def one(row: int) -> Graph:
            index = step * train.batch_size + row
            family = train.families[index % len(train.families)]
            return examples[row] if examples else self.sample((seed, TRAIN), index, family, n)

        # The longest of the whole batch sets the length, so that every process has the same.
        chosen = [self._as_taken(one(row)) for row in range(train.batch_size)]
        hints = [traces.trace(self.algorithm, graph) for graph in chosen]
        steps = np.array([len(trace[spec.operation]) for trace in hints], np.int32)
        each = -(-int(steps.max()) // nodes)
        length = nodes * (3 if each <= 3 else graphs.bucket(each))

        def traced(row: int) -> TracedGraph:
            graph = graphs.padded(chosen[row], nodes, nodes if spec.values else nodes**2)
            trace = traces.padded_trace(spec, hints[row], graph, length)
            return TracedGraph(graph, trace, steps[row], seeds[row])

        return jax.tree.map(lambda *leaves: np.stack(leaves), *map(traced, rows))

    def loss(self, model: Any, batch: TracedGraph, step: Array) -> tuple[Array, Losses]:
        losses = {f"{name}_loss": x.mean() for name, x in jax.vmap(model.losses)(batch).items()}
        return jax.tree.reduce(jax.numpy.add, losses), losses

    def test_sets(self) -> dict[str, list[Graph]]:
        test = self.config.test
        sets = {
            f"{family}, n = {n}": [
                self.sample((test.seed, TEST, n, zlib.crc32(family.encode())), i, family, n)
                for i in range(count)
            ]
            for n, count in zip(test.sizes, test.examples, strict=True)
            for family in test.families
        }
        return sets | ({"CLRS-30 test": families.clrs30("test")} if test.clrs30 else {})

    def validation_sets(self) -> dict[str, list[Graph]]:
        """The test's families in turn, by default at a size over those of training."""
        config = self.config
        n = config.validation.size or next(
            n for n in itertools.count(2 * max(config.train.sizes)) if n not in config.test.sizes
        )
        kinds = zip(range(config.validation.examples), itertools.cycle(config.test.families))
        return {f"n = {n}": [self.sample((0, VALIDATION), i, kind, n) for i, kind in kinds]}

    def read(self, path: Path) -> list[Graph]:
        return files.read_set(path, self.algorithm.spec)

    def score(
        self, model: Any, examples: Sequence[Graph], max_steps: int | None, **options: Any
    ) -> list[dict]:
        records = [self._score(model, self._as_taken(x), max_steps, **options) for x in examples]
        for cause, count in Counter(filter(None, (x.pop("unfit") for x in records))).items():
            log.warning(
                "%d of %d graphs are %s, and count as wrong",
                count,
                len(records),
                cause.replace("_", " "),
            )
        return records

    def _score(
        self, model: Any, graph: Graph, max_steps: int | None, **options: Any
    ) -> dict[str, Any]:
        algorithm, first = self.algorithm, self.algorithm.spec.outputs[0]
        last, _ = inference.watch(model, graph, max_steps, 0, **options)
        outputs, truth = last.outputs(algorithm.spec), traces.true_outputs(algorithm, graph)
        valid = algorithm.accepts(graph, outputs)
        return {
            **inference.stop_record(last),
            "correct": valid and all(np.array_equal(outputs[x], truth[x]) for x in truth),
            "difficulty": graph.n,
            "node_accuracy": _node_accuracy(outputs, truth),
            "unfit": None if valid else algorithm.unfit(graph),
        } | {
            f"{rule.__name__}_accuracy": _node_accuracy({first: rule(graph)}, truth)
            for rule in algorithm.baselines
        }

    def solve(
        self,
        model: Any,
        source: Any,
        max_steps: int | None,
        undirected: bool = False,
        column: str | None = None,
        **options: Any,
    ) -> Solved:
        spec, is_file = self.algorithm.spec, isinstance(source, Path)
        if column is not None and not (spec.values and is_file):
            raise ValueError("a column is chosen only from a file of numbers; leave it out")
        found = files.read(source, spec, column) if is_file else from_python(source, spec)
        if undirected and not spec.values:
            found = [named.as_undirected() for named in found]
        solutions = [self._solve(model, named, max_steps, **options) for named in found]
        return [
            (({"graph": number} if len(found) > 1 else {}) | line, drawn)
            for number, (line, drawn) in enumerate(solutions, 1)
        ]

    def _solve(
        self, model: Any, named: NamedGraph, max_steps: int | None, **options: Any
    ) -> tuple[dict, dict]:
        algorithm, spec, (graph, names) = self.algorithm, self.algorithm.spec, named[:2]
        last, moments = inference.watch(model, graph, max_steps, animation.MOMENTS, **options)
        outputs = last.outputs(spec)
        line = inference.stop_record(last) | named.as_read() | algorithm.shown(outputs, names)
        if algorithm.check:
            line["valid"] = algorithm.accepts(graph, outputs)
            if not line["valid"] and (cause := algorithm.unfit(graph)):
                fault = f"the graph is {cause.replace('_', ' ')}, so it has no answer"
                line |= {cause: True, "fault": fault}
        label = pictures.labeller(names)
        frames = animation.frames(spec, graph, moments, label)
        drawn = {"search.gif": gif(frames, milliseconds=animation.MILLISECONDS)}
        if spec.written and all(spec.written[0].writes) and not spec.swaps:
            drawn = {"forest.png": pictures.forest(last.answer, label)} | drawn
        return line, drawn

    def film(self, model: Any, graph: Graph) -> list[tuple[str, pictures.Rgb]]:
        graph, spec = self._as_taken(graph), self.algorithm.spec
        _, moments = inference.watch(model, graph, None, 200)
        few = [moments[i] for i in np.linspace(0, len(moments) - 1, 6).round().astype(int)]
        frames = zip(few, animation.frames(spec, graph, few, str), strict=True)
        moves = (hints[spec.operation] - NOOP for hints in traces.snapshots(self.algorithm, graph))
        true = list(itertools.accumulate(moves, lambda depth, move: max(depth + move, 0)))
        depths = pictures.depths({moment.step: moment.depth for moment in moments}, true)
        return [
            *((f"step {x.step}", np.asarray(frame)) for x, frame in frames),
            ("the stack", depths),
        ]

    def program(self, model: Any) -> tuple[Callable[..., dict[str, Array]], tuple]:
        nodes, edges = jax.export.symbolic_shape("nodes, edges")
        kinds: list = [((nodes,), bool), ((edges,), np.int32), ((edges,), np.int32), ((), np.int32)]
        kinds += [((nodes, 2), np.uint32)] * self.algorithm.spec.values
        kinds += [((nodes,), np.int32)] * bool(self.algorithm.spec.given)
        shapes = tuple(jax.ShapeDtypeStruct(shape, dtype) for shape, dtype in kinds)
        return functools.partial(inference.from_edges, model), shapes

    def data_set(self) -> ModuleType:
        return importlib.import_module("clrs_stack.data.data_set")
