"""Readers of users' mazes, one format a file. None of them seeks a route."""

import io
import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from adrnn_jax.mazes.formats import movingai, occupancy, picture, posts, table, text
from adrnn_jax.mazes.formats.drawing import LONGEST_SIDE, Drawing, check_size
from adrnn_jax.vision.pictures import Source, open_drawing

LONGEST_TEXT = 2**25  # bytes
MOST_LINES, LONGEST_LINE = 2**14, 2**16  # ample for the largest grid, however it is spaced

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
    file = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace")
    lines = [line.rstrip().upper() for line in itertools.islice(file, MOST_LINES + 1)]
    if len(lines) > MOST_LINES or any(len(line) > LONGEST_LINE for line in lines):
        raise ValueError(
            f"has no grid of up to {LONGEST_SIDE:,} blocks a side; give a smaller maze"
        )
    for read in TEXT_FORMATS:
        if drawing := read(lines):
            return drawing
    raise ValueError("has no grid; give a picture, text with # for walls, or a table of 0 and 1")


def _contents(source: Source) -> Source | bytes:
    """A file is a picture if it is named as one, or is not text."""
    if not isinstance(source, Path) or source.suffix.lower() in Image.registered_extensions():
        return source
    if source.suffix.lower() == ".npy":
        try:
            return np.lib.format.open_memmap(source, "r")
        except (ValueError, EOFError) as error:
            raise ValueError(f"is not a readable array ({error}); save it with np.save") from error
    with source.open("rb") as file:
        content = file.read(LONGEST_TEXT + 1)
    return source if b"\0" in content else content


def read_maze(source: Source, pixels: bool = False) -> Drawing:
    """With `pixels`, each pixel is a block and [0, 0] the first. Else a 2-D array is a table."""
    if isinstance(source, Path) and source.suffix.lower() in (".yaml", ".yml"):
        return occupancy.read_yaml(source)
    contents = _contents(source)
    if isinstance(contents, bytes):
        drawing = _from_text(contents)
        return drawing._replace(own_coordinates=True) if pixels else drawing
    if isinstance(contents, np.ndarray) and contents.ndim == 2 and not pixels:
        check_size(contents.shape)
        return table.from_array(contents)
    return (occupancy.read_picture if pixels else picture.read)(open_drawing(contents))
