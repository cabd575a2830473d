"""A problem's `.npz`: `x` and `y`, and further sets as `x_NAME` and `y_NAME`."""

import collections
import functools
import io
import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy
from ml_collections import ConfigDict

from adrnn_jax.arrays import graphs
from adrnn_jax.arrays.evidence import examples_needed, validated_size
from adrnn_jax.arrays.graphs import ROLES, is_graph
from adrnn_jax.base.files import warn_unused
from adrnn_jax.base.task import UNNAMED
from adrnn_jax.supervised.examples import TEST, TRAIN, VALIDATION

# The sets whose names start with these words are joined, so each may have several sizes.
JOINED = {"": UNNAMED, "train": "train", "val": "val", "valid": "val", "validation": "val"}


class Part(NamedTuple):
    """Arrays of one size, or a list of graphs. `suffix` is what follows x and y in their names."""

    x: Any
    y: Any
    suffix: str = ""
    per: str = "position"  # for graphs, what has an answer


class Row(NamedTuple):
    """One example of a part."""

    part: Part
    number: int


MOST_CHANNELS = 4  # that a picture has; a longer last axis may be one of positions
ALIASES = {"images": "x", "labels": "y"}  # as in MedMNIST
ROLE = "(?P<role>" + "|".join([*ROLES, *ALIASES, "x", "y"]) + ")"
NAMES = [re.compile(x, re.IGNORECASE) for x in (f"{ROLE}(_(?P<set>.+))?", f"(?P<set>.+)_{ROLE}")]
Generator = Callable[[np.random.Generator, int], tuple[Any, Any]]


def load(path: Path) -> Any:
    """An `.npy` as an array, or an `.npz` as a dict of them."""
    try:
        stored = np.load(path)
        if isinstance(stored, np.ndarray):
            return stored
        with stored:
            return dict(stored)
    except Exception as error:  # a damaged archive fails in zipfile, zlib or NumPy's parser
        raise ValueError(
            f"{path}: damaged, or not arrays of numbers; write it with np.savez or np.save, "
            "with one size in each array"
        ) from error


def npy(array: np.ndarray) -> bytes:
    np.save(packed := io.BytesIO(), array)
    return packed.getvalue()


def _role(key: str) -> tuple[str, str] | None:
    """What an array is, and the suffix of its set, whichever of them its name gives first."""
    if not (found := next(filter(None, (name.fullmatch(key) for name in NAMES)), None)):
        return None
    role = found["role"].lower()
    return ALIASES.get(role, role), f"_{found['set']}" if found["set"] else ""


def _part(arrays: dict[str, np.ndarray], suffix: str) -> Part:
    if "edge_index" in arrays and "y" in arrays:
        try:
            found = graphs.from_arrays(arrays)
        except ValueError as error:
            raise ValueError(f"its set {suffix[1:] or 'train'} {error}") from error
        return Part(found.graphs, found.ys, suffix, found.per)
    if lacks := {"x", "y"} - arrays.keys():
        raise ValueError(f"has {min(arrays)}{suffix} but no {max(lacks)}{suffix}; add it")
    x, y = arrays["x"], arrays["y"]
    return Part(x, y[:, 0] if y.shape[1:] == (1,) and x.shape[1:2] != (1,) else y, suffix)


def grouped(arrays: Mapping[str, np.ndarray]) -> dict[str, list[Row]]:
    """By the names of their sets."""
    found: dict[str, dict[str, np.ndarray]] = collections.defaultdict(dict)
    for key, array in arrays.items():
        if named := _role(key):
            if named[0] in found[named[1]]:
                raise ValueError(f"has {key} twice, under two names; remove one")
            if "images" in key.lower() and array.dtype == np.uint8:  # brightness, and no symbols
                channels = array.ndim > 3 and array.shape[-1] <= MOST_CHANNELS
                array = np.asarray(array if channels else array[..., None], np.float32)
            found[named[1]][named[0]] = np.atleast_1d(array)
    if not found:
        raise ValueError(
            f"has no x and y, only {list(arrays)!s:.200}; use np.savez(file, x=…, y=…)"
        )
    sets: dict[str, list[Row]] = {}
    for suffix, own in found.items():
        word, part = re.split(r"[\W\d_]", suffix[1:].lower())[0] or suffix[1:], _part(own, suffix)
        rows = sets.setdefault(JOINED.get(word, suffix[1:]), [])
        rows += (Row(part, i) for i in range(len(part.x) or 1))  # an empty part is to be refused
    return sets


def parts_of(rows: Iterable[Row]) -> list[Part]:
    return list({row.part.suffix: row.part for row in rows}.values())


def read_sets(path: Path) -> dict[str, list[Row]]:
    if not isinstance(arrays := load(path), dict):
        raise ValueError(f"{path}: is a single array; use np.savez(file, x=…, y=…)")
    sets = grouped(arrays)
    warn_unused(path, (x for x in arrays if not _role(x)), "not named x_NAME or y_NAME")
    return sets


def as_array(given: Any, name: str) -> np.ndarray:
    """NumPy would make a row of a graph's nodes, or one object of a table or a generator."""
    kind = type(given)
    if is_graph(given):
        raise ValueError(f"{name} is one graph, where arrays or a list of graphs is wanted")
    if scipy.sparse.issparse(given):
        raise ValueError(f"{name} is a sparse matrix; make it dense with .toarray()")
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths; pad them to a grid") from error
    if array.dtype.kind in "SU":
        raise ValueError(
            f"{name} is text; give each symbol one of the whole numbers, as "
            "np.unique(x, return_inverse=True) does"
        )
    if array.dtype == object:
        held = f"holds a {type(array.flat[0]).__name__}" if array.ndim and array.size else ""
        raise ValueError(
            f"{name} {held or f'is a {kind.__name__}'}; give an array, or a list of them"
        )
    return array


def is_list(x: Any) -> bool:
    """Of examples. A named tuple, such as a jraph graph, is none."""
    return type(x) in (list, tuple) and len(x) > 0


def _by_size(name: str, x: Any, y: Any, config: ConfigDict) -> dict[str, np.ndarray]:
    """Arrays as they are, and lists of examples as a pair of arrays for each size."""
    if not is_list(x):
        return {f"x{name}": as_array(x, f"x{name}"), f"y{name}": as_array(y, f"y{name}")}
    if is_graph(x[0]):
        found = graphs.to_arrays(x, y, name, config.train.answers == "pointers")
        return {role + name: array for role, array in found.items()}
    x = [as_array(one, f"x{name}[{i}]") for i, one in enumerate(x)]
    if is_list(y):
        y = [as_array(one, f"y{name}[{i}]") for i, one in enumerate(y)]
    else:
        y = np.atleast_1d(as_array(y, f"y{name}"))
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


def _tests(make: Generator, size: int, config: ConfigDict) -> tuple:
    return _sampled(make, [config.test.seed, TEST, size], [size], config.test.examples)


def unpack(data: Any, config: ConfigDict) -> list[Row]:
    """A pair, or what a function makes at the first of `test.sizes`."""
    pair = _tests(data, config.test.sizes[0], config) if callable(data) else data
    if not is_list(pair) or len(pair) != 2:
        raise ValueError("give a path, a pair (x, y), or a function (rng, size) -> (x, y)")
    (rows,) = grouped(_by_size("", pair[0], pair[1], config)).values()
    return rows


def _validation_count(x: Any, y: Any, config: ConfigDict) -> int:
    """For a function, which has made this first validation example."""
    validation = config.validation
    count = max(config.test.examples, validation.examples)
    if not validation.reach:
        return count
    axes = (
        1 if is_graph(x) else max(1, np.ndim(y) or np.ndim(x) - (np.asarray(x).dtype.kind == "f"))
    )
    tested = max(config.test.sizes, default=0) / max(config.train.sizes)
    reach = max(validation.reach, math.ceil(tested**axes))
    return max(count, examples_needed(reach, 2**axes))  # both in trained examples' positions


def pack(x: Any, y: Any, val: Any, config: ConfigDict) -> dict[str, np.ndarray]:
    """What `fit` was given, as the arrays of a file. The data does not change with `seed`."""
    train = config.train
    if not callable(x) and not is_list(x):
        as_array(x, "x")  # what it is matters more than whether it has a y
    if callable(x) != (y is None):
        raise ValueError("give x and y, or else a function (rng, size) -> (x, y) alone")
    sets = {"": (x, y)}
    if callable(x):
        sets[""], val = _sampled(x, [train.seed, TRAIN], train.sizes, train.examples), val or x
        for size in config.test.sizes:
            sets[f"_size_{size}"] = _tests(x, size, config)
    if callable(val):
        size = validated_size(max(train.sizes))
        drawn = functools.partial(_sampled, val, [train.seed, VALIDATION], [size])
        (first,), (answer,) = drawn(1)
        val = drawn(_validation_count(first, answer, config))
    if val is not None:
        if not isinstance(val, tuple | list) or len(val) != 2:
            raise ValueError("val must be a pair (x, y), or a function (rng, size) -> (x, y)")
        sets["_val"] = tuple(val)
    return {
        key: array
        for name, pair in sets.items()
        for key, array in _by_size(name, *pair, config).items()
    }
