"""Opening a user's picture within limits, and drawing activity over it."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageOps

MOST_PIXELS = 36_000_000
ORANGE, BLUE = (230, 159, 0), (0, 114, 178)
FRAMES = 40  # of an animation
FRAME_SIDE = 512

TOO_LARGE = f"has over {MOST_PIXELS:,} pixels; shrink it"
FAINTEST = 2  # a picture whose values stay under this runs from 0 to 1, and not to 255

Rgb = UInt8[np.ndarray, "height width 3"]
Source = Path | Image.Image | np.ndarray


def name_of(source: Source) -> str:
    return str(source) if isinstance(source, Path) else "the picture"


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[0] in (1, 3) and array.shape[2] > 4:
        array = np.moveaxis(array, 0, -1)
    array = array[..., 0] if array.shape[2:] == (1,) else array
    shaped = array.size and (array.ndim == 2 or array.shape[2:] in ((3,), (4,)))
    if not shaped or array.dtype.kind not in "biuf" or not -0.5 < array.min() <= array.max() < 256:
        raise ValueError(
            f"an array of shape {array.shape} is not a picture; give (height, width) or (height, "
            "width, 3), with values from 0 to 1 or from 0 to 255"
        )
    values = array * np.float32(255 if array.max() < FAINTEST else 1)
    return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))


def _load(source: Source) -> Image.Image:
    if isinstance(source, Path):
        try:
            with warnings.catch_warnings(action="ignore"), Image.open(source) as stored:
                return stored if stored.width * stored.height > MOST_PIXELS else _load(stored)
        except Image.DecompressionBombError as error:
            raise ValueError(f"{source}: {TOO_LARGE}") from error
        except (OSError, SyntaxError, ValueError) as error:
            message = f"{source}: not a readable picture ({error}); give a whole PNG or JPEG"
            raise ValueError(message) from error
    if isinstance(source, Image.Image):
        return ImageOps.exif_transpose(source)
    return _from_array(np.asarray(source))


def open_picture(source: Source, backdrop: str = "white") -> Image.Image:
    """As 8-bit RGB, the right way up, with `backdrop` behind what is transparent."""
    image = _load(source)
    if image.width * image.height > MOST_PIXELS:
        raise ValueError(f"{name_of(source)}: {TOO_LARGE}")
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        values = np.asarray(image, np.float32)
        image = Image.fromarray((values * (255 / (values.max() or 1))).round().astype(np.uint8))
    return Image.alpha_composite(
        Image.new("RGBA", image.size, backdrop), image.convert("RGBA")
    ).convert("RGB")


def tint(picture: Rgb, strength: Float[np.ndarray, "height width"], colour: Sequence[int]) -> Rgb:
    mask = Image.fromarray((255 * strength).astype(np.uint8))
    base = Image.fromarray(picture)
    return np.asarray(Image.composite(Image.new("RGB", base.size, tuple(colour)), base, mask))


def png(picture: Rgb) -> bytes:
    packed = io.BytesIO()
    Image.fromarray(picture).save(packed, "PNG")
    return packed.getvalue()


def gif(frames: Sequence[Rgb]) -> bytes:
    """It rests on the last frame, then starts again."""
    first, *rest = (
        Image.fromarray(frame).quantize(32, Image.Quantize.FASTOCTREE) for frame in frames
    )
    packed, times = io.BytesIO(), [120] * len(rest) + [2000]
    first.save(packed, "GIF", save_all=True, append_images=rest, duration=times, loop=0)
    return packed.getvalue()
