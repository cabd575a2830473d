"""Grids with loops and rooms read the same from every kind of file."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw, ImageOps

from adrnn_jax.mazes import generator
from adrnn_jax.mazes.distances import distances
from adrnn_jax.mazes.formats import read_maze
from adrnn_jax.mazes.formats.drawing import as_read, pose
from adrnn_jax.mazes.problem import Problem, paint
from adrnn_jax.routes import grids
from adrnn_jax.routes.examples import example


def walled(problem):
    start, *goals = ((y + 1, x + 1) for y, x in [problem.start, *problem.goals])
    return Problem(np.pad(problem.grid, 1), start, tuple(goals))


def with_gaps(index, size=15, loops=0):
    """A maze on the lattice, entered at the top and left at the bottom."""
    grid = generator.sample(2, index, size, "wilson", test=True).grid.copy()
    for y, x in 2 * np.random.default_rng(index).integers(1, size // 2, (loops, 2)):
        grid[y, x - 1] = grid[y, x + 1] = grid[y - 1, x] = grid[y + 1, x] = True
    grid[0, 3] = grid[-1, -2] = True
    return Problem(grid, (0, 3), ((size + 1, size),))


def assert_reads_as(source, problem, start=None, ends=()):
    got = pose(read_maze(source), start, ends)
    assert_array_equal(got.grid, problem.grid)
    assert (got.start, set(got.goals)) == (problem.start, set(problem.goals))


def enlarged(pixels, factor):
    return Image.fromarray(pixels.repeat(factor, 0).repeat(factor, 1))


@pytest.mark.parametrize("style", ["loops", "scattered", "rooms", "caves", "empty"])
@pytest.mark.parametrize("block", [1, 3, 10])
def test_a_picture_with_rooms_keeps_its_distances(style, block):
    for index in range(6):
        problem = walled(grids.sample((1,), index, 21, style))
        assert_reads_as(ImageOps.expand(enlarged(paint(problem), block), 7, "white"), problem)


def test_a_picture_without_an_outer_wall_keeps_its_edges():
    for index in range(6):
        grid = np.random.default_rng(index).random((30, 30)) > 0.35
        grid[3, 4] = grid[20, 29] = True
        problem = Problem(grid, (3, 4), ((20, 29),))
        assert_reads_as(enlarged(paint(problem), 1 + index), problem)


@pytest.mark.parametrize("wall, corridor", [(1, 1), (4, 4), (2, 14), (1, 9)])
@pytest.mark.parametrize("loops", [0, 3])
def test_the_gaps_of_a_black_and_white_picture_are_its_ends(wall, corridor, loops):
    for index in range(5):
        problem = with_gaps(index, loops=loops)
        widths = np.where(np.arange(17) % 2, corridor, wall)
        image = Image.fromarray(problem.grid.repeat(widths, 0).repeat(widths, 1))
        assert_reads_as(image, problem)
        image = ImageOps.expand(image.convert("L"), 30, "white")
        image.paste(0, (3, 5, 4, 6))  # a speck
        assert_reads_as(image, problem)


@pytest.mark.parametrize("colour", ["blue", "red", "lime", "purple", "orange"])
@pytest.mark.parametrize("markers", [False, True])
def test_a_route_that_is_already_drawn_is_no_wall_and_no_marker(colour, markers, tmp_path):
    for index in range(4):
        problem = with_gaps(index)
        plain = np.uint8(255) * problem.grid[..., None].repeat(3, -1)
        image = enlarged(paint(problem) if markers else plain, 12)
        route = example(problem).y
        for y, x in np.argwhere(route).tolist():
            for v, u in [(y + 1, x), (y, x + 1)]:
                if v < 17 and route[v, u]:
                    box = 12 * x + 4, 12 * y + 4, 12 * u + 7, 12 * v + 7
                    if not markers or not {(y, x), (v, u)} & {problem.start, *problem.goals}:
                        ImageDraw.Draw(image).rectangle(box, colour)
        assert_reads_as(image, problem)


def typed(problem, wall, floor, start, goal):
    blocks = np.where(problem.grid, floor, wall)
    blocks[problem.start], blocks[*np.transpose(problem.goals)] = start, goal
    return "\n".join(map("".join, blocks))


@pytest.mark.parametrize(
    "symbols", ["# SE", "#.SG", "# AB", "% P.", "%.se", "█ SE", "X SG", "* AB"]
)
def test_text_in_each_dialect(symbols, tmp_path):
    problem = walled(grids.sample((1,), 0, 11, "several_goals"))
    text = f"A maze of mine\n\n{typed(problem, *symbols)}\n"
    (tmp_path / "maze.txt").write_text(text, "utf-8")
    assert_reads_as(tmp_path / "maze.txt", problem)


@pytest.mark.parametrize("post, width", [("o", 3), ("+", 2), ("+", 1)])
def test_posts_and_walls(post, width, tmp_path):
    problem = Problem(with_gaps(0, loops=2).grid, (15, 1), ((7, 7), (7, 9)))
    marks = {problem.start: "S"} | dict.fromkeys(problem.goals, "G")

    def block(y, x):
        if x % 2 == 0:
            return " " if problem.grid[y, x] else "|" if y % 2 else post
        return marks.get((y, x), " ").center(width) if problem.grid[y, x] else "-" * width

    lines = ("".join(block(y, x) for x in range(17)) for y in range(17))
    (tmp_path / "maze.txt").write_text("Finals, 2019\n" + "\n".join(lines))
    assert_reads_as(tmp_path / "maze.txt", problem)


def numbered(table):
    rows = [["", *range(table.shape[1])], *([i, *row] for i, row in enumerate(table.tolist()))]
    return "\n".join(",".join(map(str, row)) for row in rows)


TABLES = {
    "plain.csv": lambda path, x: np.savetxt(path, x, "%d", ","),
    "floats.txt": lambda path, x: np.savetxt(path, x, header="my grid"),
    "digits.txt": lambda path, x: np.savetxt(path, x, "%d", ""),
    "excel.CSV": lambda path, x: np.savetxt(path, x, '"%d"', ";", "\r\n", "Grid;;", comments=""),
    "list.txt": lambda path, x: path.write_text(",\n".join(map(str, x.astype(bool).tolist()))),
    "pandas.csv": lambda path, x: path.write_text(numbered(x)),
    "array.npy": np.save,
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("wall", [0, 1])
def test_a_table_keeps_its_coordinates_and_its_ends_say_what_is_open(name, wall, tmp_path):
    problem = walled(grids.sample((1,), 0, 9, "loops"))
    TABLES[name](tmp_path / name, np.where(problem.grid, 1 - wall, wall))
    assert_reads_as(tmp_path / name, problem, problem.start, problem.goals)
    assert as_read(read_maze(tmp_path / name), problem) == {"rows": 11, "columns": 11, "wall": wall}


BAD = {  # the text, the start and ends that are given, and words of the message
    "ends.csv": ("0,1\n0,0\n", [], "--start.*--end"),
    "wall.csv": ("0,1\n0,0\n", [(0, 0), (0, 1)], r"wall at 0,1.*\(1\) is taken for a wall"),
    "inside_out.csv": ("0,1\n0,0\n", [(0, 1), (0, 0)], r"wall at 0,0.*\(0\) is taken for a wall"),
    "far.csv": ("0,1\n0,0\n", [(0, 0), (5, 0)], "5,0.*0,0 to 1,1"),
    "same.csv": ("0,1\n0,0\n", [(0, 0), (0, 0)], "different"),
    "ragged.csv": ("0,1,0\n0,0\n0,0,0\n", [], "line 2"),
    "two.csv": ("0,2,0\n0,0,0\n0,0,1\n", [], "line 1"),
    "dirty.csv": ("about 0,0,0,0\n0,1,1,0\n0,0,0,0\n", [], "line 1"),
    "cut.map": ("type octile\nheight 3\nwidth 2\nmap\n..\n..\n", [], "3 rows"),
    "huge.map": ("type octile\nheight 9000\nwidth 2\nmap\n", [], "2,003"),
    "tall.csv": ("0\r" * 20_000, [], "2,003"),
    "long.csv": ("0," * 40_000, [], "2,003"),
    "starts.txt": ("#####\n#SSE#\n#####\n", [], "2 S.*--start"),
    "crooked.txt": ("+--+--+\n|S | G|\n+  +  +\n| |   |\n+--+--+\n", [], "not in line"),
    "pickle.npy": ("not an array", [], "np.save"),
    "other.yaml": ("- a list", [], "ROS map"),
    "raw.yaml": ("{image: a, free_thresh: 0, occupied_thresh: 1, mode: raw}", [], "trinary"),
    "alone.yaml": ("{image: a.pgm, free_thresh: 0, occupied_thresh: 1}", [], "a.pgm"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_gets_its_cause(name, tmp_path):
    text, ends, words = BAD[name]
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=words):
        pose(read_maze(tmp_path / name), ends[0] if ends else None, ends[1:])


CASES = Path(__file__).parents[2] / "data/mazes"
EXPECTED = json.loads((CASES / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_each_kind_of_file_has_its_route(name):
    case, drawing = EXPECTED[name], read_maze(CASES / name)
    start, *ends = [tuple(map(int, x.split(","))) for x in case.get("flags", [])[1::2]] or [None]
    problem = pose(drawing, start, ends)
    assert distances(problem)[problem.start] + 1 == case["blocks"]
    assert "first" not in case or (problem.start - drawing.origin).tolist() == case["first"]
