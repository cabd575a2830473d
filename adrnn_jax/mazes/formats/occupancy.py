"""Pictures in which each pixel is a block, such as the occupancy maps that ROS saves."""

import logging
from pathlib import Path

import numpy as np
import scipy
import yaml
from PIL import Image

from adrnn_jax.base.files import read_text
from adrnn_jax.mazes.formats import markers
from adrnn_jax.mazes.formats.drawing import LONGEST_SIDE, Drawing, Mask, check_size
from adrnn_jax.vision.pictures import name_of, open_picture

log = logging.getLogger("adrnn")

FREE, UNKNOWN = 254, 205  # the greys in which ROS saves a map
LONGEST_YAML = 2**14  # bytes


def _drawing(image: Image.Image, is_open: Mask) -> Drawing:
    """A robot's map is often a small part of a huge picture, whose other pixels cannot matter."""
    box = tuple(slice(0, side) for side in is_open.shape)
    if max(is_open.shape) > LONGEST_SIDE and is_open.any():
        (box,) = scipy.ndimage.find_objects(is_open.astype(np.int8))
    check_size(is_open[box].shape)
    lines = [np.arange(span.start, span.stop + 1) for span in box]
    return Drawing(is_open[box], own_coordinates=True, picture=np.asarray(image), lines=lines)


def read_picture(image: Image.Image) -> Drawing:
    """A pixel is open if it is lighter than unknown space, or is part of a marker."""
    pixels, light = np.asarray(image), np.asarray(image.convert("L"))
    green, red = (markers.strength(pixels, light, channel) for channel in markers.CHANNELS)
    drawing = _drawing(image, (light > UNKNOWN) | (green + red > markers.EDGE))
    starts, goals = (
        [markers.block_under(x, drawing.grid, drawing.lines) for x in colour]
        for colour in markers.without_specks([markers.find(green), markers.find(red)])
    )
    return drawing._replace(starts=starts, goals=goals, names=markers.NAMES)


def read_yaml(path: Path) -> Drawing:
    """As ROS's map server reads it, in the modes `trinary` and `scale`. Only free space is open."""
    text = read_text(path, LONGEST_YAML)
    try:
        about = yaml.safe_load(text)
        file, negate = path.parent / about["image"], int(about.get("negate", 0))
        free, occupied = float(about["free_thresh"]), float(about["occupied_thresh"])
    except (yaml.YAMLError, RecursionError, LookupError, TypeError, ValueError) as error:
        wanted = "image, free_thresh and occupied_thresh"
        raise ValueError(f"is not the YAML of a ROS map; give one with {wanted}") from error
    if about.get("mode", "trinary") not in ("trinary", "scale"):
        raise ValueError("has a mode that is not read; save the map in the mode trinary")
    image = open_picture(file, backdrop="white" if negate else "black")
    brightness = np.arange(3 * 255 + 1) / (3 * 255)  # by the sum of a pixel's colours
    occupancy = brightness if negate else 1 - brightness
    is_free = (occupancy < free) & (occupancy <= occupied)
    sums = np.asarray(image).sum(-1, np.uint16)
    if not negate and is_free[3 * UNKNOWN] and (sums == 3 * UNKNOWN).any():
        log.warning("%s: its free_thresh opens unknown space; 0.196 would not", name_of(path))
    return _drawing(image, is_free[sums])
