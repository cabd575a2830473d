"""Read PathFinder folders: `imgs/B/sample_I.png`, listed in the tables `metadata/B.npy`."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from adrnn_jax.base.files import read_text, unused_files, warn_unused
from adrnn_jax.base.lazy import Lazy
from adrnn_jax.pathfinder import pictures
from adrnn_jax.supervised.examples import Example

FOLDER, FILE, LABEL, LENGTH = 0, 1, 3, 5  # columns of a table


class Listed(NamedTuple):
    """A row of a table. Its picture is decoded only by `example()`."""

    path: Path
    label: int
    example: Callable[[], Example]


@functools.lru_cache(8)
def _rows(path: Path, version: int) -> Any:
    """The original's tables are arrays. The Long Range Arena's are text under the same name."""
    with path.open("rb") as file:
        binary = file.read(6) == np.lib.format.MAGIC_PREFIX
    try:
        if binary:
            rows = np.load(path, mmap_mode="r")
        else:
            rows = [line.split() for line in read_text(path).splitlines() if line.strip()]
        for row in rows[:1]:
            int(row[LABEL]), int(row[LENGTH])
    except (ValueError, IndexError, EOFError) as error:
        raise ValueError(
            f"{path}: not a PathFinder table ({error}); see docs/formats.md"
        ) from error
    return rows


def _table(path: Path) -> Any:
    return _rows(path, path.stat().st_mtime_ns)


def read_folder(folder: Path) -> Lazy:
    """Of `Listed` rows. Only a count of each table is kept, so a large set costs no memory."""
    tables = sorted(folder.glob("metadata/[!.]*.npy"))
    tables = [table for table in tables if table.stem.lower() != "combined"] or tables  # a repeat
    starts = np.cumsum([0, *(len(_table(table)) for table in tables)])
    if not starts[-1]:
        raise ValueError(f"{folder}: no PathFinder images; name a folder with imgs/ and metadata/")
    zooms: dict[tuple[int, ...], float] = {}  # pictures of one size in a set share a scale

    def example(path: Path, label: int, length: int) -> Example:
        if (ink := pictures.read_ink(path)).shape not in zooms:
            zooms[ink.shape] = pictures.zoom_for(ink, path)
        return Example(pictures.zoomed(ink, zooms[ink.shape]), label, length)

    def listed(index: int) -> Listed:
        which = int(np.searchsorted(starts, index, "right")) - 1
        row = np.asarray(_table(tables[which])[index - starts[which]]).astype(str)
        if len(row) <= LENGTH or row[LABEL] not in ("0", "1") or not row[LENGTH].isdecimal():
            raise ValueError(
                f"{tables[which]}: row {index - starts[which] + 1} has no label or length"
            )
        path, label = folder / row[FOLDER] / row[FILE], int(row[LABEL])
        return Listed(path, label, functools.partial(example, path, label, int(row[LENGTH])))

    used = list(tables)
    for index in range(starts[-1]):
        with contextlib.suppress(ValueError):  # whoever reads it next will say so
            used.append(listed(index).path)
    warn_unused(folder, unused_files(folder, used), "as in no table")
    with contextlib.suppress(ValueError):
        listed(0).example()  # the first sets the scale, in whatever order the rest are read
    return Lazy(int(starts[-1]), listed)
