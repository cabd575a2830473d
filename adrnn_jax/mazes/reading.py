"""Find the grid of blocks in a user's maze, be it a picture or text. No route is sought here."""

import textwrap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from adrnn_jax.mazes.generator import Maze, draw
from adrnn_jax.mazes.ruling import Lines, Mask, check_size, rule, shares
from adrnn_jax.pictures import Rgb, open_picture

LONGEST_TEXT = 2**20  # bytes
SYMBOLS = set("# .SE")


class Sheet(NamedTuple):
    """A maze and the picture that it came from. Block i lies between lines i and i + 1."""

    maze: Maze
    picture: Rgb
    rows: Lines
    columns: Lines
    origin: int  # the index in `maze.grid` of the first block inside the outer wall


def _ring(grid: Mask) -> np.ndarray:
    return np.concatenate([grid[0], grid[-1], grid[:, 0], grid[:, -1]])


def _has_outer_wall(grid: Mask) -> bool:
    return bool(_ring(grid).mean() < 0.5)


def _sheet(
    grid: Mask, start: tuple, end: tuple, picture: Rgb, rows: Lines, columns: Lines
) -> Sheet:
    """The network needs a closed outer wall, so one is added around a maze with gaps or none."""
    if not _ring(grid).any():
        return Sheet(Maze(grid, start, end), picture, rows, columns, 1)
    maze = Maze(np.pad(grid, 1), (start[0] + 1, start[1] + 1), (end[0] + 1, end[1] + 1))
    rows, columns = np.pad(rows, 1, "edge"), np.pad(columns, 1, "edge")
    return Sheet(maze, picture, rows, columns, 2 if _has_outer_wall(grid) else 1)


def _only(places: list, name: str) -> tuple:
    if len(places) != 1:
        raise ValueError(f"has {len(places) or 'no'} {name} markers; mark exactly one")
    return tuple(places[0])


def _from_text(text: str) -> Sheet:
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
        _only(np.argwhere(blocks == name[0]).tolist(), name) for name in ("S (start)", "E (end)")
    )
    grid = blocks != "#"
    if len(spaced) > len(lines) and not _has_outer_wall(grid):
        raise ValueError("has a blank line and no outer wall; write an open row with '.'")
    picture = draw(Maze(grid, start, end))[1:-1, 1:-1].repeat(4, 0).repeat(4, 1)
    return _sheet(grid, start, end, picture, *(8 * np.arange(n + 1) for n in grid.shape))


def _marker(pixels: Rgb, channel: int, light: np.ndarray, name: str) -> tuple[Mask, tuple]:
    """The pixels in which one colour stands out, and their centre."""
    others = np.maximum(pixels[..., channel - 1], pixels[..., channel - 2])
    excess = pixels[..., channel].astype(np.int16) - others
    mask = excess > max(excess.max() / 2, 30)
    mask &= light > 0.6 * light.flat[excess.argmax()]  # JPEG smears colour into walls
    patches, _ = ndimage.label(mask, np.ones((3, 3)))
    areas = np.bincount(patches[mask])
    (patch,) = _only(np.argwhere(areas > areas.max(initial=0) / 4).tolist(), name)
    return mask, tuple(np.argwhere(patches == patch).mean(0) + 0.5)


def _from_picture(image: Image.Image) -> Sheet:
    pixels, light = np.asarray(image), np.asarray(image.convert("L"))
    darkest, lightest = int(light.min()), int(light.max())
    green, start = _marker(pixels, 1, light, "green (start)")
    red, end = _marker(pixels, 0, light, "red (end)")
    is_open = (light > (darkest + lightest) / 2) | green | red
    if is_open.all():
        raise ValueError("has no grid; draw dark walls and light corridors")
    wall = np.median(light[~is_open])
    for marker in (green, red):  # its rim may be too pale for a marker, and too dark for a corridor
        bright = light > wall + max((np.median(light[marker]) - wall) / 2, 20)
        is_open |= ndimage.binary_dilation(marker, iterations=3) & bright
    (box,) = ndimage.find_objects((~is_open).astype(np.int8))  # leaves out a light margin
    found = rule(is_open[box])
    openness = shares(is_open[box], *found)
    check_size(openness.shape)
    if np.minimum(openness, 1 - openness).mean() > 0.12:
        raise ValueError("has no grid; its walls must be straight, level and upright")
    rows, columns = (lines + span.start for lines, span in zip(found, box, strict=True))

    def block(y: float, x: float) -> tuple[int, int]:
        if not (rows[0] <= y < rows[-1] and columns[0] <= x < columns[-1]):
            raise ValueError("has a marker outside its walls; put it in a corridor")
        return int(rows.searchsorted(y, "right")) - 1, int(columns.searchsorted(x, "right")) - 1

    grid, start, end = openness > 0.5, block(*start), block(*end)
    if start == end:
        raise ValueError(
            "has no grid that parts its two markers; draw dark walls between corridors"
        )
    grid[start] = grid[end] = True
    return _sheet(grid, start, end, pixels, rows, columns)


def read_maze(path: Path) -> Sheet:
    """A file is a picture if it is named as one, or is not text."""
    if path.suffix.lower() not in Image.registered_extensions():
        with path.open("rb") as file:
            head = file.read(LONGEST_TEXT + 1)
        if b"\0" not in head:
            if len(head) > LONGEST_TEXT:
                raise ValueError(f"is text of over {LONGEST_TEXT:,} bytes; give a smaller maze")
            return _from_text(head.decode("utf-8-sig", "replace"))
    return _from_picture(open_picture(path))
