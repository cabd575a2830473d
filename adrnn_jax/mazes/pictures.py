"""Draw a network's marks over a maze."""

import numpy as np
from jaxtyping import Float

from adrnn_jax.mazes.formats.drawing import Drawing
from adrnn_jax.vision.pictures import BLUE, FRAME_SIDE, Rgb, tint


def over_drawing(
    drawing: Drawing, marks: Float[np.ndarray, "rows columns"], zoom: float = 1.0
) -> Rgb:
    """The user's picture, so enlarged, with each block tinted by its mark. The markers show."""
    marks = marks.astype(np.float32)
    marks[drawing.maze.start] = marks[drawing.maze.end] = 0
    y, x = (
        (np.arange(max(1, int(side * zoom))) / zoom).astype(int)
        for side in drawing.picture.shape[:2]
    )
    rows, columns = drawing.rows.searchsorted(y, "right"), drawing.columns.searchsorted(x, "right")
    return tint(drawing.picture[y][:, x], np.pad(marks, 1)[rows][:, columns], BLUE)


def frame_zoom(drawing: Drawing) -> float:
    """Whole if it enlarges, and never so small that a block could vanish."""
    zoom = max(FRAME_SIDE, 3 * max(drawing.maze.grid.shape)) / max(drawing.picture.shape[:2])
    return zoom if zoom < 1 else int(zoom)


def frame(image: Rgb, marks: Float[np.ndarray, "rows columns"]) -> Rgb:
    """For a picture in the original format."""
    return tint(image, marks * (image.min(-1) == image.max(-1)), BLUE)
