"""Grids, labels and the shipped model, against NetworkX and against cases worked by hand."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from PIL import Image

import adrnn_jax
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.mazes.distances import MOVES
from adrnn_jax.mazes.problem import Problem
from adrnn_jax.routes import grids
from adrnn_jax.routes.arrows import follow, true_arrows
from adrnn_jax.routes.examples import example

# Grids of one size, so that the network is compiled once.
WAVES_MEET = """\
.G......#
.G.......
..G......
.......G.
.........
.......G.
.S..G....
....GG...
.........
"""
POCKETS = """\
..#G.##G#
#....###.
G#..##...
#.#..#..#
G###.#...
#S##..G.#
####G#...
.#....G.G
.....G#G.
"""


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
    routed = {
        "mixed": {True, False},
        "random": {True, False},
        "no_route": {False},
        "cut_off": {False},
    }
    assert set(map(bool, lengths)) == routed.get(style, {True})


def test_where_waves_meet_a_neighbour_of_the_start_is_as_far_from_a_goal():
    for i in range(10):
        problem = grids.sample((0,), i, 7, "waves_meet")
        (y, x), grid = problem.start, np.pad(problem.grid, 1)
        beside = [(y + dy, x + dx) for dy, dx in MOVES if grid[1 + y + dy, 1 + x + dx]]
        lengths = [blocks_by_networkx(problem._replace(start=block)) for block in beside]
        assert blocks_by_networkx(problem) in lengths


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


@pytest.mark.parametrize("text, blocks", [(WAVES_MEET, 4), (POCKETS, 0)], ids=["waves", "pockets"])
def test_many_goals_get_the_nearest_or_none(adrnn, text, blocks):
    Path("grid.txt").write_text(text)
    (line,) = adrnn("solve", "locrnn-routes", "grid.txt", "--json").json
    assert (len(line["route"]), line["reachable"]) == (blocks, blocks > 0)
    assert (line["valid"], line["halted"], line["rows"], line["columns"]) == (True, True, 9, 9)
    assert Image.open("solved/grid.search.gif").n_frames > 1


def test_a_robot_map_is_solved_in_its_own_pixels_and_not_through_unknown_space(adrnn):
    greys = np.full((9, 9), 205, np.uint8)
    greys[3:6, 2:7] = 254
    greys[3:5, 4] = 205, 0
    Image.fromarray(greys).save("map.pgm")
    flags = "--pixels", "--start=3,3", "--end=3,5", "--json"
    (line,) = adrnn("solve", "locrnn-routes", "map.pgm", *flags).json
    assert line["route"] == [[3, 3], [4, 3], [5, 3], [5, 4], [5, 5], [4, 5], [3, 5]]
    assert (line["valid"], line["rows"]) == (True, 9)


def test_a_wrong_answer_says_why(adrnn):
    Path("grid.txt").write_text(WAVES_MEET)
    out = adrnn("solve", "locrnn-routes", "grid.txt", "--max-steps=2").out
    assert "valid false" in out and "found no route, but one exists" in out


def test_the_shipped_model_is_exact_and_takes_as_long_as_the_route():
    task, model = open_model("locrnn-routes")
    problems = [grids.sample((5,), i, 45, style) for style in grids.STYLES for i in range(2)]
    records = task.score(model, list(map(example, problems)), None)
    assert all(x["correct"] and x["shortest"] and x["halted"] for x in records)
    for record, length in zip(records, map(blocks_by_networkx, problems), strict=True):
        assert not length or 0 <= record["steps"] - length <= 3


@pytest.mark.parametrize("text, bias", [(WAVES_MEET, -1e3), (POCKETS, np.nan)], ids=["mute", "nan"])
def test_a_broken_model_gets_no_help_from_the_search(text, bias, tmp_path):
    (tmp_path / "grid.txt").write_text(text)
    model = adrnn_jax.load_model("locrnn-routes")
    model.readout.conv.bias[...] += bias
    solution = adrnn_jax.solve(model, tmp_path / "grid.txt")
    assert (solution.route, solution.valid) == ([], False)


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
