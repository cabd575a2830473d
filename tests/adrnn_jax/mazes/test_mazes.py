import collections

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from adrnn_jax.harness.store.models import open_model
from adrnn_jax.mazes import generator
from adrnn_jax.mazes.distances import in_order, report
from adrnn_jax.mazes.formats import arrays
from adrnn_jax.mazes.generator import STYLES
from adrnn_jax.mazes.problem import Problem


def as_network(maze):
    network = nx.grid_2d_graph(*maze.grid.shape)
    network.remove_nodes_from(map(tuple, np.argwhere(~maze.grid)))
    return network


@pytest.mark.parametrize("style", STYLES)
def test_a_maze_is_a_tree_and_its_label_is_the_shortest_path(style):
    for index, size in enumerate([3, 5, 9, 15, 25] * 4):
        maze = generator.sample(0, index, size, style, test=index % 2 == 0)
        network, label = as_network(maze), generator.solution(maze)
        assert nx.is_tree(network)
        assert label.shape == generator.draw(maze).shape[:2] == (2 * size + 6,) * 2
        path = nx.shortest_path(network, maze.start, maze.end)
        assert sorted(path) == list(map(tuple, np.argwhere(label[1:-1:2, 1:-1:2])))
        assert style != "original" or network.degree(maze.start) == 1


@pytest.mark.parametrize("size, mean", [(9, 21), (15, 50), (25, 121)])
def test_routes_are_as_long_as_the_originals(size, mean):
    lengths = [
        generator.solution(generator.sample(0, i, size, test=False)).sum() / 4 for i in range(500)
    ]
    assert np.mean(lengths) == pytest.approx(mean, rel=0.1)


def test_wilsons_carving_is_uniform():
    """A ring of four cells has four spanning trees."""
    grids = [np.zeros((5, 5), bool) for _ in range(2000)]
    rng = np.random.default_rng(0)
    for grid in grids:
        STYLES["wilson"].carve(rng, grid, 1, 1)
    counts = collections.Counter(grid.tobytes() for grid in grids)
    assert list(counts.values()) == pytest.approx([500] * 4, abs=70)


def test_training_and_test_mazes_never_coincide_even_when_few_exist():
    train, test = (
        {generator.draw(generator.sample(0, i, 3, test=test)).tobytes() for i in range(300)}
        for test in (False, True)
    )
    assert train and test and not train & test
    assert len(train | test) == 4 * 2 * 3  # every start, way round and end


def test_both_layouts_read_alike_and_wrong_files_are_refused(adrnn, tmp_path):
    mazes = [generator.sample(0, i, 9, test=True) for i in range(3)]
    inputs = np.stack([generator.draw(maze).transpose(2, 0, 1) / 255 for maze in mazes])
    solutions = np.stack([generator.solution(maze) for maze in mazes])
    solutions[2] = False
    np.savez("set.npz", inputs=inputs.astype(np.uint8), solutions=solutions)
    np.save("inputs.npy", inputs)
    np.save("solutions.npy", solutions.astype(float))
    for path in (tmp_path, tmp_path / "set.npz"):
        assert_array_equal(arrays.read_set(path)[1].x, generator.draw(mazes[1]))
        (summary,) = adrnn("evaluate", "locrnn-mazes", path, "--json").json
        assert (summary["examples"], summary["accuracy"], summary["capped"]) == (3, 2 / 3, 0)
    assert (
        adrnn("evaluate", "locrnn-mazes", "set.npz", "--json", "--max-steps", 1).json[0]["capped"]
        == 3
    )
    np.savez("odd.npz", inputs=inputs[:, :2], solutions=solutions)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "set.npz").read_bytes()[:200])
    for name in ("odd.npz", "cut.npz", "inputs.npy", "absent.npz"):
        adrnn("evaluate", "locrnn-mazes", name).refused(name)
    for model in ("locrnn-pathfinder", "stack-dfs"):
        adrnn("evaluate", model, "set.npz").refused("set.npz")


def test_only_a_whole_shortest_route_is_valid():
    maze = Problem(np.pad([[1, 1, 1], [1, 0, 1], [1, 1, 1]], 1) > 0, (1, 1), ((1, 3),))

    def valid(*rows):
        return report(in_order(np.pad(rows, 1) > 0, maze.start), maze, 0)["valid"]

    assert valid([1, 1, 1], [0, 0, 0], [0, 0, 0])
    assert not valid([1, 0, 1], [1, 0, 1], [1, 1, 1])  # the long way
    assert not valid([1, 1, 1], [1, 0, 1], [1, 1, 1])  # the whole loop
    assert not valid([1, 0, 1], [1, 0, 0], [0, 0, 0])  # a jump
    assert not valid([1, 1, 1], [0, 0, 0], [0, 1, 0])  # a stray block
    assert not valid([0, 0, 0], [0, 0, 0], [0, 0, 0])


@pytest.mark.parametrize("name", ["locrnn-mazes", "locrnn-mazes-act"])
def test_a_shipped_model_solves_larger_mazes_and_keeps_its_answer(name):
    task, model = open_model(name)
    mazes = [generator.sample(3, i, 25, style, test=True) for i, style in enumerate([*STYLES] * 2)]
    examples = [arrays.example(generator.draw(maze), generator.solution(maze)) for maze in mazes]
    records = task.score(model, examples, None)
    assert all(record["correct"] and record["halted"] for record in records)
    late = 10 * max(record["steps"] for record in records[:2])
    assert task.by_fixed_steps(model, examples[:2], late)[late] == 1
