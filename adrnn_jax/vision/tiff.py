"""The pages of a TIFF, and its bands beyond those that Pillow keeps."""

import contextlib
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from adrnn_jax.base.files import printable

AUXILIARY = 0b101  # in NewSubfileType: a smaller copy of another page, or its transparency
GREY_OR_RGB = 1, 2  # in PhotometricInterpretation
ALPHA = (1,), (2,)  # in ExtraSamples
BIG = b"+"  # the third byte of a BigTIFF, whose header is twice as long


class Page(NamedTuple):
    """One picture of a file. The defaults are those of a file that is no TIFF.

    Attributes:
        number: its place in the file, from 0.
        stacked: whether the file has other pages.
        shape: (height, width, bands), if it has over three bands and its tags call none an alpha.
        planar: whether those are stored one after another.
        orientation: its tag of that name.
    """

    path: Path
    number: int = 0
    stacked: bool = False
    shape: tuple[int, int, int] | None = None
    planar: bool = False
    orientation: int | None = None

    def __str__(self) -> str:
        return printable(self.path) + f" (page {self.number + 1})" * self.stacked


def _directories(path: Path) -> Iterator[ImageFileDirectory_v2]:
    """`Image.open` would refuse the grey bands in which GDAL writes a satellite's picture."""
    with path.open("rb") as file:
        header, seen = file.read(16), {0}
        tags = ImageFileDirectory_v2(header if header[2:3] == BIG else header[:8])
        while tags.next not in seen:
            seen.add(file.seek(tags.next))
            tags.load(file)
            yield tags


def _page(path: Path, number: int, tags: ImageFileDirectory_v2) -> Page:
    shape = tags.get(Tag.ImageLength, 0), tags.get(Tag.ImageWidth, 0)
    bands, photometric = tags.get(Tag.SamplesPerPixel, 1), tags.get(Tag.PhotometricInterpretation)
    measured = bands > 3 and photometric in GREY_OR_RGB and tags.get(Tag.ExtraSamples) not in ALPHA
    planar, orientation = tags.get(Tag.PlanarConfiguration) == 2, tags.get(Tag.Orientation)
    return Page(path, number, False, (*shape, bands) if measured else None, planar, orientation)


def pages_of(path: Path) -> list[Page]:
    """A file or a page that cannot be read is listed too, and whoever opens it will say so."""
    pages = []
    unreadable = OSError, SyntaxError, ValueError, TypeError, struct.error
    with contextlib.suppress(*unreadable), warnings.catch_warnings(action="ignore"):
        for number, tags in enumerate(_directories(path)):
            if not tags.get(Tag.NewSubfileType, 0) & AUXILIARY:
                pages.append(_page(path, number, tags))
    return [page._replace(stacked=len(pages) > 1) for page in pages] or [Page(path)]
