"""The shipped models, against NetworkX and NumPy, from files and from Python."""

import itertools
import json
from pathlib import Path

import jax
import jraph
import networkx as nx
import numpy as np
import pytest
from PIL import Image

import adrnn_jax
from adrnn_jax.harness.store.models import open_model
from clrs_stack.graphs import Graph
from clrs_stack.networks import inference, sparse

pytestmark = pytest.mark.usefixtures("one_shape")

# Two triangles, joined by the edge from c to d, and g alone.
GRAPH = "from,to\na,b\nb,c\nc,a\nc,d\nd,e\ne,f\nf,d\ng\n"
NUMBERS = "price\r\n3\r\n-1.5\r\n\r\n3\r\n16777217\r\n16777216\r\n1e-300\r\n"
# The second player can hold the first to a draw at 1. At 2 a loss cuts off the last move.
GAME = {
    "n": 7,
    "edges": [[0, 1], [0, 2], [1, 3], [1, 4], [2, 5], [2, 6]],
    "classes": [None, "open", None, "Win", "draw", 1, "win"],
}
CASES = {
    "alphabeta": (json.dumps(GAME), {"value": "draw", "searched": 6}),
    "bipartite": ("a,b\nc,b\nc,d\nd,a\ne\n", {"sides": [["a", "c", "e"], ["b", "d"]]}),
    "scc": (GRAPH, {"components": [["a", "b", "c"], ["d", "e", "f"], ["g"]], "edges": 7}),
    "bridges": (GRAPH + "d,c\n", {"bridges": [["c", "d"]], "nodes": 7, "edges": 7}),
    "articulation": (GRAPH, {"articulation_points": ["c", "d"]}),
    "toposort": ("b,c\na,b\na,c\n", {"order": ["a", "b", "c"]}),
    "quicksort": (NUMBERS, {"sorted": [-1.5, 1e-300, 3, 3, 16777216, 16777217]}),
    "quickselect": (NUMBERS, {"median": 3, "dropped_lines": [1]}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_file_gets_the_answer_worked_by_hand(adrnn, name):
    text, expected = CASES[name]
    Path("input.txt").write_bytes(text.encode())
    (line,) = adrnn("solve", f"stack-{name}", "input.txt", "--json").json
    assert (expected | {"valid": True, "halted": True}).items() <= line.items()
    assert Image.open("solved/input.search.gif").n_frames > 5


@pytest.mark.parametrize("name", CASES)
def test_each_is_exact_on_larger_inputs_and_needs_its_stack(name):
    task, model = open_model(f"stack-{name}")
    inputs = [task.sample((9,), 0, family, 40) for family in task.config.test.families]
    assert all(x["correct"] and x["halted"] for x in task.score(model, inputs, None))
    if name != "quickselect":  # which pushes nothing
        model.zero_stack = True
        assert np.mean([x["correct"] for x in task.score(model, inputs, None)]) < 0.7


def test_a_cyclic_graph_has_no_order(adrnn, caplog):
    Path("g.jsonl").write_text('{"n": 2, "edges": [[0, 1], [1, 0]]}')
    (line,) = adrnn("solve", "stack-toposort", "g.jsonl", "--json").json
    assert (line["valid"], line["cyclic"]) == (False, True)
    assert adrnn_jax.evaluate("stack-toposort", "g.jsonl").accuracy == 0
    assert "cyclic" in caplog.text


def test_an_odd_cycle_has_no_two_colouring():
    assert adrnn_jax.load_model("stack-bipartite")(nx.cycle_graph(41)).answers == [
        {"bipartite": False}
    ]


def test_a_game_takes_its_outcomes_from_python_and_needs_them():
    model, game = adrnn_jax.load_model("stack-alphabeta"), nx.DiGraph(["ra", "rb"])
    with pytest.raises(ValueError, match="no outcome for each node"):
        model(game)
    game.nodes["a"]["outcome"] = "draw"
    assert adrnn_jax.solve(model, game).unfinished
    game.nodes["b"]["outcome"] = "tie"
    with pytest.raises(ValueError, match="'tie'"):
        model(game)
    batch = jraph.batch([path(2)._replace(nodes=np.array([0, leaf])) for leaf in (3, 1)])
    assert model(batch).output.tolist() == [3, 1]


def path(n):
    nodes = np.arange(n)
    return jraph.GraphsTuple(
        None, None, nodes[1:], nodes[:-1], None, np.array([n]), np.array([n - 1])
    )


def test_a_batch_is_answered_graph_by_graph():
    model, batch = adrnn_jax.load_model("stack-dfs"), jraph.batch([path(3), path(2)])
    out = model(batch)
    assert (out.output.tolist(), out.steps.tolist()) == ([0, 0, 1, 3, 3], [9, 6])
    assert out.answers[1] == {"parents": {0: 0, 1: 0}}
    assert model(jraph.pad_with_graphs(batch, 6, 3, 4)).steps.tolist() == [9, 6, 3, 0]
    with pytest.raises(ValueError, match="leaves its graph"):
        model(batch._replace(n_node=np.array([2, 3])))


def test_networkx_graphs_and_rows_keep_their_own_names():
    dfs, graph = adrnn_jax.load_model("stack-dfs"), nx.Graph([((0, 1), "b"), ("c", "b")])
    parents = {(0, 1): (0, 1), "b": (0, 1), "c": "b"}
    assert dfs(graph).answers == [{"parents": parents}]
    assert adrnn_jax.solve(dfs, graph).parents == parents
    assert adrnn_jax.solve("stack-quicksort", [2, 0, 1]).sorted == [0, 1, 2]
    with pytest.raises(adrnn_jax.UsageError, match="row of numbers"):
        adrnn_jax.solve("stack-quicksort", graph)


@pytest.mark.parametrize(
    "name, drawn",
    [("Zoë", True), ("Москва", True), ("東京", False), ("שלום", False), ("x" * 50, False)],
)
def test_a_name_is_drawn_whole_or_numbered_with_a_warning(name, drawn, caplog):
    assert adrnn_jax.solve("stack-dfs", nx.DiGraph([("a", name)])).parents[name] == "a"
    assert caplog.text.count("cannot be drawn") == (not drawn)


def test_a_sort_is_exported_with_its_values(adrnn):
    assert adrnn("export", "stack-quicksort", "sort.jax").status == 0
    program = jax.export.deserialize(bytearray(Path("sort.jax").read_bytes()))
    edges, words = np.int32([[0, 1], [1, 2]]), np.uint32([[7, 0], [5, 9], [5, 1]])
    assert program.call(np.ones(3, bool), *edges, np.int32(99), words)["answer"].tolist() == [
        2,
        1,
        0,
    ]


def test_rows_are_evaluated_from_json_lines(tmp_path):
    (file := tmp_path / "rows.jsonl").write_text(2 * (json.dumps({"values": [3, 1, 2]}) + "\n"))
    assert adrnn_jax.evaluate("stack-quickselect", file).examples == 2
    with pytest.raises(adrnn_jax.UsageError, match="graph"):
        adrnn_jax.evaluate("stack-dfs", file)


def assert_drivers_agree(model, graph, cap=None):
    dense, skipping = (inference.search(model, graph, cap, driver=x) for x in ("plain", "sparse"))
    jax.tree.map(np.testing.assert_array_equal, dense, skipping)


@pytest.mark.parametrize(
    "name, kinds",
    [
        ("dfs", ("sparse", "forest", "loops", "ring", "paper")),
        ("scc", ("loops", "ring", "tree", "chain")),
        ("quicksort", ("random", "repeated")),
        ("alphabeta", ("bushy", "binary")),
    ],
)
def test_the_sparse_driver_is_the_dense_one_under_any_weights(name, kinds):
    """Damaged weights point anywhere, and change whole kinds of node at once."""
    (task, model), rng = open_model(f"stack-{name}"), np.random.default_rng(0)
    for index, noise in enumerate([0, 0.03, 0.1, 0.3, 1]):
        damaged = jax.tree.map(lambda x, s=noise: np.float32(x + rng.normal(0, s, x.shape)), model)
        for family in kinds:
            graph = task.sample((1,), index if family != "paper" else 1, family, 48)
            assert_drivers_agree(damaged, graph, 300)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dfs", "scc", "bridges", "articulation"])
def test_hubs_come_and_go_in_the_census_under_any_weights(name):
    """Five hubs, so that some must give way, which share some of their neighbours."""
    model, rng = adrnn_jax.load_model(f"stack-{name}"), np.random.default_rng(0)
    for noise in [0, 0, 0.03, 0.1, 0.3]:
        hubs = rng.choice(250, 5, replace=False)
        spokes = np.stack([rng.choice(hubs, 300), rng.integers(0, 250, 300)], 1)
        graph = Graph.of(250, [*spokes, *spokes[20:, ::-1], *itertools.pairwise(hubs)])
        graph = graph if name in ("dfs", "scc") else graph.undirected()
        assert sparse.sizes(model, graph).hubs == 3
        damaged = jax.tree.map(lambda x, s=noise: np.float32(x + rng.normal(0, s, x.shape)), model)
        assert_drivers_agree(damaged, graph, 750)


def test_the_earliest_neighbour_of_a_hub_is_found_whatever_its_number():
    """A chain counts down from 99 to the hub, which leads back to most of it."""
    chain = [0, *range(99, 0, -1)]
    graph = Graph.of(100, [*itertools.pairwise(chain), *((1, v) for v in range(3, 90))])
    model = adrnn_jax.load_model("stack-scc")
    assert sparse.sizes(model, graph).hubs == 1
    assert_drivers_agree(model, graph)


@pytest.mark.parametrize("name", ["dfs", "scc", "bridges", "articulation", "alphabeta"])
def test_a_star_needs_no_more_room_than_a_small_one(name):
    stars = (Graph.of(n, [(0, v) for v in range(n)]).undirected() for n in (100, 20_000))
    model = adrnn_jax.load_model(f"stack-{name}")
    assert len({sparse.sizes(model, star) for star in stars}) == 1
