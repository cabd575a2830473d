"""Read maze sets: `inputs` and `solutions`, as two `.npy` files in a folder or in one `.npz`."""

import zipfile
from pathlib import Path

import numpy as np

from adrnn_jax.base.files import unused_files, warn_unused
from adrnn_jax.base.lazy import Lazy
from adrnn_jax.supervised.examples import Example

NAMES = ("inputs", "solutions")


def example(image: np.ndarray, route: np.ndarray) -> Example:
    """From arrays of any type whose values are zero or not. A block is four pixels."""
    return Example(np.uint8(255) * (image > 0), route > 0, int(np.count_nonzero(route)) // 4)


def _arrays(path: Path) -> list[np.ndarray]:
    if path.is_dir():  # mapped, so that a set of any size costs no memory
        files = [path / f"{name}.npy" for name in NAMES]
        arrays, unused = [np.load(file, mmap_mode="r") for file in files], unused_files(path, files)
    else:
        with np.load(path) as stored:
            arrays, unused = [stored[x] for x in NAMES], [x for x in stored if x not in NAMES]
    warn_unused(path, unused, "as neither inputs nor solutions")
    return arrays


def read_set(path: Path) -> Lazy:
    try:
        inputs, solutions = _arrays(path)
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{path}: not a maze set ({error}); give an .npz of inputs and solutions, "
            "or a folder with inputs.npy and solutions.npy"
        ) from error
    shape = solutions.shape
    if len(shape) != 3 or inputs.shape != (shape[0], 3, *shape[1:]) or not shape[0]:
        raise ValueError(
            f"{path}: holds shapes {inputs.shape} and {shape}; they must be (N, 3, H, W) and "
            "(N, H, W), with at least one maze"
        )
    if any(side % 2 or side < 8 for side in shape[1:]):
        raise ValueError(f"{path}: pictures are {shape[1:]}; a maze of size n is 2n + 6 pixels")

    return Lazy(len(inputs), lambda i: example(inputs[i].transpose(1, 2, 0), solutions[i]))
