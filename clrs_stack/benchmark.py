"""Score a model on the CLRS benchmark (Veličković et al., 2022), with its package `dm-clrs`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clrs_stack.algorithms import ALGORITHMS
from clrs_stack.graphs import Graph
from clrs_stack.networks import inference
from clrs_stack.traces import Answer

Theirs = dict[str, np.ndarray]  # the benchmark's outputs for one input, by its names


def _one_hot(node: Any, n: int) -> np.ndarray:
    return np.arange(n) == node


def _bridges(bridges: Answer) -> Theirs:
    to_parent = _one_hot(bridges[:, None], len(bridges))
    return {"is_bridge": to_parent | to_parent.T}


def _predecessors(order: Answer) -> Theirs:
    """Each place names that of the value before its own. The least names itself."""
    before = np.empty_like(order)
    before[order] = np.append(order[0], order[:-1])
    return {"pred": before}


def _median(order: Answer, place: int) -> Theirs:
    return {"median": _one_hot(order[place] if place >= 0 else -1, len(order))}


class Task(NamedTuple):
    name: str
    convert: Callable[..., Theirs]  # from our outputs, which it only writes in another form


TASKS = {
    "dfs": Task("dfs", lambda parents: {"pi": parents}),
    "topological_sort": Task(
        "topological_sort",
        lambda followers, first: {"topo": followers, "topo_head": _one_hot(first, len(followers))},
    ),
    "scc": Task("strongly_connected_components", lambda roots: {"scc_id": roots}),
    "bridges": Task("bridges", _bridges),
    "articulation": Task("articulation_points", lambda cuts: {"is_cut": cuts >= 0}),
    "quicksort": Task("quicksort", _predecessors),
    "quickselect": Task("quickselect", _median),
}


def task_of(model: Any) -> Task:
    for name, task in TASKS.items():
        if ALGORITHMS[name].run is model.algorithm.run:
            return task
    raise ValueError(f"CLRS has no task for this model; give one of {', '.join(TASKS)}")


def predict(model: Any, inputs: dict[str, np.ndarray]) -> Theirs:
    """The model's outputs for a batch of the benchmark's inputs, all in the benchmark's form."""
    convert, answers = task_of(model).convert, []
    for given in inputs["key" if model.spec.values else "A"]:
        graph = Graph.row(given) if model.spec.values else Graph.of(len(given), np.argwhere(given))
        answers.append(convert(*inference.search(model, graph).outputs(model.spec).values()))
    return {name: np.stack([x[name] for x in answers]).astype(float) for name in answers[0]}


def score_clrs(model: Any, feedback: Any = None) -> dict[str, float]:
    """A stack model's scores by `clrs.evaluate`: one for each output, and their mean as "score".

    It needs `pip install dm-clrs`, and downloads nothing. The network runs on the inputs alone, and
    not on the benchmark's hints.

    Args:
        feedback: a batch from a sampler of `clrs`, for the model's algorithm. By default, it is the
            test split that `clrs.CLRS30` describes: 32 inputs of 64 nodes, and 2,048
            for quickselect.
    """
    import clrs

    if feedback is None:
        name, split = task_of(model).name, dict(clrs.CLRS30["test"])
        split["num_samples"] *= clrs.CLRS_30_ALGS_SETTINGS[name]["num_samples_multiplier"]
        feedback = clrs.build_sampler(name, **split)[0].next()
    said = predict(model, {x.name: np.asarray(x.data) for x in feedback.features.inputs})
    if {x.name for x in feedback.outputs} != set(said):
        raise ValueError(f"the batch is not as the sampler of {task_of(model).name} gives it")

    def point(like: Any, data: np.ndarray) -> Any:
        # `clrs.evaluate` reduces a permutation to such pointers itself, but only once processed.
        plain = like.type_ == clrs.Type.SHOULD_BE_PERMUTATION
        kind = clrs.Type.POINTER if plain else like.type_
        return clrs.DataPoint(like.name, like.location, kind, data)

    truth = tuple(point(x, x.data) for x in feedback.outputs)
    scores = clrs.evaluate(truth, {x.name: point(x, said[x.name]) for x in truth})
    return {name: float(score) for name, score in scores.items()}
