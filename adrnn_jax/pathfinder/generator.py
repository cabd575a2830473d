"""PathFinder images, each a pure function of (seed, index)."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageDraw

from adrnn_jax.pathfinder.geometry import PADDLE, Paddles, empty_gaps, lay_out, move

CANVAS = 300
BORDER = 22
DISC_RADIUS = 5
_HALF = 10  # a stamp reaches this far from its anchor

Picture = UInt8[np.ndarray, "height width"]


class Scene(NamedTuple):
    """What an image shows. One disc is on the first path's tail, and one on a path's head."""

    paths: Float[np.ndarray, "2 length 3"]
    distractors: Paddles
    connected: bool
    canvas: int


def clutter(canvas: int) -> int:
    """The most distractor paddles that an image has."""
    return 30 * canvas // CANVAS


def canvas_for(length: int) -> int:
    """The original's, up to its longest paths, and then larger in proportion."""
    return max(CANVAS, CANVAS * length // 24)


def sample(seed: int | tuple[int, ...], index: int, length: int, canvas: int = CANVAS) -> Scene:
    """Scene number `index`. Odd ones are connected.

    A canvas under the original's 300 is for cheap training: it has a thin border, and fewer
    distractors in proportion to its side.
    """
    rng = np.random.default_rng([*np.atleast_1d(seed), index])
    border = BORDER if canvas >= CANVAS else 2
    paths, distractors = lay_out(rng, length, empty_gaps(canvas, border), border, clutter(canvas))
    return Scene(paths[rng.permutation(2)], distractors, index % 2 == 1, canvas)


def discs(scene: Scene) -> tuple[tuple[int, int], tuple[int, int]]:
    """The (row, column) of each disc."""
    y, x, heading = scene.paths[0, 0]
    end_y, end_x, _ = scene.paths[0 if scene.connected else 1, -1]
    tail = y - np.ceil(PADDLE * np.sin(heading)), x - np.ceil(PADDLE * np.cos(heading))
    return (int(tail[0]), int(tail[1])), (int(end_y), int(end_x))


@functools.cache
def _paddle_stamp(tail_y: int, tail_x: int) -> Picture:
    """A paddle whose tail lies so far from its head, in half pixels."""
    doubled, head = Image.new("L", (4 * _HALF + 1,) * 2), 2 * _HALF
    ImageDraw.Draw(doubled).line([head, head, head + tail_x, head + tail_y], fill=255, width=4)
    return np.asarray(doubled.resize((2 * _HALF + 1,) * 2, Image.Resampling.LANCZOS))


@functools.cache
def _disc_stamp() -> Picture:
    distance = np.hypot(*np.mgrid[-2 * _HALF : 2 * _HALF, -2 * _HALF : 2 * _HALF])
    doubled = Image.fromarray(np.uint8(255) * (distance <= 2 * DISC_RADIUS))
    return np.asarray(doubled.resize((2 * _HALF,) * 2, Image.Resampling.LANCZOS))


def draw(scene: Scene) -> Picture:
    """White on black. As in the original, each mark is drawn at twice the size and reduced."""
    paddles = np.concatenate([*scene.paths, scene.distractors]).tolist()
    marks = [((int(y), int(x)), _paddle_stamp(*move(0, 0, h, -2 * PADDLE))) for y, x, h in paddles]
    marks += [(centre, _disc_stamp()) for centre in discs(scene)]
    padded = np.zeros((scene.canvas + 2 * _HALF,) * 2, np.uint8)
    for (y, x), stamp in marks:
        window = padded[y : y + len(stamp), x : x + len(stamp)]
        np.maximum(window, stamp, out=window)
    return padded[_HALF:-_HALF, _HALF:-_HALF]
