"""Bring any PathFinder picture to the form that a network was trained on, and draw its tracing."""

import logging
from pathlib import Path

import numpy as np
import scipy
from jaxtyping import Float, UInt8
from PIL import Image

from adrnn_jax.pathfinder.generator import CANVAS, DISC_RADIUS
from adrnn_jax.vision.pictures import BLUE, Rgb, Source, open_drawing, tint

log = logging.getLogger("adrnn")
LONGEST_SIDE = 2048  # once at the trained scale

Ink = UInt8[np.ndarray, "height width"]


def _unframed(pixels: Rgb) -> Rgb:
    """The smallest large field of one colour with marks in it, without a margin, frame or axes."""
    grey, found = np.asarray(Image.fromarray(pixels).convert("L"), np.int16), pixels
    counts = np.bincount(grey.ravel())
    for shade in np.flatnonzero(counts > 0.04 * grey.size):
        fields, _ = scipy.ndimage.label(abs(grey - shade) <= 40)
        for number in np.flatnonzero(np.bincount(fields.ravel())[1:] > 0.04 * grey.size) + 1:
            field = fields == number
            rows, columns = (np.flatnonzero(x > x.max() / 2) for x in (field.sum(1), field.sum(0)))
            box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            if 0.85 < field[box].mean() < 0.999 and pixels[box].size < found.size:
                found = pixels[box]
    return found


def read_ink(source: Source, framed: bool = False) -> Ink:
    """How far each pixel is from the background's colour: white on black, at full contrast."""
    pixels = np.asarray(open_drawing(source, backdrop="grey"))
    pixels = _unframed(pixels) if framed else pixels
    background = np.median(pixels[::3, ::3], axis=(0, 1)).astype(np.int16)
    red, green, blue = np.moveaxis(abs(pixels - background), -1, 0)
    ink = np.maximum(np.maximum(red, green), blue)
    return (ink * np.float32(255 / max(ink.max(), 1))).round().astype(np.uint8)


def _resized(ink: Ink, factor: float) -> Ink:
    size = [max(1, round(side * factor)) for side in ink.shape[::-1]]
    return np.asarray(Image.fromarray(ink).resize(size, Image.Resampling.LANCZOS))


def _has_discs_and_dashes(ink: Ink, zoom: float) -> bool:
    """The two discs may overlap."""
    marks = _resized(ink, zoom) > 127
    if max(ink.shape) <= 64:  # here a disc is hardly thicker than a dash
        return bool(marks.mean() < 0.15)
    cores = scipy.ndimage.distance_transform_edt(marks) > 0.6 * DISC_RADIUS
    area = (scipy.ndimage.distance_transform_edt(~cores) <= 0.6 * DISC_RADIUS).sum()
    count, discs = scipy.ndimage.label(cores)[1], area / (np.pi * DISC_RADIUS**2)
    parts = scipy.ndimage.find_objects(scipy.ndimage.label(marks)[0])
    longest = max((side.stop - side.start for part in parts for side in part), default=0)
    two = count == 2 or (count == 1 and discs > 1.3)
    return bool(two and discs < 4 and len(parts) > 2 and longest < 60 and marks.mean() < 0.15)


def zoom_for(ink: Ink, path: Path | str, checked: bool = False) -> float:
    """The factor that gives the discs, which are the thickest marks, their trained size."""
    if not ink.any():
        raise ValueError(f"{path}: is blank; give a picture with two discs and dashed paths")
    sharpen = 4 * CANVAS / max(ink.shape)
    radius = scipy.ndimage.distance_transform_edt(_resized(ink, sharpen) > 127).max() / sharpen
    measured = DISC_RADIUS / max(radius, 0.5)
    # The measure is rough, so prefer the exact factor of an untouched or a resized original.
    exact = min([1.0, CANVAS / max(ink.shape)], key=lambda zoom: abs(np.log(zoom / measured)))
    zoom = exact if abs(np.log(exact / measured)) < 0.25 else measured
    if max(ink.shape) * zoom > LONGEST_SIDE:
        raise ValueError(
            f"{path}: is over {LONGEST_SIDE} pixels wide at the trained scale; crop it"
        )
    if checked and not _has_discs_and_dashes(ink, zoom):
        raise ValueError(f"{path}: does not show two discs among dashes; give a PathFinder picture")
    if not 0.6 < zoom < 1.6:
        log.warning(
            "%s is far from the trained scale; it is resized by %.2g, and may mislead", path, zoom
        )
    return zoom


def zoomed(ink: Ink, zoom: float) -> UInt8[np.ndarray, "height width 1"]:
    return (ink if zoom == 1 else _resized(ink, zoom))[..., None]


def frame(image: UInt8[np.ndarray, "height width 1"], activity: Float[np.ndarray, "h w"]) -> Rgb:
    """A glow under the paddles that the network has reached."""
    ink = image[..., 0]
    stride = round(len(ink) / len(activity))
    size = [stride * side for side in activity.shape[::-1]]
    glow = Image.fromarray(activity).resize(size, Image.Resampling.BILINEAR)
    strength = np.asarray(glow.crop((0, 0, ink.shape[1], ink.shape[0])))
    return np.maximum(tint(np.zeros((*ink.shape, 3), np.uint8), strength, BLUE), image)
