"""Mazes typed as text, with a character for each block."""

import textwrap

import numpy as np

from adrnn_jax.mazes.formats.drawing import Drawing, check_size, enclosed, has_outer_wall, only
from adrnn_jax.mazes.generator import Maze, draw

SYMBOLS = set("# .SE")


def from_text(text: str) -> Drawing:
    lines = [line.rstrip() for line in text.upper().splitlines()]
    if not any("#" in line and set(line) <= SYMBOLS for line in lines):
        raise ValueError("has no grid; give a picture, or text made of #, space or '.', S and E")
    # A line without walls may still hold a marker; any other text around the grid is a caption.
    plain = [
        i
        for i, line in enumerate(lines)
        if (line and set(line) <= SYMBOLS) or line.count("#") > len(line) / 4
    ]
    spaced = textwrap.dedent("\n".join(lines[plain[0] : plain[-1] + 1])).splitlines()
    lines = list(filter(None, spaced))
    if odd := set("".join(lines)) - SYMBOLS:
        raise ValueError(f"has {min(odd)!r} in its grid; use only #, space or '.', S and E")
    width = max(map(len, lines))
    check_size((len(lines), width))
    blocks = np.array([list(line.ljust(width)) for line in lines])
    start, end = (
        only(np.argwhere(blocks == name[0]).tolist(), name) for name in ("S (start)", "E (end)")
    )
    grid = blocks != "#"
    if len(spaced) > len(lines) and not has_outer_wall(grid):
        raise ValueError("has a blank line and no outer wall; write an open row with '.'")
    picture = draw(Maze(grid, start, end))[1:-1, 1:-1].repeat(4, 0).repeat(4, 1)
    return enclosed(grid, start, end, picture, *(8 * np.arange(n + 1) for n in grid.shape))
