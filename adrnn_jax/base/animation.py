"""Frames as an animated GIF."""

import io
from collections.abc import Iterable

import numpy as np
from jaxtyping import UInt8
from PIL import Image

Frame = Image.Image | UInt8[np.ndarray, "height width 3"]


def gif(frames: Iterable[Frame], zoom: int = 1, milliseconds: int = 120) -> bytes:
    """It rests on the last frame, then starts again."""
    images = (x if isinstance(x, Image.Image) else Image.fromarray(x) for x in frames)
    small = (image.quantize(32, Image.Quantize.FASTOCTREE) for image in images)
    first, *rest = (x.resize((zoom * x.width, zoom * x.height)) for x in small)
    packed, times = io.BytesIO(), [milliseconds] * len(rest) + [2000]
    first.save(packed, "GIF", save_all=True, append_images=rest, duration=times, loop=0)
    return packed.getvalue()
