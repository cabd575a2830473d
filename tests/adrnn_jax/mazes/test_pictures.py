"""A picture's grid is the picture when it is drawn again, or else the picture is refused."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

from adrnn_jax.mazes import generator
from adrnn_jax.mazes.distances import distances
from adrnn_jax.mazes.formats import read_maze
from adrnn_jax.mazes.formats.drawing import as_read, pose
from adrnn_jax.mazes.formats.redrawing import matches, shares
from adrnn_jax.mazes.problem import Problem, paint
from adrnn_jax.routes import grids


def walled(grid, start, goals):
    start, *goals = ((y + 1, x + 1) for y, x in [start, *goals])
    return Problem(np.pad(grid, 1), start, tuple(goals))


def drawn(problem, wall, corridor, zoom=1, quality=None):
    widths = np.where(np.arange(len(problem.grid)) % 2, corridor, wall)
    image = Image.fromarray(paint(problem).repeat(widths, 0).repeat(widths, 1))
    image = ImageOps.scale(ImageOps.expand(image, 5, "white"), zoom)
    if quality:
        image.save(file := io.BytesIO(), "JPEG", quality=quality)
        return Image.open(file)
    return image


def inside(problem):
    """Its picture without the outer wall, which may be read thinner, or with round corners."""
    grid = problem.grid.copy()
    grid[np.ix_([0, -1], [0, -1])] = False
    return paint(problem._replace(grid=grid))[ndimage.find_objects(grid.astype(int))[0]]


def is_read(image, problem):
    """False if it is refused. To read it as anything else fails the test."""
    try:
        got = pose(read_maze(image), None, ())
    except ValueError:
        return False
    assert_array_equal(inside(got), inside(problem))
    return True


@pytest.mark.parametrize("style", [*grids.TERRAINS, "several_goals", "no_route"])
def test_every_terrain_is_read_as_it_is_or_refused(style):
    rng, read = np.random.default_rng(0), []
    for index, quality in enumerate([None, 95, 75, 50] * 4):
        problem = walled(*grids.sample((1,), index, 15, style))
        block = rng.integers(6 if quality else 1, 13)
        # Only its outer wall shows a bare field's blocks, and not to within a fraction of a pixel.
        zoom = rng.uniform(0.9, 1.6) if block > 5 and problem.grid.mean() < 0.7 else 1
        read.append(is_read(drawn(problem, block, block, zoom, quality), problem))
    assert all(read[::4]) and np.mean(read) > 0.8


@pytest.mark.parametrize("quality", [None, 90, 60])
def test_no_thin_wall_is_lost(quality):
    rng, read = np.random.default_rng(0), []
    for index in range(20):
        grid = generator.sample(2, index, 11, "wilson", test=True).grid.copy()
        grid[*2 * rng.integers(1, 5, (2, 3)) + [[0], [1]]] = True  # loops
        problem, wall = Problem(grid, (1, 3), ((11, 9),)), 1 + index % 3
        zoom = rng.uniform(max(0.5, 1 / wall), 1.5)
        read.append(is_read(drawn(problem, wall, 8 * wall, zoom, quality), problem))
    assert np.mean(read) > 0.7


def test_a_wall_that_is_blurred_to_grey_is_still_a_wall():
    grid = generator.sample(2, 0, 15, "wilson", test=True).grid.copy()
    grid[0, 1] = grid[-1, -2] = True
    widths = np.where(np.arange(17) % 2, 23, 2)
    image = Image.fromarray(grid.repeat(widths, 0).repeat(widths, 1)).convert("L")
    faded = ImageOps.expand(image, 10, "white").reduce(2).point(lambda x: 150 if 0 < x < 200 else x)
    assert is_read(faded, Problem(grid, (0, 1), ((16, 15),)))


@pytest.mark.parametrize("zoom", [0.243, 0.27, 0.31])
def test_hairlines_that_fall_between_pixels_are_read(zoom):
    grid = generator.sample(2, 0, 19, "wilson", test=True).grid.copy()
    grid[0, 1] = grid[-1, -2] = True
    problem = Problem(grid, (0, 1), ((20, 19),))
    widths = np.where(np.arange(21) % 2, 43, 5)
    image = Image.fromarray(grid.repeat(widths, 0).repeat(widths, 1)).convert("L")
    image = ImageOps.scale(ImageOps.expand(image, 30, "white"), zoom)
    image.save(file := io.BytesIO(), "JPEG", quality=70)
    assert is_read(Image.open(file), problem)


@pytest.mark.parametrize("block, speck", [(6, 1), (16, 2), (40, 5)])
def test_a_speck_is_no_marker(block, speck):
    grid = generator.sample(2, 0, 7, "wilson", test=True).grid.copy()
    pixels = np.uint8(255 * grid).repeat(block, 0).repeat(block, 1)[..., None].repeat(3, 2)
    pixels[block + 2 :, block + 2 :][:speck, :speck] = 160, 255, 0
    pixels[7 * block : 8 * block, 7 * block : 8 * block] = 255, 0, 0
    for as_pixels in False, True:
        with pytest.raises(ValueError, match="no green"):
            pose(read_maze(Image.fromarray(pixels), as_pixels), None, ())


def test_gaps_are_the_ends_beside_a_speck_and_are_named_if_a_strip_closes_one():
    grid = generator.sample(2, 0, 7, "wilson", test=True).grid.copy()
    grid[0, 1] = grid[-1, -2] = True
    pixels = np.uint8(255 * grid).repeat(16, 0).repeat(16, 1)[..., None].repeat(3, 2)
    pixels[56, 56] = 0, 255, 0
    assert is_read(Image.fromarray(pixels), Problem(grid, (0, 1), ((8, 7),)))
    screenshot = np.pad(pixels, [(0, 5), (0, 0), (0, 0)], constant_values=32)
    with pytest.raises(ValueError, match=r"gaps in its outer wall are 1 \(\[-1,0\]\), not 2; crop"):
        pose(read_maze(Image.fromarray(screenshot)), None, ())


@pytest.mark.parametrize("doors", [[33], [1, 21], range(28), range(38)])
@pytest.mark.parametrize("quality", [None, 75])
def test_two_rooms_are_not_merged_into_a_few_blocks(doors, quality):
    grid = np.ones((41, 41), bool)
    grid[:, 20] = np.isin(np.arange(41), doors)
    problem = walled(grid, (5, 5), [(5, 35)])
    assert is_read(drawn(problem, 6, 6, quality=quality), problem)


def test_blank_rows_without_an_outer_wall_are_open_ground():
    grid = np.ones((9, 9), bool)
    grid[:7, 4] = grid[3, 1] = grid[5, 7] = False  # the one way round is below every wall
    problem = Problem(grid, (1, 2), ((1, 6),))
    assert is_read(Image.fromarray(paint(problem).repeat(4, 0).repeat(4, 1)), problem)


def test_goals_side_by_side_are_each_a_goal():
    problem = walled(np.eye(9) == 0, (0, 2), [(1, 6), (1, 7), (2, 8)])
    assert is_read(drawn(problem, 5, 5), problem)


def test_the_lines_of_squared_paper_are_not_walls():
    problem = walled(*grids.sample((1,), 0, 9, "loops"))
    pixels = paint(problem).repeat(12, 0).repeat(12, 1)
    for lines in pixels[::12], pixels[:, ::12]:
        lines[lines.min(-1) == 255] = 160
    assert is_read(Image.fromarray(pixels), problem)


def test_walls_that_are_a_little_out_of_line_are_read():
    problem = Problem(generator.sample(2, 0, 11, "wilson", test=True).grid, (1, 1), ((11, 11),))
    pixels = np.array(drawn(problem, 6, 30))
    pixels[100:] = np.roll(pixels[100:], 2, 1)
    assert is_read(Image.fromarray(pixels), problem)


def test_the_check_sees_a_missed_wall_a_missed_door_and_a_missed_obstacle():
    def passes(ink):
        lines = [np.arange(0, 37, 12)] * 2
        return matches(shares(~ink, *lines), lines, ink, ink)

    plain = np.zeros((36, 36), bool)
    plain[12:24, :12] = True
    assert passes(plain)
    for place in np.s_[:12, 23], np.s_[12:24, 2:9:2], np.s_[25:31, 25:31]:
        changed = plain.copy()
        changed[place] ^= True
        assert not passes(changed)


@pytest.mark.parametrize("wall, corridor", [(6, 6), (2, 20)])
def test_light_walls_are_refused_and_not_followed(wall, corridor):
    maze = generator.sample(2, 0, 11, "wilson", test=True)
    inverted = Problem(~maze.grid, (1, 1), ((11, 11),))
    with pytest.raises(ValueError, match="walls are light"):
        read_maze(drawn(inverted, wall, corridor))


def test_with_pixels_a_crooked_drawing_is_read_in_its_own_coordinates():
    image = Image.new("RGB", (240, 160), "white")
    pen = ImageDraw.Draw(image)
    pen.line([(0, 60), (100, 90), (200, 50)], "black", 6)
    pen.circle((41, 21), 12, "lime")
    pen.circle((61, 131), 12, "red")
    image = image.reduce(2)
    with pytest.raises(ValueError, match="--pixels"):
        read_maze(image)
    problem = pose(drawing := read_maze(image, pixels=True), None, ())
    assert (problem.start, problem.goals, *drawing.origin) == ((10, 20), ((65, 30),), 0, 0)
    assert as_read(drawing, problem) == {"rows": 80, "columns": 120}
    assert distances(problem)[problem.start] > 55 + 80 + 70  # round the line's end


ROBOT = np.uint8([[205, 205, 205, 205], [0, 254, 230, 205], [0, 254, 100, 254]])
ABOUT = "image: maps/floor.pgm\nresolution: 0.1\noccupied_thresh: 0.65\n"


@pytest.mark.parametrize(
    "more, greys, lightest_wall",
    [
        ("free_thresh: 0.196\nnegate: 0", ROBOT, 205),
        ("free_thresh: 0.05\nmode: trinary", ROBOT, 230),
        ("free_thresh: 0.25", ROBOT, 100),
        ("free_thresh: 0.196\nnegate: true", 255 - ROBOT, 205),
    ],
)
def test_a_robot_maps_thresholds_decide(more, greys, lightest_wall, tmp_path, caplog):
    (tmp_path / "maps").mkdir()
    Image.fromarray(greys).save(tmp_path / "maps/floor.pgm")
    (tmp_path / "floor.YAML").write_text(ABOUT + more)
    assert_array_equal(read_maze(tmp_path / "floor.YAML").grid, lightest_wall < ROBOT)
    assert ("opens unknown space" in caplog.text) == (lightest_wall < 205)


def test_a_robot_map_needs_pixels_and_may_be_mostly_unknown():
    with pytest.raises(ValueError, match=r"robot's map.*--pixels"):
        read_maze(Image.fromarray(ROBOT))
    assert_array_equal(read_maze(ROBOT, pixels=True).grid, ROBOT > 205)
    drawing = read_maze(np.pad(ROBOT, [(7, 2), (3000, 40)], constant_values=205), pixels=True)
    problem = pose(drawing, (9, 3001), [(8, 3002)])
    assert as_read(drawing, problem) == {"rows": 12, "columns": 3044}
    assert distances(problem)[problem.start] == 2
    assert (problem.start - drawing.origin).tolist() == [9, 3001]
