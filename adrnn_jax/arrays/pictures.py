"""Colour rows and grids. A number has one colour, whether it is a symbol or a class."""

import numpy as np
from jaxtyping import Float, Int, Shaped, UInt8
from PIL import Image

from adrnn_jax.arrays.layout import Layout
from adrnn_jax.vision.pictures import BLUE, FRAME_SIDE, ORANGE, Rgb

Coloured = UInt8[np.ndarray, "*positions 3"]
Input = Shaped[np.ndarray, "*positions_and_channels"]  # one example, as the network takes it

# Colours that colour-blind eyes tell apart (Okabe and Ito, 2008).
GREEN, PINK, RED, SKY = (0, 158, 115), (204, 121, 167), (213, 94, 0), (86, 180, 233)
COLOURS = [ORANGE, BLUE, GREEN, PINK, SKY, RED]
# Red and grey are left for the positions that are wrong, and those that are not graded.
PALETTE = np.array([(232, 236, 241), (36, 52, 77), ORANGE, SKY, GREEN, PINK, (240, 228, 66), BLUE])
THINNEST = 24  # pixels, of a row
GAP = 8


def coloured(layout: Layout, numbers: Int[np.ndarray, "*positions"]) -> Coloured:
    """Of symbols or classes. If there are more than the palette has, its colours are blended."""
    known, stops = np.union1d(layout.symbols or layout.classes, layout.classes), len(PALETTE)
    places = np.linspace(0, min(len(known), stops) - 1, len(known))
    colours = np.stack([np.interp(places, range(stops), part) for part in PALETTE.T], -1)
    return colours.round().astype(np.uint8)[known.searchsorted(numbers)]


def shaded(values: Float[np.ndarray, "*positions"]) -> Coloured:
    """From black at 0 to white at 1."""
    return (255 * values.clip(0, 1)).astype(np.uint8)[..., None].repeat(3, -1)


def levels(layout: Layout, x: Input) -> Float[np.ndarray, "*positions channels"]:
    """Floats as 0 at two deviations below their channel's mean, and as 1 at two above it."""
    return (x - layout.mean) / layout.deviation / 4 + 0.5


def middle(volume: np.ndarray) -> np.ndarray:
    """The plane by which a volume is drawn. One label stays as it is."""
    return volume[len(volume) // 2] if np.ndim(volume) else volume


def frame(layout: Layout, x: Input, activity: Float[np.ndarray, "*positions"]) -> Rgb:
    """The input, and beside it (under it, for a row) the readout's activity, at one size."""
    if layout.axes == 3:
        return frame(layout._replace(axes=2), middle(x), middle(activity))
    given = coloured(layout, x) if layout.symbols else shaded(levels(layout, x).mean(-1))
    if layout.one_label:
        found = shaded(activity)
    else:
        places = np.rint(activity * (len(layout.classes) - 1)).astype(int)
        found = coloured(layout, np.take(layout.classes, places))
    if layout.axes == 1:
        given, found = given[None], found.reshape(1, -1, 3)
    zoom, axis = FRAME_SIDE / max(given.shape[:2]), layout.axes - 1
    size = [max(THINNEST, int(side * (int(zoom) or zoom))) for side in given.shape[1::-1]]
    first, second = (
        np.asarray(Image.fromarray(x).resize(size, Image.Resampling.NEAREST))
        for x in (given, found)
    )
    gap = np.full_like(first.take(range(GAP), axis), 255)
    return np.concatenate([first, gap, second], axis)
