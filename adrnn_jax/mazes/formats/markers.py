"""The green and red spots that mark the ends of a maze in a picture."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float, Int

from adrnn_jax.mazes.formats.drawing import Lines, Mask, gaps
from adrnn_jax.mazes.formats.redrawing import SPECK
from adrnn_jax.mazes.problem import Block
from adrnn_jax.vision.pictures import Rgb

EIGHT_WAYS = np.ones((3, 3))
CHANNELS = 1, 0  # green, and red
# The least strength of colour in a marker, in its blurred rim, and in the rim's palest edge.
SPOT, RIM, EDGE = 0.5, 0.3, 0.1
FAINTEST = 60  # levels of excess that count as full strength, in a picture with no more
BESIDE_MARKER, BESIDE_BLOCK = 15, 32  # how many times smaller than each a speck is
NAMES = "green (start)", "red (end)"

Strength = Float[np.ndarray, "height width"]


class Marker(NamedTuple):
    pixels: Int[np.ndarray, "pixels 2"]
    width: float


def strength(pixels: Rgb, light: np.ndarray, channel: int) -> Strength:
    """How far one primary colour stands out in each pixel: 1 at the most, and 0 far from a spot.

    It is negative where the pixel is much darker than the spot: JPEG smears colour into walls.
    """
    others = np.maximum(pixels[..., channel - 1], pixels[..., channel - 2])
    excess = pixels[..., channel].astype(np.int16) - others
    bright = light > light.flat[excess.argmax()] / 2
    peak = np.float32(max(excess.max(), FAINTEST))
    near = scipy.ndimage.maximum_filter(bright & (excess > SPOT * peak), 7)
    return np.where(bright, excess, -excess) * (near & (excess > 0)) / peak


def find(colour: Strength) -> list[Marker]:
    """The larger spots of one colour. A line is a route, though it may end in a thicker spot."""
    patches, _ = scipy.ndimage.label(mask := colour > SPOT, EIGHT_WAYS)
    areas, boxes, found = np.bincount(patches[mask]), scipy.ndimage.find_objects(patches), []
    for patch in np.flatnonzero(areas > areas.max(initial=0) / 4):
        spot = patches[box := boxes[patch - 1]] == patch
        depth = scipy.ndimage.distance_transform_edt(np.pad(spot, 1))[1:-1, 1:-1]
        if spot.sum() > 3 * (2 * depth.max()) ** 2 or max(spot.shape) > 8 * depth.max():
            spot = depth > max(0.8 * depth.max(), 1.3 * np.percentile(depth[spot], 85))
        if scipy.ndimage.label(spot, EIGHT_WAYS)[1] == 1:
            corner = np.array([span.start for span in box])
            found.append(Marker(corner + np.argwhere(spot), 2 * depth.max() - 1))
    return found


def widest(markers: Sequence[Sequence[Marker]]) -> float | None:
    return max((marker.width for colour in markers for marker in colour), default=None)


def without_specks(markers: Sequence[Sequence[Marker]], block: float = 0) -> list[list[Marker]]:
    """Of each colour, those that are not tiny beside another, or beside a `block`'s area."""
    largest = max((len(marker.pixels) for colour in markers for marker in colour), default=0)
    least = max(min(largest, block or largest) / BESIDE_MARKER, min(SPECK, block / BESIDE_BLOCK))
    return [[marker for marker in colour if len(marker.pixels) >= least] for colour in markers]


def block_under(marker: Marker, grid: Mask, lines: Sequence[Lines]) -> Block:
    """The block at its centre or, if that is in the margin, the gap that it points at."""
    centre = marker.pixels.mean(0) + 0.5
    y, x = (int(axis.searchsorted(at, "right")) - 1 for axis, at in zip(lines, centre, strict=True))
    if 0 <= y < grid.shape[0] and 0 <= x < grid.shape[1]:
        return y, x
    doors = (gap[len(gap) // 2] for gap in gaps(grid))
    if near := [door for door in doors if math.dist(door, (y, x)) <= 2]:
        return near[0]
    raise ValueError("has a marker outside its walls; crop it to the maze, or use --pixels")


def blocks_filled(marker: Marker, lines: Sequence[Lines]) -> list[Block]:
    """The blocks of its own width that it fills. Markers side by side look like one long one."""
    places = [x.searchsorted(at, "right") - 1 for x, at in zip(lines, marker.pixels.T, strict=True)]
    blocks, counts = np.unique(np.transpose(places), axis=0, return_counts=True)
    sides = [np.append(np.diff(axis), np.inf) for axis in lines]  # the margin is never filled
    areas = sides[0][blocks[:, 0]] * sides[1][blocks[:, 1]]
    filled = counts > np.maximum(areas, marker.width**2) / 2
    return [(y, x) for y, x in blocks[filled].tolist()]
