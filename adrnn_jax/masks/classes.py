"""Which classes the values in a set of masks stand for."""

import collections
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from adrnn_jax.masks import smears
from adrnn_jax.masks.smears import SMALL, Counts, count
from adrnn_jax.masks.values import Codes, Palette, class_code, class_name, form_of, read_mask
from adrnn_jax.vision.tiff import Page

MOST_CLASSES = 64
VOID = 255  # in Pascal VOC, and in most sets since
JPEG = b"\xff\xd8\xff"  # how such a file starts
MOST_IN_PIECES = 0.1  # of numbered objects, since one may hide part of another
AS_THEY_ARE = "or if every value is a class, set masks.kind=semantic"


class Coding(NamedTuple):
    """How a data set's masks are read, and how answers are written. The fields are its facts.

    Attributes:
        classes: their names, in the order of their codes.
        void: the name of the value that is not graded.
        kind: as `masks.kind`, or "smeared": binary, if each mask proves to be.
        mode: Pillow's, if all masks share it.
        palette: if all share it. The classes are then its indices.
    """

    classes: Sequence[str] = ("0", "1")  # any, until the data is read
    void: str | None = None
    kind: str | None = None
    mode: str | None = None
    palette: Palette | None = None


def _is_jpeg(page: Page) -> bool:
    with page.path.open("rb") as file:
        return file.read(len(JPEG)) == JPEG


def _void(asked: str, values: Collection[str]) -> str | None:
    if asked != "auto":
        return None if asked.lower() == "none" else class_name(class_code(asked))
    others = {class_code(name) for name in values} - {VOID}
    return str(VOID) if len(others) > 1 and max(others) <= max(SMALL, len(others)) else None


def _numbers_objects(masks: Sequence[Page], coding: Coding, held: set[frozenset[int]]) -> bool:
    """Whether each mask counts up to a number of its own, and each value is in one piece.

    `held` has the values that each mask holds.
    """
    objects = [class_code(name) for name in coding.classes[1:]]
    numbered = {values & frozenset(objects) for values in held} - {frozenset()}
    if len(numbered) < 3 or any(x != set(objects[: len(x)]) for x in numbered):
        return False
    pieces = [
        scipy.ndimage.label(mask == code, np.ones((3, 3)))[1]
        for mask in (read_mask(page, coding.palette) for page in masks)
        for code in np.intersect1d(mask, objects)
    ]
    return bool(np.mean(np.greater(pieces, 1)) <= MOST_IN_PIECES)


def find_coding(masks: Sequence[Page], kind: str | None, void: str) -> Coding:
    """From the training masks, and the keys `masks.kind` and `masks.void`."""
    mode, palette = form_of(masks)
    counts: Counts = collections.Counter()
    edges, blends, held = counts.copy(), counts.copy(), set()
    for mask in (read_mask(page, palette) for page in masks):
        counts.update(own := count(mask))
        held.add(frozenset(own))
        if kind is None:
            for total, found in zip((edges, blends), smears.edges_and_blends(mask), strict=True):
                total.update(found)
    blended = smears.is_smeared(edges, blends) or any(map(_is_jpeg, masks))
    if len(counts) > 2 and (kind == "binary" or (blended and not kind)):
        counts.pop(class_code(_void(void, ()) or "-1"), None)  # one that the user named
        classes = list(map(class_name, smears.two_classes(counts)))
        return Coding(classes, _void(void, classes), kind or "smeared", mode, palette)

    values = list(map(class_name, sorted(counts)))
    coding = Coding((), _void(void, values), kind, mode, palette)
    classes = [name for name in values if name != coding.void]
    if len(classes) < 2:
        raise ValueError(
            f"its masks have only the class {''.join(classes) or 'void'}; mark a second"
        )
    if kind == "instance":
        return coding._replace(classes=["0", "1"], mode=mode if palette else None)
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"its masks have {len(classes):,} values, and may have {MOST_CLASSES} classes; merge "
            "some, or if the values number objects, set masks.kind=instance"
        )
    coding = coding._replace(classes=classes)
    if not kind and _numbers_objects(masks, coding, held):
        raise ValueError(
            "its masks seem to number objects, and not to give their classes; to make all objects "
            f"one class, set masks.kind=instance, {AS_THEY_ARE}"
        )
    return coding


def read_classes(page: Page, coding: Coding) -> Codes:
    """The code of each pixel's class. A mask that was not trained on may have other classes."""
    mask, codes = read_mask(page, coding.palette), list(map(class_code, coding.classes))
    graded = mask != class_code(coding.void or "-1")
    if coding.kind == "instance":
        return np.where(graded, mask > 0, mask)
    if coding.kind == "semantic" or np.isin(mask[graded], codes).all():
        return mask
    if not (coding.kind or _is_jpeg(page) or smears.is_smeared(*smears.edges_and_blends(mask))):
        return mask
    if coding.kind != "binary" and not smears.blends_two(mask, codes):
        raise ValueError(
            f"{page}: is smeared, as by JPEG or smooth resizing, and not into two clear classes; "
            "make the masks again as PNGs, resized by nearest neighbour, or if they do have just "
            f"two classes, set masks.kind=binary, {AS_THEY_ARE}"
        )
    return np.where(graded, smears.sharpened(mask, codes), mask)
