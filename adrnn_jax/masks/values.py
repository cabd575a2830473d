"""A mask's pixels as codes, each a grey level, an index or a colour, and back again."""

import io
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Int
from PIL import Image

from adrnn_jax.vision.pictures import load_mask
from adrnn_jax.vision.tiff import Page

COLOURED = 2**24  # added to 0xRRGGBB, so that no colour is taken for a grey level
PLAIN_MODES = "1", "LA", "RGB", "RGBA"  # that hold an answer's values as they are

Codes = Int[np.ndarray, "height width"]
Palette = Sequence[int]  # red, green and blue for each index in turn


def class_name(code: int) -> str:
    return f"#{code - COLOURED:06x}" if code >= COLOURED else str(code)


def class_code(name: str) -> int:
    return COLOURED + int(name[1:], 16) if name.startswith("#") else int(name)


def colours_of(codes: Int[np.ndarray, "*shape"]) -> Int[np.ndarray, "*shape 3"]:
    return np.where(
        codes[..., None] < COLOURED, codes[..., None], codes[..., None] >> [16, 8, 0] & 255
    )


def _codes_of(colours: Int[np.ndarray, "*shape 3"]) -> Int[np.ndarray, "*shape"]:
    red, green, blue = np.moveaxis(colours, -1, 0)
    return np.where((red == green) & (green == blue), red, COLOURED | red << 16 | green << 8 | blue)


def _agree(one: Palette, other: Palette) -> bool:
    """A file may leave out the end of its palette."""
    return list(one[: len(other)]) == list(other[: len(one)])


def form_of(masks: Iterable[Page]) -> tuple[str | None, Palette | None]:
    """The image mode that all share, and the palette. Unless they do, an index means nothing."""
    modes, palettes = set(), set()
    for mask in map(load_mask, masks):
        modes.add(getattr(mask, "mode", None))
        palettes.add(tuple(mask.getpalette() or ()) if isinstance(mask, Image.Image) else ())
    mode, longest = modes.pop() if len(modes) == 1 else None, max(palettes, key=len)
    return mode, list(longest) if mode == "P" and all(
        _agree(x, longest) for x in palettes
    ) else None


def read_mask(page: Page, palette: Palette | None = None) -> Codes:
    """The same for masks that look the same. With a `palette`, its colours become its indices."""
    mask = load_mask(page)
    if isinstance(mask, np.ndarray):
        whole = mask.astype(float).clip(0, COLOURED - 1).astype(np.int32)
        if not np.array_equal(mask, whole):
            raise ValueError(f"{page}: a mask must hold whole numbers from 0; save it with those")
        return whole
    if mask.mode == "L" and not (palette or mask.has_transparency_data):  # only to save time
        return np.asarray(mask, np.int32)
    if palette and mask.mode == "P" and _agree(mask.getpalette() or (), palette):
        return np.asarray(mask, np.int32)
    if (
        mask.has_transparency_data
        and len(set(mask.convert("RGBA").getchannel("A").getextrema())) > 1
    ):
        raise ValueError(f"{page}: is partly transparent; give each class a colour")
    codes = _codes_of(np.asarray(mask.convert("RGB"), np.int32))
    if not palette:
        return codes
    known = _codes_of(np.reshape(palette, (-1, 3))).tolist()
    found, places = np.unique(codes, return_inverse=True)
    return np.array([known.index(x) if x in known else x for x in found], np.int32)[places]


def painted(places: Int[np.ndarray, "*shape"], classes: Sequence[str]) -> np.ndarray:
    """An answer in the user's own values: grey levels or indices, or else colours."""
    codes = np.array([class_code(name) for name in classes])
    if codes.max() < COLOURED:
        return codes.astype(np.uint8 if codes.max() < 256 else np.uint16)[places]
    return colours_of(codes).astype(np.uint8)[places]


def mask_file(pages: Sequence[np.ndarray], mode: str | None, palette: Palette | None) -> bytes:
    """Painted answers in the form of the user's masks: one as a PNG, and several as a TIFF."""

    def image(values: np.ndarray) -> Image.Image:
        mask = Image.fromarray(values)
        if palette:
            mask.putpalette(palette)
        return mask.convert(mode) if mode in PLAIN_MODES else mask

    (first, *rest), file = map(image, pages), io.BytesIO()
    if rest:
        first.save(file, "TIFF", save_all=True, append_images=rest, compression="tiff_lzw")
    else:
        first.save(file, "PNG")
    return file.getvalue()
