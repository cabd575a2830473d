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

Rgb = UInt8[np.ndarray, "height width 3"]


def open_picture(path: Path, backdrop: str = "white") -> Image.Image:
    """As 8-bit RGB, the right way up, with `backdrop` behind what is transparent."""
    too_large = f"{path}: has over {MOST_PIXELS:,} pixels; shrink it"
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as stored:
            if stored.width * stored.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            image = ImageOps.exif_transpose(stored)
    except Image.DecompressionBombError as error:
        raise ValueError(too_large) from error
    except (OSError, SyntaxError, ValueError) as error:
        raise ValueError(
            f"{path}: not a readable picture ({error}); give a whole PNG or JPEG"
        ) from error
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
