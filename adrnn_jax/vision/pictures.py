"""Opening a user's picture within limits, and drawing activity over it."""

import contextlib
import io
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from jaxtyping import Float, Integer, Shaped, UInt8, UInt16
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag

from adrnn_jax.base.files import printable
from adrnn_jax.vision.tiff import Page

MOST_PIXELS = 36_000_000
ORANGE, BLUE = (230, 159, 0), (0, 114, 178)
FRAMES = 40  # of an animation
FRAME_SIDE = 512

TOO_LARGE = f"has over {MOST_PIXELS:,} pixels; shrink it"
UNREADABLE = OSError, EOFError, IndexError, RuntimeError, SyntaxError, TypeError, ValueError
FAINTEST = 2  # floats that stay under this run from 0 to 1, and not to 255
WHITE_16_BITS = 2**16 - 1
PREMULTIPLIED = (1,)  # a TIFF's ExtraSamples, if its colours are multiplied by its alpha
# By EXIF orientation. Pillow's `exif_transpose` writes every tag again, and fails on an odd one.
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Rgb = UInt8[np.ndarray, "height width 3"]
File = Path | Page  # a path stands for its first page
Source = File | Image.Image | np.ndarray
Levels = Sequence[float]  # the values that stand for black and for white


def name_of(source: Source) -> str:
    return printable(str(source)) if isinstance(source, File) else "the picture"


def _check_size(source: Source, shape: Sequence[int]) -> None:
    if math.prod(shape[:2]) > MOST_PIXELS:
        raise ValueError(f"{name_of(source)}: {TOO_LARGE}")


@contextlib.contextmanager
def _decoding(file: File) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Image.DecompressionBombError as error:
        raise ValueError(f"{name_of(file)}: {TOO_LARGE}") from error
    except UNREADABLE as error:
        remedy = "give a whole PNG, JPEG or TIFF"
        raise ValueError(f"{name_of(file)}: not a readable picture ({error}); {remedy}") from error


@contextlib.contextmanager
def _opened(file: File) -> Iterator[ImageFile.ImageFile]:
    """With its header read, and not yet its pixels."""
    page = file if isinstance(file, Page) else Page(file)
    with _decoding(file), Image.open(page.path) as stored:
        stored.filename = ""  # or Pillow maps a raw TIFF, and scrambles one with a quarter turn
        if page.number:
            stored.seek(page.number)
        if stored.width * stored.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        yield stored


def is_picture(path: Path) -> bool:
    """Whether the file is named as a picture, or opens as one."""
    with contextlib.suppress(ValueError), _opened(path):
        return True
    return path.suffix.lower() in Image.registered_extensions()


def _content(stored: Any) -> bytes:
    stored.fp.seek(0)
    return stored.fp.read()


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _is_deep_colour(stored: Any) -> bool:
    """Whether it has over 8 bits a channel, of which Pillow would keep 8."""
    if stored.mode not in ("RGB", "RGBA"):
        return False
    if stored.format == "TIFF":
        return 16 in stored.tag_v2[Tag.BitsPerSample]
    if stored.format == "PPM":
        return stored.tile[0].codec_name == "ppm" and stored.tile[0].args[-1] > 255
    if stored.format == "JPEG2000":  # Pillow does not tell its depth
        return imagecodecs.jpeg2k_decode(_content(stored)).dtype == np.uint16
    return stored.format == "PNG" and any(";16" in tile.args for tile in stored.tile)


def _turn(image: Image.Image) -> Image.Transpose | None:
    return UPRIGHT.get(image.getexif().get(Tag.Orientation, 1))


def turn_of(page: Page) -> Image.Transpose | None:
    """What its orientation tag does to it as it is loaded."""
    if page.shape:
        return UPRIGHT.get(page.orientation or 1)
    with _opened(page) as stored:
        return _turn(stored)


def turned(values: np.ndarray, turn: Image.Transpose | None) -> np.ndarray:
    """As `Image.transpose`, for an array of any type with any number of channels."""
    if turn is None:
        return values
    places = np.arange(math.prod(values.shape[:2]), dtype=np.int32).reshape(values.shape[:2])
    moved = np.asarray(Image.fromarray(places).transpose(turn))
    return values.reshape(-1, *values.shape[2:])[moved]


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    return image if (turn := _turn(image)) is None else image.transpose(turn)


def _deep_colour(stored: Any) -> UInt16[np.ndarray, "height width channels"]:
    """As RGB or RGBA, the right way up."""
    content, tags = _content(stored), getattr(stored, "tag_v2", {})
    if stored.format == "PPM":
        raw = np.frombuffer(content, ">u2", 3 * stored.width * stored.height, stored.tile[0].offset)
        values = raw.reshape(stored.height, stored.width, 3).astype(np.uint16)
    elif stored.format == "TIFF":
        values = imagecodecs.tiff_decode(content, index=stored.tell())
    else:
        values = imagecodecs.imread(content, codec=stored.format.replace("2000", "2k"))
    planar = tags.get(Tag.PlanarConfiguration) == 2
    planes = list(values if planar else np.moveaxis(values, -1, 0))
    if len(planes) == 2:  # grey and alpha
        planes = [planes[0], planes[0], *planes]
    if tags.get(Tag.ExtraSamples) == PREMULTIPLIED:
        gain = WHITE_16_BITS / planes[3].clip(1)
        planes[:3] = [(x * gain).round().clip(0, WHITE_16_BITS).astype(x.dtype) for x in planes[:3]]
    values = np.dstack(planes[: 3 + stored.has_transparency_data])
    return np.ascontiguousarray(turned(values, _turn(stored)))


def _colours_last(array: np.ndarray) -> np.ndarray:
    if array.ndim == 3 and array.shape[0] in (1, 3) and array.shape[2] > 4:
        array = np.moveaxis(array, 0, -1)
    array = array[..., 0] if array.shape[2:] == (1,) else array
    shaped = array.size and (array.ndim == 2 or array.shape[2:] in ((3,), (4,)))
    if not shaped or array.dtype.kind not in "biuf":
        raise ValueError(
            f"an array of shape {array.shape} is not a picture; give (height, width) or (height, "
            "width, 3), with values from 0 to 1 or from 0 to 255"
        )
    return array


def _finite(values: np.ndarray, source: Source) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError(f"{name_of(source)}: has NaN or infinite values; fill them in")
    return values


def load_picture(source: Source) -> Image.Image | np.ndarray:
    """The right way up, and unscaled: an 8-bit image in its own mode, or else an array."""
    if isinstance(source, File):
        with _opened(source) as stored:
            picture = _deep_colour(stored) if _is_deep_colour(stored) else _upright(stored)
    elif isinstance(source, Image.Image):
        _check_size(source, source.size)
        picture = _upright(source)
    else:
        picture = _colours_last(np.asarray(source))
        _check_size(source, picture.shape)
    if isinstance(picture, Image.Image) and not _is_deep_grey(picture):
        return picture
    return _finite(np.asarray(picture), source)


def load_bands(source: Source) -> Shaped[np.ndarray, "height width bands"] | None:
    """The right way up, and unscaled, if it has over three bands. The last may be an alpha."""
    if isinstance(source, np.ndarray) and source.ndim == 3 and 3 < source.shape[2] < len(source):
        _check_size(source, source.shape)
        return _finite(source, source)
    if isinstance(source, Page) and source.shape:
        _check_size(source, source.shape)
        with _decoding(source):
            values = imagecodecs.tiff_decode(source.path.read_bytes(), index=source.number)
        values = np.moveaxis(values, 0, -1) if source.planar else values
        return _finite(turned(values, turn_of(source)), source)
    if isinstance(source, File):
        with _opened(source) as stored:
            if stored.mode != "RGBA":
                return None
    picture = load_picture(source)
    four = picture.mode == "RGBA" if isinstance(picture, Image.Image) else picture.shape[2:] == (4,)
    return np.asarray(picture) if four else None


def _count_colours(values: Integer[np.ndarray, "height width channels"]) -> int:
    return len(np.unique(values.view(f"V{values[0, 0].nbytes}")))  # each pixel as one item


def load_mask(file: File) -> Image.Image | np.ndarray:
    """As `load_picture`, but 16-bit colour becomes 8-bit, and values up to 255 stay as they are."""
    values = load_picture(file)
    if isinstance(values, Image.Image) or values.ndim == 2:
        return values
    narrow = np.where(values > 255, values >> 8, values).astype(np.uint8)
    if _count_colours(narrow) < _count_colours(values):
        raise ValueError(f"{name_of(file)}: has colours that 8 bits would merge; save it as grey")
    return Image.fromarray(narrow)


def _without_alpha(values: np.ndarray, source: Source) -> np.ndarray:
    """A file's alpha spans its type, whatever the levels. An array's is scaled with its colours."""
    return values[..., :3] if isinstance(source, File) and values.ndim == 3 else values


def white_above(most: float) -> float:
    """White in the fewest bits that hold this value: 4,095 for a 12-bit camera's 3,900."""
    return 2 ** math.ceil(math.log2(most + 1)) - 1 if most > 0.5 else most or 1


def _is_8_bit(file: File) -> bool:
    with _opened(file) as stored:
        return not (_is_deep_grey(stored) or _is_deep_colour(stored))


def levels_of(sources: Iterable[Source]) -> Levels | None:
    """One scale for all the pictures of a data set that are not 8-bit, or None if all are.

    Every picture counts. Of an 8-bit file, only the header is read.
    """
    ends = [0.0]
    for source in sources:
        with contextlib.suppress(ValueError):  # whoever reads it for its pixels will say so
            if isinstance(source, File) and _is_8_bit(source):
                continue
            values = load_picture(source)
            if isinstance(values, np.ndarray) and values.dtype != np.uint8:
                colours = _without_alpha(values, source)
                ends += float(colours.min()), float(colours.max())
    return (min(ends), float(white_above(max(ends)))) if ends[1:] else None


def _levels_of_type(values: np.ndarray, source: Source) -> Levels:
    """Only 8 and 16 bits have a white. Any other numbers must run to 1 or to 255."""
    # Pillow opens some 16-bit files as 32-bit.
    sixteen_bits = values.dtype.kind in "iu" and not isinstance(source, np.ndarray)
    if sixteen_bits or (values.dtype.kind, values.itemsize) == ("u", 2):
        white = WHITE_16_BITS
    else:
        white = 1 if values.dtype != np.uint8 and values.max() < FAINTEST else 255
    if not -0.5 < values.min() <= values.max() < white + 1:
        raise ValueError(
            f"{name_of(source)}: has values from {values.min():g} to {values.max():g}; give 8 or "
            "16 bits without a sign, or values from 0 to 1 or from 0 to 255"
        )
    return 0, white


def eight_bits(values: np.ndarray, levels: Levels) -> UInt8[np.ndarray, "..."]:
    black, white = levels
    scaled = (values - np.float32(black)) * np.float32(255 / (white - black))
    return scaled.round().clip(0, 255).astype(np.uint8)


def _over(backdrop: str, image: Image.Image) -> Image.Image:
    behind = Image.new("RGBA", image.size, backdrop)
    return Image.alpha_composite(behind, image.convert("RGBA")).convert("RGB")


def _scaled(values: np.ndarray, levels: Levels, source: Source) -> Image.Image:
    colours = _without_alpha(values, source)
    image = Image.fromarray(eight_bits(colours, levels))
    if colours.shape != values.shape:
        image.putalpha(Image.fromarray(eight_bits(values[..., 3], (0, WHITE_16_BITS))))
    return image


def open_picture(
    source: Source, backdrop: str = "white", levels: Levels | None = None
) -> Image.Image:
    """As 8-bit RGB, the right way up, with `backdrop` behind what is transparent.

    The scale is that of the picture's type, so a dark picture stays dark. For one that is not
    8-bit, the `levels` of its data set come first.
    """
    values = load_picture(source)
    if isinstance(values, Image.Image):
        return _over(backdrop, values)
    # Bytes keep their own scale, unless they are as the bytes of a data set of 0 and 1.
    if not levels or (values.dtype == np.uint8 and not values.max() <= levels[1] == 1):
        levels = _levels_of_type(values, source)
    return _over(backdrop, _scaled(values, levels, source))


def open_drawing(source: Source, backdrop: str = "white") -> Image.Image:
    """As `open_picture`, for a maze or a line drawing, in which only contrast means anything.

    Unless it is an 8-bit picture already, its values are spread from black to white.
    """
    values = load_picture(source)
    if isinstance(values, Image.Image):
        return _over(backdrop, values)
    colours = _without_alpha(values, source)
    least, most = min(float(colours.min()), 0), float(colours.max())
    plain_bytes = isinstance(source, np.ndarray) and least == 0 and FAINTEST <= most <= 255
    levels = least, 255 if plain_bytes else most if most > least else least + 1
    return _over(backdrop, _scaled(values, levels, source))


def tint(picture: Rgb, strength: Float[np.ndarray, "height width"], colour: Sequence[int]) -> Rgb:
    mask = Image.fromarray((255 * strength).astype(np.uint8))
    base = Image.fromarray(picture)
    return np.asarray(Image.composite(Image.new("RGB", base.size, tuple(colour)), base, mask))


def png(picture: Rgb) -> bytes:
    packed = io.BytesIO()
    Image.fromarray(picture).save(packed, "PNG")
    return packed.getvalue()
