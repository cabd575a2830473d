"""Grids, labels and the shipped model, against NetworkX and against cases worked by hand."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from PIL import Image

import adrnn_jax
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.mazes.problem import Problem
from adrnn_jax.routes import grids
from adrnn_jax.routes.arrows import follow, true_arrows
from adrnn_jax.routes.examples import example

CASES = Path(__file__).parents[2] / "data/mazes"
EXPECTED = json.loads((CASES / "expected.json").read_text())


def blocks_by_networkx(problem):
    network = nx.grid_2d_graph(*problem.grid.shape)
    network.remove_nodes_from(map(tuple, np.argwhere(~problem.grid).tolist()))
    moves = nx.single_source_shortest_path_length(network, problem.start)
    return min((moves[goal] + 1 for goal in problem.goals if goal in moves), default=0)


@pytest.mark.parametrize("style", grids.STYLES)
def test_a_label_is_a_shortest_route(style):
    problems = [grids.sample((0,), i, 5 + 2 * (i % 6), style) for i in range(30)]
    lengths = list(map(blocks_by_networkx, problems))
    assert [example(problem).y.sum() for problem in problems] == lengths
    assert style == "mixed" or set(map(bool, lengths)) == {style != "no_route"}


@pytest.mark.parametrize(
    "start, goal, corner",
    [((0, 0), (1, 1), (1, 0)), ((1, 1), (0, 0), (1, 0)), ((1, 0), (0, 1), (1, 1))],
)
def test_ties_go_down_left_right_up(start, goal, corner):
    distance = example(Problem(np.ones((2, 2), bool), start, (goal,))).aids["distance"]
    assert follow(true_arrows(distance[None], np)[0], start) == [start, corner, goal]


def test_following_arrows_seeks_and_mends_nothing():
    arrows = np.zeros((1, 3, 4), bool)
    assert follow(arrows, (0, 0)) == []
    arrows[0, 0, 1] = arrows[0, 1, 3] = True  # right, and back again
    assert follow(arrows, (0, 0)) == [(0, 0), (0, 1)]


@pytest.mark.parametrize("name", EXPECTED)
def test_each_kind_of_file_gets_its_route(adrnn, name):
    case = EXPECTED[name]
    (line,) = adrnn("solve", "locrnn-routes", CASES / name, *case.get("flags", ()), "--json").json
    assert (len(line["route"]), line["reachable"]) == (case["blocks"], case["blocks"] > 0)
    assert line["valid"] and line["halted"]
    assert "first" not in case or line["route"][0] == case["first"]
    assert Image.open(f"solved/{Path(name).stem}.search.gif").n_frames > 1


def test_a_wrong_answer_says_why(adrnn):
    out = adrnn("solve", "locrnn-routes", CASES / "room.txt", "--max-steps=2").out
    assert "valid false" in out and "found no route, but one exists" in out


def test_the_shipped_model_is_exact_and_takes_as_long_as_the_route():
    task, model = open_model("locrnn-routes")
    problems = [grids.sample((5,), i, 45, style) for style in grids.STYLES for i in range(3)]
    records = task.score(model, list(map(example, problems)), None)
    assert all(x["correct"] and x["shortest"] and x["halted"] for x in records)
    for record, length in zip(records, map(blocks_by_networkx, problems), strict=True):
        assert not length or 0 <= record["steps"] - length <= 3


def test_an_untrained_model_gets_no_help_from_the_search():
    model = adrnn_jax.build_model("locrnn_routes")
    assert not adrnn_jax.solve(model, CASES / "room.txt").valid


HARD = "source,question,answer,rating\n,S   #   G,S  o# ooG,4\n,S   #   G,Soo #o  G,4\n"


@pytest.mark.parametrize(
    "text", [HARD, "\ufeffMy grids\r\n" + HARD.upper().replace(",", ";").replace("\n", "\r\n\r\n")]
)
def test_maze_hard_counts_only_its_own_route_as_exact(adrnn, text):
    Path("hard.csv").write_text(text, "utf-8")
    (summary,) = adrnn("evaluate", "locrnn-routes", "hard.csv", "--json").json
    assert (summary["examples"], summary["accuracy"], summary["shortest"]) == (2, 0.5, 1)


def test_a_trimmed_grid_of_maze_hard_is_refused(adrnn):
    Path("hard.csv").write_text("question,answer\nS G#  ##,SoG#  ##\n")
    adrnn("evaluate", "locrnn-routes", "hard.csv").refused("line 2", "spaces")


def test_the_papers_mazes_are_evaluated(adrnn):
    data = adrnn("generate", "mazes/size_9", "--examples=4", "--original=test").out.strip()
    assert adrnn_jax.evaluate("locrnn-routes", data).accuracy == 1


def test_a_tables_dirty_first_row_is_not_taken_for_a_caption(adrnn):
    Path("t.csv").write_text("about 0,0,0,0\n0,1,1,0\n0,0,0,0\n")
    adrnn("solve", "locrnn-routes", "t.csv", "--start=0,0", "--end=0,3").refused("line 1")
