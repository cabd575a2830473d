"""Pictures of mazes: dark walls, and ends that are a green and a red mark, or gaps in the wall."""

import itertools
from collections.abc import Iterator

import numpy as np
import scipy
from PIL import Image

from adrnn_jax.mazes.formats import markers
from adrnn_jax.mazes.formats.drawing import Drawing, Mask, check_size, gaps
from adrnn_jax.mazes.formats.grid_lines import (
    Ruling,
    as_corridors,
    as_rooms,
    is_lattice,
    lines_seen,
)
from adrnn_jax.mazes.formats.occupancy import FREE, UNKNOWN
from adrnn_jax.mazes.formats.redrawing import matches, shares
from adrnn_jax.mazes.problem import Block
from adrnn_jax.vision.pictures import Rgb

FAINTEST = 0.25  # of the picture's contrast, for a thin line to count as a wall
MOST_CRISP_GREYS = 8  # a picture with more has been blurred, by resizing or by JPEG
HUE_TOLERANCES = 70, 30  # in levels, for a wall's dark pixels and for its faint ones
LEAST_BLURRED_BLOCK = 1.8  # pixels
MOSTLY_DARK = 0.6
LIGHT_WALLS = "has no grid of dark walls; if its walls are light, swap its black and white"

Box = tuple[slice, slice]


def _edge(x: np.ndarray) -> np.ndarray:
    return np.concatenate([x[0], x[-1], x[:, 0], x[:, -1]])


def _areas(mask: Mask) -> np.ndarray:
    """Of each of its pieces."""
    return np.bincount(scipy.ndimage.label(mask)[0][mask], minlength=1)


def _box(dark: Mask) -> Box:
    """Around the maze, without its margin, or any speck or caption there."""
    (everything,) = scipy.ndimage.find_objects(dark.astype(np.int8))
    parts, _ = scipy.ndimage.label(dark, markers.EIGHT_WAYS)
    areas = np.bincount(parts[dark])
    (main,) = scipy.ndimage.find_objects((areas > areas.max() / 10)[parts].astype(np.int8))
    inner = dark[main][1:-1, 1:-1]  # a smooth resize may have faded the outermost pixels
    if _edge(dark[main]).mean() > 0.7 or (inner.size and _edge(inner).mean() > 0.7):
        return main if dark[main].sum() > 0.7 * dark.sum() else everything
    # With no outer wall, and no margin on one side, blank rows on another are open ground.
    return np.s_[0 : len(dark), 0 : dark.shape[1]] if _edge(dark).any() else everything


def _walls(pixels: Rgb, light: np.ndarray, colour: markers.Strength) -> tuple[Mask, Mask]:
    """The dark pixels, and the same with the faint lines into which a thin wall may be blurred."""
    darkest, lightest = int(light.min()), int(light.max())
    marked = colour > markers.RIM
    dark = (light <= (darkest + lightest) / 2) & ~marked
    if not dark.any() or darkest == lightest:
        raise ValueError("has no grid; draw dark walls and light corridors")
    ink = dark | (scipy.ndimage.black_tophat(light, 4) > FAINTEST * (lightest - darkest)) & ~marked
    # What is dark, but not of the outermost walls' hue, is a route that somebody has drawn.
    box = _box(dark)
    hue = np.median(np.diff(_edge(pixels[box])[_edge(dark[box])].astype(np.int16)), axis=0)
    astray = abs(np.diff(pixels[ink].astype(np.int16)) - hue).max(1)
    ink[ink] = (astray < np.where(dark[ink], *HUE_TOLERANCES)) | (colour[ink] < -markers.EDGE)
    dark &= ink
    squared_paper = _areas(~ink[box]).max() < _areas(~dark[box]).max() / 8  # it shuts every block
    return dark, dark if squared_paper else ink


def _proposals(
    layers: list[Mask], light: np.ndarray, marker: float | None
) -> Iterator[tuple[Box, Mask, Ruling]]:
    """Ways to rule the picture, the likeliest first, with each of `layers` taken for the walls."""

    def views() -> Iterator[tuple[Box, Mask, bool, Ruling]]:
        for walls in filter(np.any, layers):
            is_open = ~walls[box := _box(walls)]
            greys = int(np.count_nonzero(np.bincount(light[box].ravel())))
            crisp = greys <= MOST_CRISP_GREYS and len(layers) == 1
            yield from ((box, is_open, crisp, seen) for seen in lines_seen(is_open, crisp))

    for rule, each in zip((as_corridors, as_rooms), itertools.tee(views()), strict=True):
        for box, is_open, crisp, seen in each:
            for ruled in rule(is_open, seen, marker):
                if crisp or np.diff(ruled[0]).mean() >= LEAST_BLURRED_BLOCK:
                    yield box, is_open, ruled


def _placed(ruled: Ruling, box: Box) -> Ruling:
    return [lines + span.start for lines, span in zip(ruled, box, strict=True)]


def _grid(
    pixels: Rgb, light: np.ndarray, colour: markers.Strength, marker: float | None
) -> tuple[Mask, Ruling]:
    """The first grid that is the picture when it is drawn again, and its lines."""
    dark, ink = _walls(pixels, light, colour)
    layers, surely, perhaps = [dark], dark, ink | (colour > markers.RIM)
    if not np.array_equal(dark, ink):  # a faint pixel beside a dark one is only its blurred edge
        layers, surely = [dark, ink], dark | (ink & ~scipy.ndimage.binary_dilation(dark))
    for box, is_open, ruled in _proposals(layers, light, marker):
        check_size(tuple(len(lines) - 1 for lines in ruled))
        if matches(openness := shares(is_open, *ruled), ruled, surely[box], perhaps[box]):
            return openness > 0.5, _placed(ruled, box)
    # A hairline between two rows of pixels is ragged, and straight again when it is thickened.
    thick = scipy.ndimage.maximum_filter(ink, 3)
    for box, is_open, ruled in _proposals([thick], light, marker):
        if is_lattice((openness := shares(is_open, *ruled)) > 0.5, ruled) and matches(
            openness, ruled, surely[box], (thick | perhaps)[box]
        ):
            return openness > 0.5, _placed(ruled, box)
    if dark.mean() > MOSTLY_DARK:
        raise ValueError(LIGHT_WALLS)
    raise ValueError(
        "has no grid that matches its pixels; give a sharp picture of level walls, or use --pixels"
    )


def _inverted(grid: Mask, ends: list[Block]) -> bool:
    """Whether its walls are joined as corridors are, and its corridors parted as walls are."""
    walls = ~grid
    for end in ends:
        walls[end] = True
    return (
        len(gaps(~walls)) > 2
        and scipy.ndimage.label(walls)[1] == 1
        and scipy.ndimage.label(grid)[1] > 2
    )


def read(image: Image.Image) -> Drawing:
    pixels, light = np.asarray(image), np.asarray(grey := image.convert("L"))
    if {UNKNOWN, FREE} <= {value for _, value in grey.getcolors(MOST_CRISP_GREYS) or ()}:
        raise ValueError("has the greys of a robot's map; read it with --pixels")
    colours = [markers.strength(pixels, light, channel) for channel in markers.CHANNELS]
    spots = list(map(markers.find, colours))
    grid, lines = _grid(pixels, light, np.add(*colours), markers.widest(spots))
    corridor = np.percentile(np.concatenate([np.diff(axis) for axis in lines]), 75)
    green, red = marks = markers.without_specks(spots, corridor**2)
    if markers.widest(marks) != markers.widest(spots):  # a speck tells nothing of a block's size
        grid, lines = _grid(pixels, light, np.add(*colours), markers.widest(marks))
    starts, goals = [markers.block_under(marker, grid, lines) for marker in green], []
    for marker in red:
        goals += markers.blocks_filled(marker, lines) or [markers.block_under(marker, grid, lines)]
    if _inverted(grid, starts + goals):
        raise ValueError(LIGHT_WALLS)
    if set(starts) & set(goals):
        raise ValueError("has no grid that parts its markers; draw walls between, or use --pixels")
    for end in starts + goals:
        grid[end] = True
    return Drawing(grid, starts, goals, markers.NAMES, picture=pixels, lines=lines)
