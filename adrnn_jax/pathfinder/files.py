"""Read PathFinder folders: `imgs/B/sample_I.png`, listed in the tables `metadata/B.npy`."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import numpy as np

from adrnn_jax.base.lazy import Lazy
from adrnn_jax.pathfinder import pictures
from adrnn_jax.supervised.examples import Example

FOLDER, FILE, LABEL, LENGTH = 0, 1, 3, 5  # columns of a table


@functools.lru_cache(8)
def _rows(path: Path, version: int) -> Any:
    """The original's tables are arrays. The Long Range Arena's are text under the same name."""
    with path.open("rb") as file:
        binary = file.read(6) == np.lib.format.MAGIC_PREFIX
    try:
        if binary:
            rows = np.load(path, mmap_mode="r")
        else:
            rows = [
                line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip()
            ]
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
    """Only a count of each table is held, so the size of a set costs no memory."""
    tables = sorted(folder.glob("metadata/[!.]*.npy"))
    tables = [table for table in tables if table.stem.lower() != "combined"] or tables  # a repeat
    starts = np.cumsum([0, *(len(_table(table)) for table in tables)])
    if not starts[-1]:
        raise ValueError(f"{folder}: no PathFinder images; name a folder with imgs/ and metadata/")
    zooms: dict[tuple[int, ...], float] = {}  # pictures of one size in a set share a scale

    def example(index: int) -> Example:
        which = int(np.searchsorted(starts, index, "right")) - 1
        row = np.asarray(_table(tables[which])[index - starts[which]]).astype(str)
        if len(row) <= LENGTH or row[LABEL] not in ("0", "1") or not row[LENGTH].isdecimal():
            raise ValueError(
                f"{tables[which]}: row {index - starts[which] + 1} has no label or length"
            )
        ink = pictures.read_ink(path := folder / row[FOLDER] / row[FILE])
        if ink.shape not in zooms:
            zooms[ink.shape] = pictures.zoom_for(ink, path)
        return Example(pictures.zoomed(ink, zooms[ink.shape]), int(row[LABEL]), int(row[LENGTH]))

    examples = Lazy(int(starts[-1]), example)
    with contextlib.suppress(ValueError):  # whoever reads it next will say so
        examples[0]  # the first sets the scale, in whatever order the rest are read
    return examples
