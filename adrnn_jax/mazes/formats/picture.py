"""Pictures of mazes: dark walls, and ends that are a green and a red mark, or gaps in the wall."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from adrnn_jax.mazes.formats.drawing import Drawing, Mask, check_size, gaps
from adrnn_jax.mazes.formats.grid_lines import find_lines, shares
from adrnn_jax.mazes.problem import Block
from adrnn_jax.vision.pictures import Rgb

EIGHT_WAYS = np.ones((3, 3))
Box = tuple[slice, slice]


class Marker(NamedTuple):
    y: float
    x: float
    width: float


def _coloured(pixels: Rgb, channel: int, light: np.ndarray) -> Mask:
    """The pixels in which one primary colour stands out."""
    others = np.maximum(pixels[..., channel - 1], pixels[..., channel - 2])
    excess = pixels[..., channel].astype(np.int16) - others
    mask = excess > max(excess.max() / 2, 30)
    return mask & (light > 0.6 * light.flat[excess.argmax()])  # JPEG smears colour into walls


def _markers(mask: Mask) -> list[Marker]:
    """The larger spots of one colour. A line is a route, though it may end in a thicker spot."""
    patches, _ = ndimage.label(mask, EIGHT_WAYS)
    areas, boxes, found = np.bincount(patches[mask]), ndimage.find_objects(patches), []
    for patch in np.flatnonzero(areas > areas.max(initial=0) / 4):
        spot = patches[box := boxes[patch - 1]] == patch
        depth = ndimage.distance_transform_edt(np.pad(spot, 1))[1:-1, 1:-1]
        if spot.sum() > 3 * (2 * depth.max()) ** 2 or max(spot.shape) > 8 * depth.max():
            spot = depth > max(0.8 * depth.max(), 1.3 * np.percentile(depth[spot], 85))
        if ndimage.label(spot, EIGHT_WAYS)[1] == 1:
            y, x = np.argwhere(spot).mean(0) + 0.5
            found.append(Marker(box[0].start + y, box[1].start + x, 2 * depth.max() - 1))
    return found


def _edge(x: np.ndarray) -> np.ndarray:
    return np.concatenate([x[0], x[-1], x[:, 0], x[:, -1]])


def _box(dark: Mask) -> Box:
    """Around the maze, without its margin, or any speck or caption there."""
    (everything,) = ndimage.find_objects(dark.astype(np.int8))
    parts, _ = ndimage.label(dark, EIGHT_WAYS)
    areas = np.bincount(parts[dark])
    (main,) = ndimage.find_objects((areas > areas.max() / 10)[parts].astype(np.int8))
    inner = dark[main][1:-1, 1:-1]  # a smooth resize may have faded the outermost pixels
    walled = _edge(dark[main]).mean() > 0.7 or (inner.size and _edge(inner).mean() > 0.7)
    return main if walled and dark[main].sum() > 0.7 * dark.sum() else everything


def _walls(pixels: Rgb, light: np.ndarray, marked: list[Mask]) -> Mask:
    dark = (light <= (int(light.min()) + int(light.max())) / 2) & ~marked[0] & ~marked[1]
    if not dark.any() or light.min() == light.max():
        raise ValueError("has no grid; draw dark walls and light corridors")
    wall = np.median(light[dark])
    for mask in filter(np.any, marked):  # a rim may be too pale for a mark, and dark for a corridor
        bright = light > wall + max((np.median(light[mask]) - wall) / 2, 20)
        dark &= ~(ndimage.binary_dilation(mask, iterations=3) & bright)
    # What is dark, but not of the outermost walls' hue, is a route that somebody has drawn.
    box = _box(dark)
    hue = np.median(np.diff(_edge(pixels[box])[_edge(dark[box])].astype(np.int16)), axis=0)
    dark[dark] = abs(np.diff(pixels[dark].astype(np.int16)) - hue).max(1) < 70
    return dark


def read(image: Image.Image) -> Drawing:
    pixels, light = np.asarray(image), np.asarray(image.convert("L"))
    marked = [_coloured(pixels, channel, light) for channel in (1, 0)]
    green, red = map(_markers, marked)
    dark = _walls(pixels, light, marked)
    is_open = ~dark[box := _box(dark)]
    crisp = len(np.flatnonzero(np.bincount(light[box].ravel()))) <= 8
    found = find_lines(is_open, crisp, max((mark.width for mark in green + red), default=None))
    openness = shares(is_open, *found)
    check_size(openness.shape)
    if np.minimum(openness, 1 - openness).mean() > 0.12:
        raise ValueError("has no grid; its walls must be straight, level and upright")
    rows, columns = (lines + span.start for lines, span in zip(found, box, strict=True))
    grid = openness > 0.5

    def block(mark: Marker) -> Block:
        y, x = int(rows.searchsorted(mark.y, "right")), int(columns.searchsorted(mark.x, "right"))
        if 0 < y < len(rows) and 0 < x < len(columns):
            return y - 1, x - 1
        doors = [gap[len(gap) // 2] for gap in gaps(grid)]  # an arrow may point at one
        if near := [door for door in doors if math.dist(door, (y - 1, x - 1)) <= 2]:
            return near[0]
        raise ValueError("has a marker outside its walls; put it in a corridor")

    starts, goals = list(map(block, green)), list(map(block, red))
    if set(starts) & set(goals):
        raise ValueError("has no grid that parts its two markers; draw walls between corridors")
    for end in starts + goals:
        grid[end] = True
    names = "green (start)", "red (end)"
    return Drawing(grid, starts, goals, names, picture=pixels, lines=(rows, columns))
