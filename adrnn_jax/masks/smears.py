"""Masks whose edges JPEG or smooth resizing has blended, so that most values are no classes."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int

from adrnn_jax.masks.values import COLOURED, Codes, colours_of

SMALL = 32  # no usual index of a class is larger
RIPPLE = 8  # levels, between neighbours in JPEG's noise
BLENDED = 0.2  # of a value's pixels at edges. A class has few such pixels, even if it is thin
# As shares of the contrast between two classes: how far from both a third is, and how level.
APART, LEVEL = 0.12, 0.08
MOST_THIRD, MOST_BETWEEN = 0.03, 0.7  # of the pixels of neither class, and of all pixels

Colours = Float[np.ndarray, "height width bands"]
Counts = collections.Counter[int]  # pixels, by their code


def count(codes: Int[np.ndarray, "..."]) -> Counts:
    found, counts = np.unique(codes, return_counts=True)
    return collections.Counter(dict(zip(found.tolist(), counts.tolist(), strict=True)))


def edges_and_blends(mask: Codes) -> tuple[Counts, Counts]:
    """Along rows and columns: the pixels that differ from a neighbour, and those that are blends.

    A blend lies between its two neighbours in value, or differs only faintly from both. A pixel
    above or below both counts against the blends, so that fine detail does not pass for a smear.
    """
    rows = []
    for lines in mask, mask.T:
        trio = lines[:, :-2], lines[:, 1:-1], lines[:, 2:]
        at_edge = (trio[0] != trio[1]) | (trio[1] != trio[2])
        rows.append([x[at_edge] for x in trio])
    before, own, after = codes = np.concatenate(rows, 1)
    up, on = np.diff(colours_of(codes), axis=0)
    blend, alone = (np.sign(up) * np.sign(on) > 0).any(-1), (before != own) & (own != after)
    if np.sum(np.unique(codes) > SMALL) > 1:  # indices differ faintly too
        blend |= alone & (np.maximum(abs(up), abs(on)).max(-1) <= RIPPLE)
    blends = count(own[blend])
    blends.subtract(count(own[alone & ~blend]))
    return count(own), blends


def is_smeared(edges: Counts, blends: Counts) -> bool:
    """One value that only lies between others is a class, such as the border of a cell."""
    return sum(number > BLENDED * edges[code] for code, number in blends.items()) > 1


def two_classes(counts: Mapping[int, int]) -> list[int]:
    """Black and white, or else the commonest value and one that is both common and far from it."""
    if 0 in counts and max(code for code in counts if code < COLOURED) == 255:
        return [0, 255]
    codes, pixels = np.array(list(counts.items())).T
    colours, first = colours_of(codes), pixels.argmax()
    distances = abs(colours - colours[first]).max(-1).astype(float)
    return sorted(codes[[first, np.argmax(pixels * distances**2)]].tolist())


def _colours(mask: Codes, classes: Sequence[int]) -> tuple[Colours, Float[np.ndarray, "2 bands"]]:
    """Of the pixels, and of the classes. Greys need only one band."""
    codes = mask, np.array(classes)
    grey = max(x.max() for x in codes) < COLOURED
    colours, ends = ((x[..., None] if grey else colours_of(x)).astype(np.float32) for x in codes)
    return colours, ends


def blends_two(mask: Codes, classes: Sequence[int]) -> bool:
    """Whether it can be a smear of just these. A level area of neither would be a third class."""
    colours, ends = _colours(mask, classes)
    if len(ends) != 2 or (contrast := np.linalg.norm(ends[1] - ends[0])) <= RIPPLE:
        return False

    def between(x: Colours) -> Bool[np.ndarray, "height width"]:
        return np.minimum(*(np.linalg.norm(x - end, axis=-1) for end in ends)) > APART * contrast

    def even(x: Colours) -> Bool[np.ndarray, "height width"]:
        spread = scipy.ndimage.morphological_gradient(x, (3, 3, 1))
        return np.linalg.norm(spread, axis=-1) < LEVEL * contrast

    smooth = scipy.ndimage.uniform_filter(colours, (3, 3, 1))  # JPEG's noise averages out
    apart, other = between(smooth), ~np.isin(mask, classes)
    level = apart & between(colours) & (even(colours) | even(smooth))
    exact = other & (scipy.ndimage.morphological_gradient(mask, 5) == 0)  # however near a class
    return bool(
        level.sum() <= MOST_THIRD * apart.sum()
        and exact.sum() <= MOST_THIRD * other.sum()
        and np.mean(apart) <= MOST_BETWEEN
    )


def sharpened(mask: Codes, classes: Sequence[int]) -> Codes:
    """With the nearer of two classes at each pixel."""
    colours, ends = _colours(mask, classes)
    return np.where((colours - ends.mean(0)) @ (ends[1] - ends[0]) > 0, classes[1], classes[0])
