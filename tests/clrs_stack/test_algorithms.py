import json

import networkx as nx
import numpy as np
import pytest

from clrs_stack import ALGORITHMS, Algorithm, spec
from clrs_stack.algorithms.dfs import DFS, no_backtracking
from clrs_stack.algorithms.topological_sort import TOPOLOGICAL_SORT
from clrs_stack.data import families
from clrs_stack.data.families import FAMILIES, ROWS
from clrs_stack.graphs import Graph, words
from clrs_stack.traces import snapshots, trace, true_answer, true_outputs


def test_traces_equal_the_reference(reference):
    records = [
        json.loads(line) for line in (reference / "dfs_traces.jsonl").read_text().splitlines()
    ]
    assert records
    for record in records:
        graph = Graph.of(record["n"], record["edges"])
        ours = trace(DFS, graph) | {"pi": true_answer(DFS, graph)}
        for name in record.keys() - {"name", "n", "edges"}:
            assert ours[name].tolist() == record[name], (record["name"], name)


@pytest.mark.parametrize(
    "edges, parents",
    [
        ([(0, 1), (0, 3), (1, 4), (2, 4), (2, 5), (3, 1), (4, 3), (5, 5)], [0, 0, 2, 4, 1, 2]),
        ([(0, 1), (0, 2), (1, 3), (1, 4), (2, 5)], [0, 0, 0, 1, 1, 2]),
    ],
)
def test_cases_that_have_tripped_others(edges, parents):
    assert true_answer(DFS, Graph.of(6, edges)).tolist() == parents


@pytest.mark.parametrize("family", FAMILIES)
def test_parents_agree_with_networkx(family):
    for index, n in enumerate([1, 2, 3, 7, 20, 50] * 3):
        graph = families.sample((0,), index, family, n)
        parents = true_answer(DFS, graph)
        assert DFS.check(graph, parents)
        parents[-1] -= 1
        assert not DFS.check(graph, parents)


def test_depth_is_not_bound_by_pythons_recursion_limit():
    chain = Graph.of(20_000, [(i, i + 1) for i in range(19_999)])
    assert true_answer(DFS, chain).tolist() == [0, *range(19_999)]


def test_families_have_their_shapes():
    def network(family):
        return nx.Graph(families.sample((0,), 0, family, 36).edges.tolist())

    assert nx.is_isomorphic(network("path"), nx.path_graph(36))
    assert nx.is_isomorphic(network("grid"), nx.grid_2d_graph(6, 6))
    assert nx.is_tree(network("caterpillar"))
    assert nx.is_forest(network("forest"))


def test_the_rule_that_never_backtracks_scores_as_published_graphs_let_it():
    sample = [families.sample((0,), i, "paper", 32) for i in range(500)]
    shares = [np.mean(no_backtracking(graph) == true_answer(DFS, graph)) for graph in sample]
    assert np.mean(shares) == pytest.approx(0.875, abs=0.02)


def test_the_clrs30_test_split_is_drawn_as_the_benchmark_draws_it():
    split, rng = families.clrs30("test"), np.random.RandomState(3)
    assert [graph.n for graph in split] == [64] * 32
    rng.choice((0.5,))
    assert split[0].edges.tolist() == np.argwhere(rng.binomial(1, 0.5, (64, 64))).tolist()


def test_topological_sort_is_the_reverse_of_networkxs_finishing_order():
    for index, n in enumerate([1, 2, 9, 30] * 5):
        graph = families.sample((0,), index, "acyclic", n)
        network = nx.empty_graph(n, nx.DiGraph)
        network.add_edges_from(graph.edges.tolist())
        order = list(nx.dfs_postorder_nodes(network))[::-1]
        followers = true_answer(TOPOLOGICAL_SORT, graph)
        assert followers[order].tolist() == [*order[1:], order[-1]]
        assert TOPOLOGICAL_SORT.check(graph, followers, order[0])
    for wrong in ([1, 0, 2], [0, 0, 1], [1, 2, 0], [-1, 2, 2]):
        for first in range(3):
            assert not TOPOLOGICAL_SORT.check(Graph.of(3, [(0, 1)]), np.array(wrong), first)


@pytest.mark.parametrize("name", ["scc", "bridges", "articulation", "quicksort", "quickselect"])
def test_each_trace_ends_in_the_right_answer_and_a_wrong_one_is_caught(name):
    algorithm = ALGORITHMS[name]
    for family in ROWS if algorithm.spec.values else FAMILIES:
        for index, n in enumerate([1, 2, 3, 4, 9, 30] * 2):
            graph = families.sample((0,), index, family, n)
            graph = graph.undirected() if algorithm.spec.undirected else graph
            assert algorithm.accepts(graph, true_outputs(algorithm, graph))
            assert len(list(snapshots(algorithm, graph))) <= algorithm.cap(graph)
    graph = Graph.row([3, 1, 2]) if algorithm.spec.values else Graph.of(3, [(0, 1), (1, 2)])
    wrong = {algorithm.spec.outputs[0]: np.arange(3) if algorithm.spec.values else np.full(3, -1)}
    assert not algorithm.accepts(graph, true_outputs(algorithm, graph) | wrong)


def test_read_outs_use_the_head_and_the_place_that_they_are_given():
    chain, followers = Graph.of(3, [(0, 1), (1, 2)]), np.array([1, 2, 2])
    outputs = [{"followers": followers, "first": first} for first in (0, 1, -1)]
    assert [TOPOLOGICAL_SORT.accepts(chain, x) for x in outputs] == [True, False, False]
    assert TOPOLOGICAL_SORT.shown(outputs[1], "abc")["order"] == ["b", "c"]
    select, row = ALGORITHMS["quickselect"], Graph.row([4, 5, 6])
    outputs = [{"order": np.arange(3), "place": place} for place in (1, 2, -1)]
    assert [select.accepts(row, x) for x in outputs] == [True, False, False]
    assert [select.shown(x, [4, 5, 6])["median"] for x in outputs] == [5, 6, None]


def test_alpha_beta_finds_the_value_of_minimax_and_cuts_off():
    game, rng, searched = ALGORITHMS["alpha_beta"], np.random.default_rng(0), []
    for index, n in enumerate([1, 2, 3, 9, 30, 60] * 10):
        tree = families.sample((0,), index, ["bushy", "binary", "recursive", "tree"][index % 4], n)
        tree = tree._replace(classes=game.classes(rng, tree))
        outputs = true_outputs(game, tree)
        assert game.accepts(tree, outputs)
        assert not game.accepts(tree, outputs | {"value": outputs["value"] % 3 + 1})
        searched += [game.shown(outputs, range(n))["searched"]] * (n == 60)
    assert min(searched) < 30 < max(searched)


def test_a_two_colouring_is_found_just_when_networkx_finds_one():
    colouring, verdicts = ALGORITHMS["two_colouring"], []
    for index, n in enumerate([1, 2, 5, 9, 30] * 10):
        graph = families.sample((0,), index, "nearly_bipartite", n).undirected()
        outputs = true_outputs(colouring, graph)
        verdicts.append(colouring.shown(outputs, range(n))["bipartite"])
        assert verdicts[-1] == nx.is_bipartite(graph.networkx(nx.Graph))
        assert colouring.accepts(graph, outputs)
        assert not colouring.accepts(graph, outputs | {"verdict": 3 - outputs["verdict"]})
    assert 10 < sum(verdicts) < 40


def test_several_outputs_are_shown_by_name_unless_an_algorithm_says():
    more = {
        "colours": spec.Final("color"),
        "last": spec.Final("u"),
        "to": spec.Collected("u_pi", "u_v"),
    }
    several = Algorithm(DFS.run, table=DFS.table | more)
    assert several.shown(true_outputs(several, Graph.of(2, [(0, 1)])), "ab") == {
        "parents": {"a": "a", "b": "a"},
        "colours": {"a": "black", "b": "black"},
        "last": "a",
        "to": {"a": "a", "b": None},
    }


def test_words_compare_as_their_numbers_do():
    values = np.array([-1e300, -1 - 1e-15, -1, -5e-324, -0.0, 0, 5e-324, 2**53 - 1, 2**53, 1e300])
    keys = list(map(tuple, words(values).tolist()))
    assert [[a < b for a in keys] for b in keys] == (values < values[:, None]).tolist()


@pytest.mark.parametrize(
    "row, cause",
    [
        (spec.Frame(("nobody",)), "nobody"),
        (spec.Final("u_d"), "u_d"),
        (spec.Pointer, r"for 'extra'; give one of .*Pointer\(\)"),
        (spec.NodeClass(2, ("one",)), "a name for each"),
        (spec.Values(), "one Edges or Values"),
        (spec.Comparison("u", "u_v"), "needs Values"),
    ],
)
def test_a_table_that_cannot_work_says_why(row, cause):
    with pytest.raises(ValueError, match=cause):
        spec.read_table(DFS.table | {"extra": row})
