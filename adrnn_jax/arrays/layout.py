"""What a problem's arrays are: rows, grids or volumes, of symbols or floats, and their classes."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from adrnn_jax.arrays.files import MOST_CHANNELS, Part, as_array
from adrnn_jax.base.files import listed
from adrnn_jax.supervised.examples import UNGRADED

MOST_SYMBOLS = MOST_CLASSES = 1024
MOST_POSITIONS = 2048**2  # of one example
SIDES = "length", "height, width", "depth, height, width"
CONSTANT = 1e-6  # of a channel's mean: a deviation that is only float32's rounding


def whole(array: np.ndarray, name: str) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        found = array.astype(np.int32) if array.dtype.kind in "biuf" else None
    if found is None or not np.array_equal(found, array):
        raise ValueError(f"{name} must hold whole numbers of up to 32 bits; number them from 0")
    return found


def finite(array: np.ndarray, name: str) -> np.ndarray:
    """As float32."""
    with np.errstate(over="ignore"):
        found = array.astype(np.float32) if array.dtype.kind in "biuf" else None
    if found is None or not np.isfinite(found).all():
        raise ValueError(f"{name} has values that are not finite numbers; fill them in")
    return found


def check_classes(classes: Sequence[int]) -> None:
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise ValueError(f"y has {len(classes)} classes; it needs from 2 to {MOST_CLASSES}")


def _distinct(arrays: Iterable[np.ndarray]) -> tuple[int, ...]:
    return tuple(np.unique(np.concatenate([np.unique(x) for x in arrays])).tolist())


def _rounded(values: np.ndarray) -> tuple[float, ...]:
    """To float32, in which the stem computes."""
    return tuple(values.astype(np.float32).tolist())


def _axes(part: Part, told: int) -> int:
    """With a class for each position, `y` tells. With one label, the shape of `x` may not."""
    x, y, name = part.x, part.y, f"x{part.suffix}"
    what, floats = f"{name} is {x.dtype} {x.shape}", x.dtype.kind == "f"
    axes = told or (y.ndim - 1 if y.ndim > 1 else x.ndim - 1 - floats)
    if x.ndim < 2:
        raise ValueError(f"{what}, which has no positions; for a single row, use {name}[None]")
    if floats and x.ndim == 1 + max(axes, 1):
        raise ValueError(
            f"{what}; floats have a further axis of channels, last: use {name}[..., None] for "
            f"amounts, or {name}.astype(int) for symbols"
        )
    if not floats and x.ndim == 2 + axes and (told or y.shape == x.shape[:-1]):
        raise ValueError(f"{what}; for a last axis of channels, use {name}.astype(float)")
    if axes > 3:
        raise ValueError(f"{what}; only rows, grids and volumes, of up to 3 axes, can be learned")
    if y.ndim > 1 or told:
        return axes if x.ndim == 1 + axes + floats else min(3, x.ndim - 1 - floats)
    sides, last = x.shape[1:-1], x.shape[-1]
    if floats and last > MOST_CHANNELS:
        first = f"np.moveaxis({name}, 1, -1) if its channels come first, or "
        raise ValueError(
            f"{what}, which can be read in more than one way. Use {first}{name}[..., None] if it "
            f"has none. If it has {last} channels, last, set train.axes={axes}"
        )
    if not floats and axes == 3 and min(sides[0], last) <= MOST_CHANNELS < sides[1]:
        raise ValueError(
            f"{what}, which may be pictures with channels. If so, use {name}.astype(float), with "
            "the channels last; if it is volumes of symbols, set train.axes=3"
        )
    return axes


class Layout(NamedTuple):
    """The facts of a training set.

    Attributes:
        axes: 1 for rows, 2 for grids and 3 for volumes.
        symbols: the whole numbers in `x`, or None with floats.
        mean: with floats, each channel's mean, which the stem subtracts.
        deviation: what the stem divides by: a channel's deviation, or the root of a symbol's share.
        classes: the values in `y`, in the order of the logits.
        one_label: whether `y` has one class for each example, and not one for each position.
        padded: if the examples differ in size, the size to which all are padded.
        longest: the longest side.
        symmetries: those that the examples bear out, each with the fields of a `Symmetry`.
        conserves: whether they bear out that symbols only move.
    """

    axes: int = 2
    symbols: Sequence[int] | None = None
    mean: Sequence[float] = (0.0,)
    deviation: Sequence[float] = (1.0,)
    classes: Sequence[int] = (0, 1)
    one_label: bool = False
    padded: Sequence[int] | None = None
    longest: int = 0
    symmetries: Sequence[Sequence[Sequence[int]]] = ()
    conserves: bool = False

    @property
    def most_positions(self) -> int:
        return MOST_POSITIONS

    @classmethod
    def of(cls, parts: Sequence[Part], axes: int = 0) -> Self:
        """Of a training set."""
        first = parts[0]
        layout = cls(_axes(first, axes), one_label=first.y.ndim == 1)
        if first.x.dtype.kind == "f":
            layout = layout._replace(mean=(0.0,) * first.x.shape[-1])
        else:
            layout = layout._replace(symbols=_distinct(whole(p.x, f"x{p.suffix}") for p in parts))
        classes = tuple(x for x in _distinct(whole(p.y, f"y{p.suffix}") for p in parts) if x >= 0)
        for part in parts:
            layout._replace(classes=classes).checked(part)
        if len(layout.symbols or ()) > MOST_SYMBOLS:
            raise ValueError(
                f"x has over {MOST_SYMBOLS} symbols; if they are amounts, use x[..., None] / 1.0"
            )
        check_classes(classes)
        if layout.symbols:  # so that a rare one, such as a seed, weighs as much as a common one
            counts = np.unique(np.concatenate([p.x for p in parts], None), return_counts=True)[1]
            layout = layout._replace(deviation=_rounded(np.sqrt(counts / counts.sum())))
        else:
            values = np.concatenate([part.x.reshape(-1, len(layout.mean)) for part in parts])
            values = values.astype(np.float32)  # as the network will see them
            mean, deviation = values.mean(0, np.float64), values.std(0, np.float64)
            constant = deviation <= np.maximum(CONSTANT * abs(mean), 1e-20)
            deviation = np.where(constant, np.maximum(abs(mean), 1), deviation)
            layout = layout._replace(mean=_rounded(mean), deviation=_rounded(deviation))
        sizes = {part.x.shape[1 : 1 + layout.axes] for part in parts}
        padded = tuple(np.max(list(sizes), 0).tolist()) if len(sizes) > 1 else None
        return layout._replace(classes=classes, padded=padded, longest=max(map(max, sizes)))

    @property
    def answers(self) -> str:
        return "classes"

    @property
    def channels(self) -> tuple[int, ...]:
        """What follows the positions in an input's shape."""
        return () if self.symbols else (len(self.mean),)

    def inputs(self, x: np.ndarray, name: str) -> np.ndarray:
        """A batch as the network takes it."""
        sides, channels = x.shape[1 : 1 + self.axes], x.shape[1 + self.axes :]
        if len(sides) != self.axes or channels != self.channels or not x.size:
            wanted = ", ".join([SIDES[self.axes - 1], *map(str, self.channels)])
            raise ValueError(
                f"{name} has {len(x)} example(s) of shape {x.shape[1:]}; give one or more of "
                f"({wanted})"
            )
        if math.prod(sides) > (most := self.most_positions):
            raise ValueError(f"{name} has over {most:,} positions; give a smaller one")
        return self._known(x, name) if self.symbols else finite(x, name)

    def _known(self, x: np.ndarray, name: str) -> np.ndarray:
        if len(unknown := np.setdiff1d(x := whole(x, name), symbols := self.symbols or ())):
            raise ValueError(
                f"{name} has the symbol {unknown[0]}, which training does not; use only "
                f"{listed(symbols)}"
            )
        return x

    def input(self, x: Any, name: str) -> np.ndarray:
        """One example as the network takes it."""
        return self.inputs(as_array(x, name)[None], name)[0]

    def checked(self, part: Part) -> Part:
        """With inputs as the network takes them, and each class as its place in `classes`."""
        x_name, y_name = f"x{part.suffix}", f"y{part.suffix}"
        x, y = self.inputs(part.x, x_name), whole(part.y, y_name)
        each, every = x.shape[:1], x.shape[: 1 + self.axes]
        if y.shape != (each if self.one_label else every):
            raise ValueError(
                f"{y_name} has shape {y.shape}, and {x_name} {x.shape}; every set needs a class "
                f"for each position, as {every}, or every set one for each example, as {each}"
            )
        allowed = [*self.classes] if self.one_label else [UNGRADED, *self.classes]
        if len(unknown := np.setdiff1d(y, allowed)):
            remedy = "number the classes from 0" if unknown[0] < 0 else "train on some of it"
            raise ValueError(f"{y_name} has {unknown[0]}, which is no class in training; {remedy}")
        if len(blank := np.flatnonzero((y == UNGRADED).reshape(len(y), -1).all(1))):
            raise ValueError(f"{y_name}[{blank[0]}] is −1 everywhere; leave that example out")
        places = np.searchsorted(self.classes, y)
        return Part(x, np.where(y == UNGRADED, UNGRADED, places).astype(np.int16), part.suffix)
