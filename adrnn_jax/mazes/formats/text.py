"""Mazes typed as text, with a character for each block."""

import textwrap

import numpy as np

from adrnn_jax.mazes.formats.drawing import Drawing, check_size, has_outer_wall, where

WALLS = "#%█■X*@"
# A start's letter: the marks of a goal, and those of other open blocks.
DIALECTS = {
    "S": ("EGF", " ."),
    "A": ("B", " ."),
    "P": (".", " GO"),  # Pacman's food, ghosts and capsules
}


def characters(lines: list[str]) -> np.ndarray:
    check_size((len(lines), width := max(map(len, lines))))
    return np.array([line.ljust(width) for line in lines]).view("U1").reshape(len(lines), width)


def read(lines: list[str]) -> Drawing | None:
    known = set("".join(start + "".join(marks) for start, marks in DIALECTS.items()))
    walled = {
        wall: "".join(line for line in lines if wall in line and set(line) <= known | {wall})
        for wall in WALLS
    }
    wall = max(WALLS, key=lambda wall: walled[wall].count(wall))
    if not walled[wall]:
        return None
    # A caption may hold any letter, so only lines that could be the grid's choose the dialect.
    starts = (
        start
        for start, marks in DIALECTS.items()
        for line in lines
        if start in line and set(line) <= {wall, start, *"".join(marks)}
    )
    start = next(starts, "S")
    goals, others = DIALECTS[start]
    symbols = set(wall + start + goals + others)

    # A line without walls may still hold a marker; any other text around the grid is a caption.
    plain = [
        i
        for i, line in enumerate(lines)
        if (line and set(line) <= symbols) or line.count(wall) > len(line) / 4
    ]
    if not plain:
        return None
    spaced = textwrap.dedent("\n".join(lines[plain[0] : plain[-1] + 1])).split("\n")
    lines = list(filter(None, spaced))
    if odd := set("".join(lines)) - symbols:
        allowed = ", ".join(map(repr, wall + others + start + goals))
        raise ValueError(f"has {min(odd)!r} in its grid; use only {allowed}")
    blocks = characters(lines)
    if len(spaced) > len(lines) and not has_outer_wall(blocks != wall):
        raise ValueError("has a blank line and no outer wall; write an open row with '.'")
    ends = where(blocks == start), where(np.isin(blocks, list(goals)))
    return Drawing(blocks != wall, *ends, names=(f"{start} (start)", f"{goals[0]} (end)"))
