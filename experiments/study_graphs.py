"""The tables of docs/graphs.md.

    python experiments/study_graphs.py [--only dijkstra water] [--seeds 0 1 2] [--baseline]

It prints a line of JSON for each run. The rows of CLRS-30 need `pip install dm-clrs`.
"""

import argparse
import functools
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import message_passing
import networkx as nx
import numpy as np

import adrnn_jax
from adrnn_jax.arrays.graphs import from_ends
from adrnn_jax.arrays.links import problems
from adrnn_jax.arrays.links.problems import NAMED
from adrnn_jax.harness import devices
from adrnn_jax.harness.data import sets
from adrnn_jax.harness.store.models import open_model

Pair = tuple[list, list]
FAMILIES = problems.erdos_renyi, problems.watts_strogatz, problems.delaunay
TESTED = {"bfs": 100, "dijkstra": 100, "prim": 4, "water": 10, "round_walls": 100}  # or else 34
CLRS = "bfs", "bellman_ford", "dijkstra", "dag_shortest_paths"
BASELINE_TESTS = 2**14  # positions of each test set


def tolls(rng: np.random.Generator, size: int) -> tuple:
    """The least cost to any of several exits, on one-way roads, with a toll at each node left."""
    graph = nx.fast_gnp_random_graph(size, 2.5 / size, seed=rng, directed=True)
    exits = set(rng.choice(size, 1 + size // 50 + rng.integers(2)).tolist())
    for node, data in graph.nodes(data=True):
        data.update(exit=node in exits, toll=rng.exponential())
    for *_, data in graph.edges(data=True):
        data["length"] = rng.uniform(1, 5)

    def cost(_: int, left: int, data: dict) -> float:
        return data["length"] + graph.nodes[left]["toll"]

    far = nx.multi_source_dijkstra_path_length(graph.reverse(), exits, weight=cost)
    return graph, [far.get(node, np.inf) for node in graph]


def schedule(rng: np.random.Generator, size: int) -> tuple:
    """When does each job end, if it starts once all that it depends on have ended?"""
    graph, order = nx.empty_graph(size, nx.DiGraph), rng.permutation(size).tolist()
    ends = np.zeros(size)
    for i, job in enumerate(order):
        before = [order[j] for j in range(max(0, i - 8), i) if rng.random() < 0.25]
        graph.add_edges_from((other, job) for other in before)
        graph.nodes[job]["hours"] = rng.uniform(1, 40)
        ends[job] = graph.nodes[job]["hours"] + ends[before].max(initial=0)
    return graph, ends


HELD_OUT = {"tolls": tolls, "schedule": schedule}  # first run once the recipe was final


def road(rng: np.random.Generator, size: int) -> tuple:
    """A planar graph with 1.3 edges a node, whose weights are ten times those of training."""
    pairs = problems.delaunay(rng, size)
    pairs = pairs[:, rng.random(pairs.shape[1]) < 1.3 / 3]
    weight = 10 * problems.weights(rng, pairs)
    graph = problems.marked(rng, size, pairs, weight=weight).both_ways()
    return graph, problems.from_source(graph, graph.edges["weight"])


def _drawn(make: Callable, size: int, count: int, seed: int) -> Pair:
    rng = np.random.default_rng([seed, size, 1])
    x, y = zip(*(make(rng, size) for _ in range(count)), strict=True)
    return list(x), list(y)


def _clrs(name: str, split: str) -> Pair:
    """All of the benchmark's inputs, with an edge wherever its `adj` has one."""
    import clrs

    batch = clrs.build_sampler(name, **clrs.CLRS30[split])[0].next()
    given = {x.name: np.asarray(x.data) for x in batch.features.inputs}
    graphs = [
        from_ends({"pos": pos, "s": s}, {"A": a[adj > 0]}, adj.nonzero(), range(len(s)))
        for pos, s, a, adj in zip(*(given[key] for key in ("pos", "s", "A", "adj")), strict=True)
    ]
    return graphs, list(np.asarray(batch.outputs[0].data, int))


def _data(name: str, seed: int) -> tuple[dict[str, Any], dict[str, Callable[[], Pair]]]:
    """The arguments of `fit`, and the test sets."""
    if (algorithm := name.removeprefix("clrs_")) != name:
        (x, y), val = _clrs(algorithm, "train"), _clrs(algorithm, "val")
        return {"x": x, "y": y, "val": val, "answers": "pointers"}, {
            "test": lambda: _clrs(algorithm, "test")
        }
    drawn = functools.partial(_drawn, count=TESTED.get(name, 34), seed=seed)
    if name in HELD_OUT:
        return {"x": HELD_OUT[name]}, {"1600": lambda: drawn(HELD_OUT[name], 1600)}
    make: Any = NAMED[name].make
    size = NAMED[name].tested
    makers = {
        x.__name__: functools.partial(make, family=x) for x in FAMILIES if NAMED[name].smaller
    }
    tests: dict[str, Callable[[], Pair]] = {
        key: functools.partial(drawn, x, size) for key, x in (makers or {str(size): make}).items()
    }
    tests |= (
        {"road": functools.partial(drawn, road, 100_000, count=4)} if name == "distances" else {}
    )
    return {"x": make, "config": f"locrnn_arrays:{name}"}, tests


def study(name: str, seed: int, out: Path, baseline: bool) -> dict[str, Any]:
    (arguments, tests), began = _data(name, seed), time.process_time()
    settings = {"seed": seed, "train.seed": seed, "test.examples": 1, "train.problem": ""}
    run = adrnn_jax.fit(**arguments, settings=settings, workdir=out / f"{name}-{seed}")
    seconds, results = (
        time.process_time() - began,
        json.loads(Path(run.workdir, "results.json").read_text()),
    )
    line = {"problem": name, "seed": seed, "held": run.held, "restarts": results["restarts"]}
    line |= {"cpu_seconds": round(seconds), "rule": hasattr(run.model, "rule") and run.model.rule()}
    task: Any = open_model(run.model)[0]
    if baseline:
        examples = task.examples(sets.read(task, Path(run.workdir, "data.npz")).sets["train"], True)
        rival = message_passing.train(task, examples, seconds)
    for key, make in tests.items():
        found = adrnn_jax.evaluate(run.model, (pair := make()))
        scores = "examples", "accuracy", "position_accuracy", "mean_steps", "sure", "sure_but_wrong"
        line[key] = {score: round(getattr(found, score), 5) for score in scores}
        if baseline and key != "road":
            examples = task.examples(task.unpack(pair), False)
            count = max(1, BASELINE_TESTS // examples[0].y.size)
            line[key]["baseline"] = message_passing.score(rival, examples[:count])
    return line


def main() -> None:
    named = [name for name, x in NAMED.items() if x.make.__module__ == problems.__name__]
    names = [*named, *(f"clrs_{name}" for name in CLRS), *HELD_OUT]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--baseline", action="store_true", help="in a new --out, since it is timed")
    parser.add_argument("--out", type=Path, default="runs/graphs")
    arguments = parser.parse_args()
    devices.keep_freed_memory()
    devices.cache_programs()
    for seed in arguments.seeds:
        for name in arguments.only:
            print(json.dumps(study(name, seed, arguments.out, arguments.baseline)), flush=True)


if __name__ == "__main__":
    main()
