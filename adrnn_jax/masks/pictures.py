"""The pictures that go with masks: their channels, their scale, and which way up they are."""

import collections
from collections.abc import Sequence

import numpy as np
from jaxtyping import Shaped, UInt8
from PIL import Image

from adrnn_jax.masks.folders import Pair
from adrnn_jax.masks.values import read_mask
from adrnn_jax.vision.pictures import (
    Levels,
    Source,
    levels_of,
    load_bands,
    load_picture,
    name_of,
    open_picture,
    turn_of,
    turned,
)
from adrnn_jax.vision.tiff import Page

UNDONE_BY = {  # any other turn undoes itself
    Image.Transpose.ROTATE_90: Image.Transpose.ROTATE_270,
    Image.Transpose.ROTATE_270: Image.Transpose.ROTATE_90,
}
EXIF = "apply", "ignore"


def own_values(page: Page) -> Shaped[np.ndarray, "height width *bands"]:
    """Before any scale is known."""
    picture = load_bands(page) if page.shape else load_picture(page)
    return np.asarray(picture.convert("RGB") if isinstance(picture, Image.Image) else picture)


def _channels(page: Page) -> int:
    """Most programs call any fourth band an alpha. A true one is mostly opaque or clear."""
    if page.shape:
        return page.shape[2]
    if (bands := load_bands(page)) is None:
        return 3
    last, opaque = bands[..., 3], np.iinfo(bands.dtype).max
    is_alpha = last.max() == opaque and np.isin(last, (0, opaque)).mean() > 0.5
    return 3 if is_alpha or not np.ptp(last) else 4


def find_channels(pictures: Sequence[Page]) -> int:
    return collections.Counter(map(_channels, pictures)).most_common(1)[0][0]


def _bands(source: Source, channels: int) -> Shaped[np.ndarray, "channels height width"]:
    if (bands := load_bands(source)) is None or bands.shape[2] != channels:
        raise ValueError(
            f"{name_of(source)}: does not have the {channels} bands of the training pictures; give "
            "it those, or train on colours alone with masks.channels=3"
        )
    return np.moveaxis(bands, -1, 0)


def find_levels(pictures: Sequence[Page], channels: int) -> Levels | None:
    if channels == 3:
        return levels_of(pictures)
    return levels_of(band for page in pictures for band in _bands(page, channels))


def read_picture(
    source: Source, channels: int, levels: Levels | None
) -> UInt8[np.ndarray, "height width channels"]:
    if channels == 3:
        return np.asarray(open_picture(source, levels=levels))
    bands = (open_picture(band, levels=levels) for band in _bands(source, channels))
    return np.dstack([np.asarray(band)[..., 0] for band in bands])


def oriented(values: np.ndarray, source: Source, exif: str | None) -> np.ndarray:
    """`values` were loaded the right way up. If `exif` is "ignore", they go back as stored."""
    if exif != "ignore" or not isinstance(source, Page) or (turn := turn_of(source)) is None:
        return values
    return turned(values, UNDONE_BY.get(turn, turn))


def find_exif(pairs: Sequence[Pair]) -> str | None:
    """Where a picture and its mask are not turned alike, the only choice under which all fit."""
    unlike = [pair for pair in pairs if turn_of(pair.picture) != turn_of(pair.mask)]
    for picture, mask in unlike:
        x, y = own_values(picture), read_mask(mask)
        fits = [k for k in EXIF if oriented(x, picture, k).shape[:2] == oriented(y, mask, k).shape]
        if len(fits) == 1:  # a pair that needs the other is refused for its size
            return fits[0]
    if unlike:
        raise ValueError(
            f"{unlike[0].picture}: its EXIF tag turns it, and not its mask alike; train with "
            "masks.exif=apply if the masks were drawn on the pictures as a viewer shows them, or "
            "with masks.exif=ignore if on the pixels as they are stored"
        )
    return None
