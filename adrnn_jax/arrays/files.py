"""A problem's `.npz`: `x` and `y`, and further sets as `x_NAME` and `y_NAME`."""

import collections
import io
import itertools
import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from adrnn_jax.base.files import warn_unused
from adrnn_jax.base.task import UNNAMED
from adrnn_jax.supervised.examples import TEST, TRAIN, VALIDATION

# The sets whose names start with these words are joined, so each may have several sizes.
JOINED = {"": UNNAMED, "train": "train", "val": "val", "valid": "val", "validation": "val"}


class Part(NamedTuple):
    """Examples of one size. `suffix` is what follows x and y in their names."""

    x: np.ndarray
    y: np.ndarray
    suffix: str = ""


class Row(NamedTuple):
    """One example of a part."""

    part: Part
    number: int


PAIRED = re.compile(r"([xy])(_.+)?", re.IGNORECASE)
Generator = Callable[[np.random.Generator, int], tuple[Any, Any]]


def load(path: Path) -> Any:
    """An `.npy` as an array, or an `.npz` as a dict of them."""
    try:
        stored = np.load(path)
        if isinstance(stored, np.ndarray):
            return stored
        with stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{path}: not readable as arrays of numbers; write it with np.savez or np.save, "
            "with one size in each array"
        ) from error


def npy(array: np.ndarray) -> bytes:
    np.save(packed := io.BytesIO(), array)
    return packed.getvalue()


def grouped(arrays: Mapping[str, np.ndarray]) -> dict[str, list[Row]]:
    """By the names of their sets."""
    pairs: dict[str, dict[str, np.ndarray]] = collections.defaultdict(dict)
    for key, array in arrays.items():
        if not (found := PAIRED.fullmatch(key)):
            continue
        if found[1].lower() in (pair := pairs[found[2] or ""]):
            raise ValueError(f"has {key} twice, in different cases; remove one")
        pair[found[1].lower()] = np.atleast_1d(array)
    if not pairs:
        raise ValueError(
            f"has no x and y, only {list(arrays)!s:.200}; use np.savez(file, x=…, y=…)"
        )
    sets: dict[str, list[Row]] = {}
    for suffix, pair in pairs.items():
        if len(pair) == 1:
            has, lacks = ("x", "y") if "x" in pair else ("y", "x")
            raise ValueError(f"has {has}{suffix} but no {lacks}{suffix}; add it")
        word = re.split(r"[\W\d_]", suffix[1:].lower())[0] or suffix[1:]
        part = Part(pair["x"], pair["y"], suffix)
        rows = sets.setdefault(JOINED.get(word, suffix[1:]), [])
        rows += (Row(part, i) for i in range(len(part.x) or 1))  # an empty part is to be refused
    return sets


def parts_of(rows: Iterable[Row]) -> list[Part]:
    return list({row.part.suffix: row.part for row in rows}.values())


def read_sets(path: Path) -> dict[str, list[Row]]:
    if not isinstance(arrays := load(path), dict):
        raise ValueError(f"{path}: is a single array; use np.savez(file, x=…, y=…)")
    sets = grouped(arrays)
    warn_unused(path, (x for x in arrays if not PAIRED.fullmatch(x)), "not named x_NAME or y_NAME")
    return sets


def _by_size(name: str, x: Any, y: Any) -> dict[str, np.ndarray]:
    """Arrays as they are, and lists of examples as a pair of arrays for each size."""
    if not isinstance(x, list | tuple) or not x:
        return {f"x{name}": np.asarray(x), f"y{name}": np.asarray(y)}
    if len(x) != len(y):
        raise ValueError(
            f"x{name} has {len(x)} examples and y{name} {len(y)}; give as many of each"
        )
    sizes = collections.defaultdict(list)
    for example in zip(x, y, strict=True):
        sizes[tuple(map(np.shape, example))].append(example)
    suffixes = (f"{name or '_train'}_{i}" if len(sizes) > 1 else name for i in itertools.count())
    return {
        letter + suffix: np.stack(column)
        for suffix, examples in zip(suffixes, sizes.values(), strict=False)
        for letter, column in zip("xy", zip(*examples, strict=True), strict=True)
    }


def _sampled(make: Generator, seed: list[int], sizes: list[int], count: int) -> tuple:
    rng = np.random.default_rng(seed)
    examples = [make(rng, size) for size in itertools.islice(itertools.cycle(sizes), count)]
    if not all(isinstance(example, tuple | list) and len(example) == 2 for example in examples):
        raise ValueError("the function must return one example, as a pair (x, y)")
    return tuple(zip(*examples, strict=True))


def pack(x: Any, y: Any, val: Any, config: ConfigDict) -> dict[str, np.ndarray]:
    """What `fit` was given, as the arrays of a file. The data does not change with `seed`."""
    train, test = config.train, config.test
    if callable(x) != (y is None):
        raise ValueError("give x and y, or else a function (rng, size) -> (x, y) alone")
    sets = {"": (x, y)}
    if callable(x):
        sets[""], val = _sampled(x, [train.seed, TRAIN], train.sizes, train.examples), val or x
        for size in test.sizes:
            sets[f"_size_{size}"] = _sampled(x, [test.seed, TEST, size], [size], test.examples)
    if callable(val):
        count = max(test.examples, config.validation.examples)
        val = _sampled(val, [train.seed, VALIDATION], [2 * max(train.sizes)], count)
    if val is not None:
        if not isinstance(val, tuple | list) or len(val) != 2:
            raise ValueError("val must be a pair (x, y), or a function (rng, size) -> (x, y)")
        sets["_val"] = tuple(val)
    return {
        key: array for name, pair in sets.items() for key, array in _by_size(name, *pair).items()
    }
