"""A folder of `images/` and `masks/`, in which a picture and its mask share a name."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from adrnn_jax.base.files import printable, unused_files, warn_unused
from adrnn_jax.base.task import UNNAMED
from adrnn_jax.images.files import folders_in, pictures_in, split_named
from adrnn_jax.vision.pictures import load_mask

MOST_CLASSES = 64
COLOURED = 2**24  # added to 0xRRGGBB, so that no colour is taken for a grey level
ENDING = re.compile(r"[ _.-](mask|label|image|img)$")

Codes = Int[np.ndarray, "height width"]  # a grey level or a colour for each pixel


class Pair(NamedTuple):
    picture: Path
    mask: Path


def _by_name(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in pictures_in(folder):
        name = ENDING.sub("", str(path.relative_to(folder).with_suffix("")).casefold())
        if (other := found.setdefault(name, path)) != path:
            raise ValueError(f"{printable(other)} and {printable(path)} share a name; remove one")
    return found


def _pairs(folder: Path) -> list[Pair]:
    inner = {path.name.casefold(): path for path in folders_in(folder)}
    if not {"images", "masks"} <= inner.keys():
        return []
    pictures, masks = _by_name(inner["images"]), _by_name(inner["masks"])
    if alone := pictures.keys() ^ masks.keys():
        lacks = "mask" if min(alone) in pictures else "picture"
        path = printable((pictures | masks)[min(alone)])
        raise ValueError(f"{path}: has no {lacks} of the same name; add one, or remove it")
    return [Pair(pictures[name], masks[name]) for name in sorted(pictures)]


def read_splits(root: Path) -> dict[str, list[Pair]]:
    """By "train", "validation" and "test", or under `UNNAMED`."""
    splits: dict[str, list[Pair]] = {}
    for folder in [root, *folders_in(root)] if root.is_dir() else []:
        if pairs := _pairs(folder):
            name = UNNAMED if folder == root else split_named(folder) or printable(folder.name)
            splits.setdefault(name, []).extend(pairs)
    if not splits:
        raise ValueError(
            f"{root}: has no pictures with masks; it needs the folders images and masks, perhaps "
            "inside train and val"
        )
    used = [path for pairs in splits.values() for pair in pairs for path in pair]
    warn_unused(root, unused_files(root, used), "as no picture in a folder images or masks")
    return splits


def read_mask(path: Path) -> Codes:
    """The same for a mask that looks the same, whatever its image mode."""
    mask = load_mask(path)
    if isinstance(mask, np.ndarray):
        whole = mask.astype(float).clip(0, COLOURED - 1).astype(np.int32)
        if not np.array_equal(mask, whole):
            raise ValueError(f"{printable(path)}: a mask must hold whole numbers from 0")
        return whole
    if (
        mask.has_transparency_data
        and len(set(mask.convert("RGBA").getchannel("A").getextrema())) > 1
    ):
        raise ValueError(f"{printable(path)}: is partly transparent; give each class a colour")
    red, green, blue = np.moveaxis(np.asarray(mask.convert("RGB"), np.int32), -1, 0)
    colour = COLOURED | red << 16 | green << 8 | blue
    return np.where((red == green) & (green == blue), red, colour)


def class_name(code: int) -> str:
    return f"#{code - COLOURED:06x}" if code >= COLOURED else str(code)


def class_code(name: str) -> int:
    return COLOURED + int(name[1:], 16) if name.startswith("#") else int(name)


def painted(places: Int[np.ndarray, "height width"], classes: Sequence[str]) -> np.ndarray:
    """A mask as the user's own are: in grey levels, or else in colours."""
    codes = np.array([class_code(name) for name in classes])
    if codes.max() < COLOURED:
        return codes.astype(np.uint8 if codes.max() < 256 else np.uint16)[places]
    colours = np.where(codes[:, None] < COLOURED, codes[:, None], codes[:, None] >> [16, 8, 0])
    return colours.astype(np.uint8)[places]


def count_classes(pairs: Sequence[Pair]) -> dict[str, int]:
    """The pixels of each class."""
    counts: dict[int, int] = {}
    for pair in pairs:
        for code, count in zip(*np.unique(read_mask(pair.mask), return_counts=True), strict=True):
            counts[int(code)] = counts.get(int(code), 0) + int(count)
        if len(counts) > MOST_CLASSES:
            raise ValueError(
                f"{printable(pair.mask)}: brings the masks' values to over {MOST_CLASSES}, as JPEG "
                "and smooth resizing do; save each mask as a PNG, with one value for each class"
            )
    return {class_name(code): counts[code] for code in sorted(counts)}
