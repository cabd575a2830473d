"""Readers of users' mazes, one format a file. None of them seeks a route."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from adrnn_jax.mazes.formats import movingai, picture, posts, table, text
from adrnn_jax.mazes.formats.drawing import Drawing, check_size
from adrnn_jax.vision.pictures import Source, open_picture

LONGEST_TEXT = 2**25  # bytes

# Each is given the lines in upper case, and returns None if they are not in its format.
TEXT_FORMATS: tuple[Callable[[list[str]], Drawing | None], ...] = (
    movingai.read,
    posts.read,
    table.read,
    text.read,
)


def _from_text(content: bytes) -> Drawing:
    if len(content) > LONGEST_TEXT:
        raise ValueError(f"is text of over {LONGEST_TEXT:,} bytes; give a smaller maze")
    lines = [line.rstrip() for line in content.decode("utf-8-sig", "replace").upper().splitlines()]
    for read in TEXT_FORMATS:
        if drawing := read(lines):
            return drawing
    raise ValueError("has no grid; give a picture, text with # for walls, or a table of 0 and 1")


def _from_array(array: np.ndarray) -> Drawing:
    if array.ndim != 2:
        return picture.read(open_picture(array))
    check_size(array.shape)
    return table.from_array(array)


def read_maze(source: Source) -> Drawing:
    """A file is a picture if it is named as one, or is not text. A 2-D array is a table."""
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, Path) and source.suffix.lower() == ".npy":
        try:
            array = np.lib.format.open_memmap(source, "r")
        except (ValueError, EOFError) as error:
            raise ValueError(f"is not a readable array ({error}); save it with np.save") from error
        return _from_array(array)
    if isinstance(source, Path) and source.suffix.lower() not in Image.registered_extensions():
        with source.open("rb") as file:
            content = file.read(LONGEST_TEXT + 1)
        if b"\0" not in content:
            return _from_text(content)
    return picture.read(open_picture(source))
