"""Graphs and numbers: their forms, the cell against SciPy and NetworkX, and whole runs."""

from pathlib import Path

import jax
import jraph
import networkx as nx
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import adrnn_jax
from adrnn_jax.arrays import files
from adrnn_jax.arrays.links import problems, pruning
from adrnn_jax.arrays.links.problems import NAMED
from adrnn_jax.cells.path import Weights
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.data import sets
from adrnn_jax.harness.data.splits import make_splits
from adrnn_jax.harness.task import make_task
from adrnn_jax.harness.train import restarts

SHIPPED = "paths-dijkstra"


def prepared(x, y=None, **settings):
    """The task of the first attempt, and its training examples."""
    settings = {"train.sizes": (6,), "train.examples": 12, "test.sizes": (6,)} | settings
    task = checked_task(load_config("locrnn_arrays:smoke", list(settings.items())))
    found = files.grouped(task.pack(x, y, None))
    record, train, *_ = make_splits(sets._arranged(task, found, None))
    config = restarts.configs(make_task(task.config, record["facts"]), settings)[0]
    return make_task(config, record["facts"]), train


def as_networkx(graph):
    found = nx.DiGraph()
    found.add_nodes_from(graph.names)
    for i, ends in enumerate(zip(graph.senders.tolist(), graph.receivers.tolist(), strict=True)):
        found.add_edge(*ends, **{name: x[i].item() for name, x in graph.edges.items()})
    return found, int(graph.nodes["source"].argmax())


@pytest.mark.parametrize(
    "family", [problems.erdos_renyi, problems.watts_strogatz, problems.delaunay]
)
def test_the_labels_are_those_of_networkx(family):
    def drawn(name):
        graph, y = NAMED[name].make(np.random.default_rng(0), 40, family)
        return *as_networkx(graph), y.tolist()

    for name, weight in ("bfs", None), ("dijkstra", "weight"):
        graph, source, y = drawn(name)
        before = nx.dijkstra_predecessor_and_distance(graph, source, weight=weight)[0]
        assert y == [min(before[node], default=source) for node in graph]
    graph, source, y = drawn("distances")
    far = nx.single_source_dijkstra_path_length(graph, source)
    assert_allclose(y, [far.get(node, np.inf) for node in graph])
    graph, source, y = drawn("reachability")
    assert set(np.flatnonzero(y)) == {source, *nx.descendants(graph, source)}
    graph, source, y = drawn("two_colouring")
    assert y[source] == 0 and all(y[u] != y[v] for u, v in graph.edges)
    graph, source, y = drawn("prim")
    tree = nx.minimum_spanning_tree(graph.to_undirected())
    assert {frozenset(x) for x in enumerate(y)} - {frozenset([source])} == {
        *map(frozenset, tree.edges)
    }


def test_water_stands_where_erosion_leaves_it():
    heights, y = problems.water(np.random.default_rng(0), 20)
    level = np.pad(np.full((18, 18), np.inf), 1) + heights
    for _ in range(400):
        level = np.maximum(
            heights, ndimage.grey_erosion(level, footprint=ndimage.generate_binary_structure(2, 1))
        )
    assert_array_equal(y, level)
    assert (y > heights).any()


def path(rng, size, kind=nx.Graph):
    graph = nx.path_graph([f"n{i}" for i in range(size)], kind)
    graph.nodes["n0"]["source"] = True
    for *_, data in graph.edges(data=True):
        data.update(length=rng.uniform(1, 2), kind=str(rng.choice(["lane", "road"])))
    return graph


def test_networkx_jraph_and_a_file_give_the_same_examples(tmp_path):
    rng = np.random.default_rng(0)
    graphs = [nx.gnp_random_graph(n, 0.6, seed=n, directed=True) for n in (4, 6, 5, 7)]
    for graph in graphs:
        nx.set_node_attributes(graph, {v: v == 1 for v in graph}, "mark")
        nx.set_edge_attributes(graph, {edge: rng.random() for edge in graph.edges}, "weight")
    ys = [rng.random(len(x)) for x in graphs]
    marks = [np.float32(np.arange(len(x)) == 1)[:, None] for x in graphs]
    ends, weights = (
        [np.array(x.edges).T for x in graphs],
        [[w for *_, w in x.edges(data="weight")] for x in graphs],
    )
    tuples = [
        jraph.GraphsTuple(x, np.array(w), e[1], e[0], None, np.array([len(x)]), np.array([len(w)]))
        for x, e, w in zip(marks, ends, weights, strict=True)
    ]
    firsts = np.cumsum([0, 4, 6, 5])
    np.savez(
        tmp_path / "pyg.npz",
        x=np.concatenate(marks),
        edge_index=np.hstack(list(map(np.add, ends, firsts))),
        edge_attr=np.concatenate(weights)[:, None],
        batch=np.repeat(range(4), [4, 6, 5, 7]),
        y=np.concatenate(ys),
    )
    task = checked_task(load_config("locrnn_arrays:smoke", [("train.held_out", 0)]))
    by_name = [dict(enumerate(y)) for y in ys]
    found = [
        prepared(x, y, **{"train.held_out": 0})[1] for x, y in [(graphs, by_name), (tuples, ys)]
    ]
    found.append(make_splits(sets.read(task, tmp_path / "pyg.npz")).train)
    for examples in found:
        for one, *expected in zip(examples, marks, weights, ends, ys, strict=True):
            for ours, theirs in zip(
                (one.x.nodes, one.x.edges[:, 0], one.x[2:], one.y), expected, strict=True
            ):
                assert_allclose(ours, theirs, rtol=1e-6)


KINDS = {
    "nodes": (lambda rng, n: (path(rng, n), np.arange(n) % 2), {}, (6, 2)),
    "edges": (lambda rng, n: (path(rng, n), np.arange(n - 1) % 3), {}, (10, 3)),
    "one label": (lambda rng, n: (path(rng, n, nx.DiGraph), rng.integers(2)), {}, (2,)),
    "no features": (
        lambda rng, n: (nx.gnp_random_graph(n, 0.5, rng), np.arange(n) % 2),
        {},
        (6, 2),
    ),
    "pointers": (
        lambda rng, n: (path(rng, n), np.arange(-1, n - 1).clip(0)),
        {"train.answers": "pointers"},
        (6,),
    ),
    "numbers on rows": (lambda rng, n: ((x := rng.random(n)), x.cumsum()), {}, (6,)),
    "numbers on volumes": (
        lambda rng, n: (rng.integers(3, size=(n, 2, 3)), rng.random((n, 2, 3))),
        {},
        (6, 2, 3),
    ),
    "classes on volumes": (
        lambda rng, n: ((x := rng.integers(3, size=(n, 2, 3))), x > 0),
        {},
        (6, 2, 3, 2),
    ),
}


@pytest.mark.parametrize("make, settings, shape", KINDS.values(), ids=KINDS)
def test_each_kind_has_a_loss_an_answer_a_picture_and_an_export(make, settings, shape):
    task, train = prepared(make, **settings)
    model = nnx.eval_shape(lambda: task.build(nnx.Rngs(0)))
    batch = task.batch(0, range(4), train)
    assert jax.eval_shape(task.loss, model, batch, 0)[0].shape == ()
    one = jax.tree.map(lambda x: x[None], train[0].x)
    assert jax.eval_shape(lambda model: model(one).output, model).shape == (1, *shape)
    figure = task.plots.compare(task.layout, [train[0].x], [train[0].y], [train[0].y])
    assert "Example 1" in figure.subfigs[0].get_suptitle()
    program, shapes = task.program(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), model))
    assert "sure" in jax.eval_shape(program, *shapes)


@pytest.mark.parametrize("per", ["nodes", "one label"])
def test_padding_and_other_graphs_change_no_answer(per):
    task, _ = prepared(KINDS[per][0], **{"state.spacing": 0})
    shapes, rng = nnx.eval_shape(lambda: task.build(nnx.Rngs(0))), np.random.default_rng(0)
    model = jax.tree.map(lambda x: np.float32(rng.normal(0, 0.5, x.shape)), shapes)
    xs = [task.layout.input(KINDS[per][0](rng, n)[0], "x") for n in (5, 9)]
    alone = jax.jit(lambda x: model(x, max_steps=3).output)(jax.tree.map(lambda x: x[None], xs[0]))
    assert_allclose(next(task.answer(model, xs, 3)).output, alone[0], atol=1e-5)


def test_pruning_makes_rough_weights_exact():
    """The costs are a tenth off, the far sources are merely large, and every weight has noise."""
    task, train = prepared(
        problems.travel_times, **{"train.sizes": (12,), "train.examples": 40, "cell.features": 1}
    )
    model, rng = task.build(nnx.Rngs(0)), np.random.default_rng(0)
    sources, costs, *rest = (np.array(x[..., 0]) for x in model.layer.cell.weights())
    costs[0] = 0, 2 * task.layout.edges[0].scale / task.layout.scale
    sources, costs = (np.float32(x + rng.normal(0, 0.02, x.shape)) for x in (3 * sources, costs))
    rule = task.finished(pruning._with(model, Weights(sources, costs, *rest)), train).rule()
    factors = {name: x["length"] for name, x in rule.costs.items()}
    found = [factors["any link"] + factors.get(f"kind = {kind}", 0) for kind in range(3)]
    assert_allclose(found, problems.SLOWNESS, rtol=1e-4)
    assert (rule.sources, rule.closed) == ({"source = 1": {}}, [])
    assert all(x.keys() == {"length"} for x in rule.costs.values())


def test_it_learns_distances_against_the_edges_and_they_hold_at_any_scale(adrnn, no_plots):
    def to_the_exit(rng, size, longest=1):
        graph = nx.fast_gnp_random_graph(size, 2 / size, seed=rng, directed=True)
        graph.nodes[0]["exit"] = True
        nx.set_edge_attributes(graph, {x: rng.uniform(0, longest) for x in graph.edges}, "km")
        far = nx.single_source_dijkstra_path_length(graph.reverse(), 0, weight="km")
        return graph, [far.get(node, np.inf) for node in graph]

    settings = {"train.sizes": 8, "train.examples": 200, "train.steps": 150, "cell.features": 15}
    settings |= {"train.curriculum.0.unroll": 8, "test.examples": 2, "test.sizes": 16}
    settings |= {"validation.times": 0, "validation.reach": 40, "restarts.times": 0}
    run = adrnn_jax.fit(to_the_exit, settings=settings)
    assert run.held and run.model.rule()[2:] == ({"any link": {"km": 1}}, ["along an edge"])
    graph, y = to_the_exit(np.random.default_rng(0), 300, longest=50)
    graph.nodes[1]["shape"] = object()  # which the model has no use for
    found = adrnn_jax.predict(run.model, [graph])
    assert found.sure[0] and 10 < np.isinf(y).sum() < 250
    assert_allclose(found.y[0], y, rtol=1e-5)


def test_rounding_does_not_decide_a_near_tie():
    """The two ways to the last node differ by a tenth of float32's spacing at their length."""
    graphs = [nx.empty_graph(5), nx.empty_graph(5)]
    for graph, more in zip(graphs, (1e-5, -1e-5), strict=True):
        graph.add_weighted_edges_from(
            [(0, 1, 2000.0), (1, 2, 0.5), (1, 3, 0.5), (2, 4, 0.25 + more), (3, 4, 0.25)]
        )
        graph.nodes[0]["source"] = True
    assert [y[4] for y in adrnn_jax.predict(SHIPPED, graphs).y] == [3, 2]


def test_a_graph_may_have_no_edge_or_a_loop_of_no_cost():
    assert adrnn_jax.solve(SHIPPED, nx.empty_graph("ab"), start="b").pointers == {
        "a": "a",
        "b": "b",
    }
    looped = nx.empty_graph(2)
    looped.add_weighted_edges_from([(0, 1, 0.5), (0, 0, 0.0)])
    assert adrnn_jax.solve(SHIPPED, looped, start=1).y.tolist() == [1, 1]


def test_the_shipped_model_solves_a_file_and_is_exported(adrnn):
    """The fewest hops lead elsewhere; b and c tie as the parent of d; and e is cut off."""
    Path("roads.csv").write_text("from,to,km\na,d,9\na,b,1\nb,c,2\nb,d,6\nc,d,4\ne,f,1\n")
    (line,) = adrnn("solve", SHIPPED, "roads.csv", "--start=a", "--json").json
    assert line["pointers"] == {"a": "a", "d": "b", "b": "a", "c": "b", "e": "e", "f": "f"}
    assert line["sure"] and Path("solved/roads.search.gif").exists()
    adrnn("solve", SHIPPED, "roads.csv", "--start=z").refused("no node 'z'")

    graph, y = problems.dijkstra(np.random.default_rng(0), 500, problems.delaunay)
    assert adrnn("export", SHIPPED, "model.jax").status == 0
    call = jax.export.deserialize(bytearray(Path("model.jax").read_bytes())).call
    tables = np.float32(graph.nodes["source"])[:, None], graph.edges["weight"][:, None]
    out = call(*tables, graph.senders, graph.receivers, np.int32(0))
    assert_array_equal(out["y"], y)
    assert out["sure"] and not call(5 * tables[0], tables[1], *graph[2:4], np.int32(0))["sure"]


@pytest.mark.parametrize(
    "x, y, answers, message",
    [
        (nx.path_graph(3), [0, 1, 0], "", "one graph"),
        (
            [nx.path_graph(3), np.zeros(3)],
            [[0, 1, 0]] * 2,
            "",
            r"x\[1\] is a ndarray, among graphs",
        ),
        ([nx.path_graph(4)] * 2, [[0, 1]] * 2, "", "for each node, for each edge"),
        (
            [nx.path_graph(3)] * 2,
            [[2, 0, 1]] * 2,
            "pointers",
            "from node 0 to 2, which is no neighbour",
        ),
        ([nx.path_graph(3)] * 2, [0.5, 1.5], "numbers", "numbers are for each node"),
        (np.eye(3, dtype=int), np.eye(3, dtype=int), "pointers", "pointers a graph"),
        ([nx.Graph([(0, 1, {"w": 0.5}), (1, 2)])], [[0, 1, 0]], "", "'w' on only some"),
        (np.eye(3), np.full((3, 3), np.inf), "", "no finite number"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_graphs_and_numbers_that_cannot_be_right_are_refused(x, y, answers, message):
    with pytest.raises((ValueError, adrnn_jax.UsageError), match=message):
        prepared(x, y, **{"train.answers": answers})
