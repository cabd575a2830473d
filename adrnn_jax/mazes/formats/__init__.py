"""Readers of users' mazes, one format a file. None of them seeks a route."""

from pathlib import Path

from PIL import Image

from adrnn_jax.mazes.formats.drawing import Drawing
from adrnn_jax.mazes.formats.picture import from_picture
from adrnn_jax.mazes.formats.text import from_text
from adrnn_jax.vision.pictures import open_picture

LONGEST_TEXT = 2**20  # bytes


def read_maze(path: Path) -> Drawing:
    """A file is a picture if it is named as one, or is not text."""
    if path.suffix.lower() not in Image.registered_extensions():
        with path.open("rb") as file:
            head = file.read(LONGEST_TEXT + 1)
        if b"\0" not in head:
            if len(head) > LONGEST_TEXT:
                raise ValueError(f"is text of over {LONGEST_TEXT:,} bytes; give a smaller maze")
            return from_text(head.decode("utf-8-sig", "replace"))
    return from_picture(open_picture(path))
