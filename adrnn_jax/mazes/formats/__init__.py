"""Readers of users' mazes, one format a file. None of them seeks a route."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from adrnn_jax.base.files import read_text
from adrnn_jax.mazes.formats import movingai, occupancy, picture, posts, table, text
from adrnn_jax.mazes.formats.drawing import LONGEST_SIDE, Drawing, check_size
from adrnn_jax.vision.pictures import Source, is_picture, open_drawing

LONGEST_TEXT = 2**25  # bytes
MOST_LINES, LONGEST_LINE = 2**14, 2**16  # ample for the largest grid, however it is spaced

# Each is given the lines in upper case, and returns None if they are not in its format.
TEXT_FORMATS: tuple[Callable[[list[str]], Drawing | None], ...] = (
    movingai.read,
    posts.read,
    table.read,
    text.read,
)


def _from_text(content: str) -> Drawing:
    lines = [line.rstrip().upper() for line in content.split("\n", MOST_LINES)]
    if len(lines) > MOST_LINES or any(len(line) > LONGEST_LINE for line in lines):
        raise ValueError(
            f"has no grid of up to {LONGEST_SIDE:,} blocks a side; give a smaller maze"
        )
    for read in TEXT_FORMATS:
        if drawing := read(lines):
            return drawing
    raise ValueError("has no grid; give a picture, text with # for walls, or a table of 0 and 1")


def _contents(source: Source) -> Source | str:
    if not isinstance(source, Path) or is_picture(source):
        return source
    if source.suffix.lower() != ".npy":
        return read_text(source, LONGEST_TEXT)
    try:
        return np.lib.format.open_memmap(source, "r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"is not a readable array ({error}); save it with np.save") from error


def read_maze(source: Source, pixels: bool = False) -> Drawing:
    """With `pixels`, each pixel is a block and [0, 0] the first. Else a 2-D array is a table."""
    if isinstance(source, Path) and source.suffix.lower() in (".yaml", ".yml"):
        return occupancy.read_yaml(source)
    contents = _contents(source)
    if isinstance(contents, str):
        drawing = _from_text(contents)
        return drawing._replace(own_coordinates=True) if pixels else drawing
    if isinstance(contents, np.ndarray) and contents.ndim == 2 and not pixels:
        check_size(contents.shape)
        return table.from_array(contents)
    return (occupancy.read_picture if pixels else picture.read)(open_drawing(contents))
