"""Find the grid of blocks in a user's maze, be it a picture or text. No route is sought here."""

import itertools
import textwrap
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int
from PIL import Image
from scipy import ndimage

from adrnn_jax.mazes.generator import Maze, draw
from adrnn_jax.pictures import Rgb, open_picture

LONGEST_SIDE = 503  # in blocks, with the outer wall
LONGEST_TEXT = 2**20  # bytes

Mask = Bool[np.ndarray, "height width"]
Lines = Int[np.ndarray, " lines"]


class Sheet(NamedTuple):
    """A maze and the picture that it came from. Block i lies between lines i and i + 1."""

    maze: Maze
    picture: Rgb
    rows: Lines
    columns: Lines
    origin: int  # the index in `maze.grid` of the first block inside the outer wall


def _sheet(
    grid: Mask, start: tuple, end: tuple, picture: Rgb, rows: Lines, columns: Lines
) -> Sheet:
    """The network needs a closed outer wall, so one is added around a maze with gaps or none."""
    ring = np.concatenate([grid[0], grid[-1], grid[:, 0], grid[:, -1]])
    if not ring.any():
        return Sheet(Maze(grid, start, end), picture, rows, columns, 1)
    maze = Maze(np.pad(grid, 1), (start[0] + 1, start[1] + 1), (end[0] + 1, end[1] + 1))
    rows, columns = np.pad(rows, 1, "edge"), np.pad(columns, 1, "edge")
    return Sheet(maze, picture, rows, columns, 2 if ring.mean() < 0.5 else 1)


def _check_size(shape: tuple[int, ...]) -> None:
    if max(shape) > LONGEST_SIDE:
        raise ValueError(f"has no grid of up to {LONGEST_SIDE} blocks a side; give a smaller maze")


def _only(places: list, name: str) -> tuple:
    if len(places) != 1:
        raise ValueError(f"has {len(places) or 'no'} {name} markers; mark exactly one")
    return tuple(places[0])


def _from_text(text: str) -> Sheet:
    lines = [line.rstrip() for line in text.upper().splitlines() if line.strip()]
    mazelike = [i for i, line in enumerate(lines) if "#" in line and set(line) <= set("# .SE")]
    if not mazelike:
        raise ValueError("has no grid; give a picture, or text made of #, space or '.', S and E")
    # A line without walls may still hold a marker; any other text around the grid is a caption.
    plain = [
        i
        for i, line in enumerate(lines)
        if set(line) <= set("# .SE") or line.count("#") > len(line) / 4
    ]
    lines = textwrap.dedent("\n".join(lines[plain[0] : plain[-1] + 1])).splitlines()
    if odd := set("".join(lines)) - set("# .SE"):
        raise ValueError(f"has {min(odd)!r} in its grid; use only #, space or '.', S and E")
    width = max(map(len, lines))
    _check_size((len(lines), width))
    blocks = np.array([list(line.ljust(width)) for line in lines])
    start, end = (
        _only(np.argwhere(blocks == name[0]).tolist(), name) for name in ("S (start)", "E (end)")
    )
    grid = blocks != "#"
    picture = draw(Maze(grid, start, end))[1:-1, 1:-1].repeat(4, 0).repeat(4, 1)
    return _sheet(grid, start, end, picture, *(8 * np.arange(n + 1) for n in grid.shape))


def _marker(pixels: Rgb, channel: int, lit: Mask, name: str) -> tuple[Mask, tuple]:
    """The pixels in which one colour stands out, and their centre."""
    others = np.maximum(pixels[..., channel - 1], pixels[..., channel - 2])
    excess = (pixels[..., channel].astype(np.int16) - others) * lit
    mask = excess > max(excess.max() / 2, 30)
    patches, _ = ndimage.label(mask, np.ones((3, 3)))
    areas = np.bincount(patches[mask])
    (patch,) = _only(np.argwhere(areas > areas.max(initial=0) / 4).tolist(), name)
    return mask, tuple(np.argwhere(patches == patch).mean(0) + 0.5)


def _thinnest(is_open: Mask) -> float:
    """The width of walls or corridors, whichever is less. Ragged corners are too few to count."""
    widths = []
    for mask in (is_open, is_open.T):
        row, change = np.nonzero(mask[:, 1:] != mask[:, :-1])
        widths.append(np.diff(change)[np.diff(row) == 0])
    if not len(runs := np.concatenate(widths)):
        raise ValueError("has no grid; draw dark walls and light corridors")
    return float(np.percentile(runs, 20))


def _lines(is_open: Mask, thinnest: float) -> Lines:
    """The rows at which wall meets corridor along much of a block, and the two edges."""
    changes = np.concatenate([[0], (is_open[1:] != is_open[:-1]).sum(1)])
    reach, lines = int(thinnest / 2 + 0.49), [0, len(is_open)]
    while changes.max() > thinnest / 2:
        lines.append(line := int(changes.argmax()))
        changes[max(0, line - reach + (reach == thinnest)) : line + reach + (reach < thinnest)] = 0
    return np.sort(lines)


def _alternates(lines: Lines) -> bool:
    """Whether the inner bands are corridor, wall, corridor, …, each kind of one width."""
    widths = np.diff(lines)[1:-1]
    kinds = widths[::2], widths[1::2]
    return (
        len(widths) >= 5
        and len(widths) % 2 == 1
        and all(np.ptp(w) <= 1 + w.min() / 4 for w in kinds)
    )


def _split(lines: Lines, block: float) -> Lines:
    """Two like rows of blocks show no line between them, so wide inner bands are divided."""
    bands = itertools.pairwise(lines[1:-1])
    inner = (np.linspace(a, b, max(1, round((b - a) / block)) + 1) for a, b in bands)
    return np.unique(np.concatenate([lines, *inner]).round().astype(int))


def _shares(is_open: Mask, rows: Lines, columns: Lines) -> np.ndarray:
    """How much of each block is open."""
    counts = np.add.reduceat(np.add.reduceat(is_open, rows[:-1], 0, int), columns[:-1], 1)
    return counts / np.outer(np.diff(rows), np.diff(columns))


def _grid_lines(is_open: Mask) -> tuple[Lines, Lines]:
    thinnest = _thinnest(is_open)
    found = _lines(is_open, thinnest), _lines(is_open.T, thinnest)
    _check_size(tuple(len(lines) - 1 for lines in found))
    if min(map(len, found)) < 4:
        raise ValueError("has no grid; draw dark walls and light corridors")
    if all(map(_alternates, found)):
        return found
    widths = np.concatenate([np.diff(lines)[1:-1] for lines in found])
    block = widths[widths <= 1.25 * widths.min() + 1].mean()
    split = _split(found[0], block), _split(found[1], block)
    grid = _shares(is_open, *split) > 0.5
    too_fine = (grid[1:, 1:] & grid[:-1, 1:] & grid[1:, :-1] & grid[:-1, :-1]).any()
    return found if too_fine else split


def _from_picture(image: Image.Image) -> Sheet:
    pixels, light = np.asarray(image), np.asarray(image.convert("L"))
    darkest, lightest = int(light.min()), int(light.max())
    lit = light > darkest + (lightest - darkest) / 8  # JPEG smears colour into walls
    green, start = _marker(pixels, 1, lit, "green (start)")
    red, end = _marker(pixels, 0, lit, "red (end)")
    is_open = (light > (darkest + lightest) / 2) | green | red
    if is_open.all():
        raise ValueError("has no grid; draw dark walls and light corridors")
    (box,) = ndimage.find_objects((~is_open).astype(np.int8))  # leaves out a light margin
    found = _grid_lines(is_open[box])
    shares = _shares(is_open[box], *found)
    _check_size(shares.shape)
    if np.minimum(shares, 1 - shares).mean() > 0.12:
        raise ValueError("has no grid; its walls must be straight, level and upright")
    rows, columns = (lines + span.start for lines, span in zip(found, box, strict=True))

    def block(y: float, x: float) -> tuple[int, int]:
        if not (rows[0] <= y < rows[-1] and columns[0] <= x < columns[-1]):
            raise ValueError("has a marker outside its walls; put it in a corridor")
        return int(rows.searchsorted(y, "right")) - 1, int(columns.searchsorted(x, "right")) - 1

    grid, start, end = shares > 0.5, block(*start), block(*end)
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
