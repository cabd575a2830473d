"""Draw rows and grids of symbols, of floats or of classes."""

import numpy as np
from jaxtyping import Float, Int
from PIL import Image

from adrnn_jax.vision.pictures import BLUE, FRAME_SIDE, ORANGE, Rgb

# White and black, then colours that colour-blind eyes tell apart (Okabe and Ito, 2008).
GREYS = [(255, 255, 255), (40, 40, 40)]
GREEN, PINK, RED, SKY = (0, 158, 115), (204, 121, 167), (213, 94, 0), (86, 180, 233)
COLOURS = [ORANGE, BLUE, GREEN, PINK, SKY, RED]
SYMBOLS = np.array(GREYS + COLOURS[::-1], np.uint8)
CLASSES = np.array([(235, 235, 235), *COLOURS], np.uint8)
THINNEST = 24  # pixels, of a row
GAP = 8


def coloured(numbers: Int[np.ndarray, "*positions"], palette: np.ndarray) -> np.ndarray:
    """Past the palette's end, its colours come round again."""
    return palette[numbers % len(palette)]


def shaded(values: Float[np.ndarray, "*positions"]) -> np.ndarray:
    """From black at 0 to white at 1."""
    return (255 * values.clip(0, 1)).astype(np.uint8)[..., None].repeat(3, -1)


def beside(given: np.ndarray, found: np.ndarray) -> Rgb:
    """Two coloured grids side by side, or two rows one above the other, at one size."""
    if given.ndim == 2:
        given, found, axis = given[None], found.reshape(1, -1, 3), 0
    else:
        axis = 1
    zoom = FRAME_SIDE / max(given.shape[:2])
    size = [max(THINNEST, int(side * (int(zoom) or zoom))) for side in given.shape[1::-1]]
    first, second = (
        np.asarray(Image.fromarray(x).resize(size, Image.Resampling.NEAREST))
        for x in (given, found)
    )
    gap = np.full_like(first.take(range(GAP), axis), 255)
    return np.concatenate([first, gap, second], axis)
