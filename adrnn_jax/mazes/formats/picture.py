"""Pictures of mazes, with dark walls, a green start and a red end."""

import numpy as np
from PIL import Image
from scipy import ndimage

from adrnn_jax.mazes.formats.drawing import Drawing, Mask, check_size, enclosed, only
from adrnn_jax.mazes.formats.grid_lines import find_lines, shares
from adrnn_jax.vision.pictures import Rgb


def _marker(pixels: Rgb, channel: int, light: np.ndarray, name: str) -> tuple[Mask, tuple]:
    """The pixels in which one colour stands out, and their centre."""
    others = np.maximum(pixels[..., channel - 1], pixels[..., channel - 2])
    excess = pixels[..., channel].astype(np.int16) - others
    mask = excess > max(excess.max() / 2, 30)
    mask &= light > 0.6 * light.flat[excess.argmax()]  # JPEG smears colour into walls
    patches, _ = ndimage.label(mask, np.ones((3, 3)))
    areas = np.bincount(patches[mask])
    (patch,) = only(np.argwhere(areas > areas.max(initial=0) / 4).tolist(), name)
    return mask, tuple(np.argwhere(patches == patch).mean(0) + 0.5)


def from_picture(image: Image.Image) -> Drawing:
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
    found = find_lines(is_open[box])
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
    return enclosed(grid, start, end, pixels, rows, columns)
