"""Draw a network's marks over a maze."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from adrnn_jax.mazes.formats.drawing import Drawing, Mask
from adrnn_jax.mazes.problem import Problem, paint
from adrnn_jax.vision.pictures import BLUE, FRAME_SIDE, Rgb, tint

LARGEST_SIDE = 1024  # pixels, of a frame, and of a text maze's picture unless it has more blocks

Marks = Float[np.ndarray, "rows columns"]


class Canvas(NamedTuple):
    """A picture of a maze, with the block that each row and column of pixels lies in."""

    picture: Rgb
    rows: Int[np.ndarray, " height"]  # counted from 1; the first and one past the last are margin
    columns: Int[np.ndarray, " width"]
    plain: Mask  # the pixels that may be tinted: all but the margin and the markers
    blocks: tuple[int, ...]

    @classmethod
    def of(cls, drawing: Drawing, problem: Problem) -> "Canvas":
        """The user's own picture, if there is one."""
        picture, lines = drawing.picture, drawing.lines
        if picture is None:
            block = int(np.clip(LARGEST_SIDE // max(problem.grid.shape), 1, 8))
            picture = paint(problem).repeat(block, 0).repeat(block, 1)
            lines = [block * np.arange(side + 1) for side in problem.grid.shape]
        rows, columns = (
            axis.searchsorted(np.arange(side), "right")
            for axis, side in zip(lines, picture.shape, strict=False)
        )
        plain = np.pad(np.ones_like(problem.grid), 1)
        plain[*1 + np.transpose([problem.start, *problem.goals])] = False
        return cls(picture, rows, columns, plain[rows][:, columns], problem.grid.shape)

    def for_frames(self) -> tuple["Canvas", int]:
        """No larger than an animation, and the whole number by which that may enlarge it."""
        side = min(max(FRAME_SIDE, 2 * max(self.blocks)), LARGEST_SIDE)
        if (zoom := side / max(self.picture.shape[:2])) >= 1:
            return self, int(zoom)
        y, x = (
            (np.arange(max(1, int(n * zoom))) / zoom).astype(int) for n in self.picture.shape[:2]
        )
        picture, plain = self.picture[y][:, x], self.plain[y][:, x]
        return Canvas(picture, self.rows[y], self.columns[x], plain, self.blocks), 1

    def tinted(self, marks: Marks, colour: Sequence[int] = BLUE) -> "Canvas":
        """With each block tinted by its mark. The markers show. `marks` may be a coarser map."""
        rows, columns = (
            (index - 1).clip(0, side - 1) * coarse // side
            for index, side, coarse in zip(
                (self.rows, self.columns), self.blocks, marks.shape, strict=True
            )
        )
        return self._replace(
            picture=tint(self.picture, marks[rows][:, columns] * self.plain, colour)
        )


def frame(image: Rgb, marks: Float[np.ndarray, "rows columns"]) -> Rgb:
    """For a picture in the original format."""
    return tint(image, marks * (image.min(-1) == image.max(-1)), BLUE)
