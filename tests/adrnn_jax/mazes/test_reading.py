import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw, ImageOps

from adrnn_jax.mazes import generator
from adrnn_jax.mazes.formats import read_maze

TEXT = """\
#######
#S  # #
### # #
#     #
# ### #
#   #E#
#######
"""
ROUTE = [[0, 0], [0, 1], [0, 2], [1, 2], [2, 2], [2, 3], [2, 4], [3, 4], [4, 4]]


def original(maze):
    return Image.fromarray(generator.draw(maze))


def scaled(factor, how=Image.Resampling.NEAREST, stretch=1):
    def draw(maze):
        side = original(maze).width * factor
        return original(maze).resize((round(side * stretch), round(side)), how)

    return draw


def thin_walls(maze, wall=2, corridor=18):
    widths = np.where(np.arange(len(maze.grid)) % 2, corridor, wall)
    image = Image.fromarray(maze.grid.repeat(widths, 0).repeat(widths, 1)).convert("RGB")
    middles = widths.cumsum() - widths / 2
    for (y, x), colour in [(maze.start, "green"), (maze.end, "crimson")]:
        ImageDraw.Draw(image).circle((middles[x], middles[y]), corridor / 3, colour)
    return ImageOps.expand(image, 13, "white")


def clear_corridors(maze):
    pixels = np.array(scaled(4)(maze).convert("RGBA"))
    pixels[pixels.min(-1) == 255] = 0
    return Image.fromarray(pixels)


SAVED = {
    "original.png": original,
    "one_pixel.bmp": lambda maze: Image.fromarray(generator.draw(maze)[1:-1:2, 1:-1:2]),
    "slightly.png": scaled(1.3),
    "uneven.gif": scaled(3.7),
    "smooth.png": scaled(5.3, Image.Resampling.BILINEAR),
    "ringing.png": scaled(2.6, Image.Resampling.LANCZOS),
    "stretched.png": scaled(4, stretch=1.6),
    "lossy.JPG": scaled(6.5, Image.Resampling.BICUBIC),
    "small.jpeg": scaled(2),
    "palette.png": lambda maze: scaled(3)(maze).quantize(),
    "white_margin.png": lambda maze: ImageOps.expand(scaled(3)(maze), (5, 40, 17, 9), "white"),
    "black_margin.png": lambda maze: ImageOps.expand(scaled(3)(maze), (5, 40, 17, 9), "black"),
    "thin.png": thin_walls,
    "hairline.png": lambda maze: thin_walls(maze, 1, 9),
    "thin.jpg": lambda maze: thin_walls(maze, 3, 20),
    "thin_resized.png": lambda maze: ImageOps.scale(thin_walls(maze), 1.45),
    "grey_walls.png": lambda maze: scaled(3)(maze).point(lambda x: max(x, 90)),
    "alpha.png": clear_corridors,
}


@pytest.mark.parametrize("name", SAVED)
def test_a_maze_reads_the_same_however_it_is_saved(name, tmp_path):
    for index, size in [*enumerate([7, 9, 15, 25] * 2), (58, 25)]:
        maze = generator.sample(1, index, size, test=True)
        SAVED[name](maze).save(tmp_path / name)
        drawing = read_maze(tmp_path / name)
        assert_array_equal(drawing.grid, maze.grid, f"maze {index}")
        assert (*drawing.starts, *drawing.goals, *drawing.origin) == (maze.start, maze.end, 1, 1)


@pytest.mark.parametrize("size, style", [(3, "original"), (5, "original"), (9, "burrow")])
def test_like_rows_and_mazes_off_the_lattice_keep_their_blocks(size, style, tmp_path):
    for index in range(40):
        maze = generator.sample(1, index, size, style, test=False)
        scaled(3)(maze).save(tmp_path / "maze.png")
        assert_array_equal(read_maze(tmp_path / "maze.png").grid, maze.grid, f"maze {index}")


def test_text_mazes_as_people_type_them(adrnn, tmp_path):
    forms = {
        "plain.txt": TEXT,
        "dots.TXT": TEXT.replace(" ", ".").lower().replace("\n", "\r\n"),
        "titled.maze": "\ufeffMy maze #1\n\n"
        + "".join(f"  {row}  \n\n" for row in TEXT.splitlines()),
        "no_wall.txt": "\n".join(row[1:-1].replace(" ", ".") for row in TEXT.splitlines()[1:-1]),
    }
    for name, text in forms.items():
        (tmp_path / name).write_bytes(text.encode())
    outcome = adrnn("solve", "locrnn-mazes", *forms, "--json")
    assert [(line["route"], line["valid"]) for line in outcome.json] == [(ROUTE, True)] * len(forms)


def test_a_start_in_the_outer_wall_is_on_the_route(adrnn, tmp_path):
    (tmp_path / "door.txt").write_text(TEXT.replace("#S", "S "))
    (line,) = adrnn("solve", "locrnn-mazes", "door.txt", "--json").json
    assert (line["route"], line["valid"]) == ([[0, -1], *ROUTE], True)


def test_loops_and_dead_mazes_never_get_a_wrong_valid(adrnn, tmp_path):
    (tmp_path / "shut.txt").write_text(TEXT.replace("### # #", "##### #"))
    (tmp_path / "loop.txt").write_text(TEXT.replace("#   #E#", "#    E#"))
    shut, loop = adrnn("solve", "locrnn-mazes", "shut.txt", "loop.txt", "--json").json
    assert not shut["valid"]
    assert loop["valid"] == (loop["route"] == ROUTE)


def test_the_route_is_drawn_over_the_users_picture_and_no_input_is_overwritten(adrnn, tmp_path):
    maze = generator.sample(1, 0, 5, test=True)
    for name in ("a.png", "a.route.png"):
        scaled(4)(maze).save(name)
    before = (tmp_path / "a.route.png").read_bytes()
    line, _ = adrnn("solve", "locrnn-mazes", "a.png", "a.route.png", "--out", ".", "--json").json
    assert (tmp_path / "a.route.png").read_bytes() == before
    blocks = nx.grid_2d_graph(7, 7).subgraph(map(tuple, np.argwhere(maze.grid)))
    assert line["route"] == [
        [y - 1, x - 1] for y, x in nx.shortest_path(blocks, maze.start, maze.end)
    ]
    with Image.open("a-2.route.png") as drawn:
        changed = (np.asarray(drawn)[::4, ::4] != generator.draw(maze)).any(-1)
    assert_array_equal(changed, generator.solution(maze) & (generator.draw(maze).min(-1) > 0))


def test_each_bad_file_gets_its_cause(adrnn, tmp_path):
    image = scaled(4)(generator.sample(1, 0, 9, test=True))
    image.convert("L").save("grey.png")
    twice = image.copy()
    twice.paste("lime", (0, 0, 8, 8))
    twice.save("twice.png")
    image.rotate(30, expand=True, fillcolor="white").save("tilted.png")
    dots = Image.new("RGB", (60, 60), "white")
    dots.paste("lime", (5, 5, 15, 15))
    dots.paste("red", (35, 35, 45, 45))
    dots.save("dots.png")
    Image.new("1", (6001, 6000)).save("huge.png")
    written = {
        "cut.png": (tmp_path / "twice.png").read_bytes()[:150],
        "empty.png": b"",
        "empty.txt": b"",
        "endless.txt": TEXT.replace("E", " ").encode(),
        "odd.txt": TEXT.replace("#     #", "#  x  #").encode(),
        "gap.txt": b"S #\n\n# E",
        "wide.txt": b"#S" + b" " * 600 + b"E#",
        "unicode.txt": TEXT.encode("utf-16"),
        "edges.csv": b"a,b\nb,c\n",
    }
    for name, content in written.items():
        (tmp_path / name).write_bytes(content)
    causes = {
        "grey.png": "no green",
        "twice.png": "2 green",
        "tilted.png": "no grid",
        "dots.png": "no grid",
        "huge.png": "pixels",
        "cut.png": "not a readable picture",
        "empty.png": "not a readable picture",
        "empty.txt": "no grid",
        "unicode.txt": "not UTF-8",
        "endless.txt": "no E",
        "odd.txt": "'X'",
        "gap.txt": "blank line",
        "wide.txt": "503",
        "edges.csv": "no grid",
        "absent.txt": "No such file",
    }
    outcome = adrnn("solve", "locrnn-mazes", *causes)
    assert outcome.status == 2
    for (name, cause), line in zip(causes.items(), outcome.err.splitlines(), strict=True):
        assert name in line and cause in line
