"""Read PathFinder folders: `imgs/B/sample_I.png`, listed in the tables `metadata/B.npy`."""

from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from adrnn_jax.vision import Example, Lazy

FOLDER, FILE, LABEL, LENGTH = 0, 1, 3, 5  # columns of a table


def read_picture(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as image:
            return np.asarray(image.convert("L"))[..., None]
    except (OSError, UnidentifiedImageError) as error:
        raise ValueError(f"{path}: not a readable picture ({error}); save it as PNG") from error


def _read_table(path: Path) -> list[tuple[Path, int, int]]:
    try:
        rows = np.load(path).astype(str)
        return [(Path(r[FOLDER], r[FILE]), int(r[LABEL]), int(r[LENGTH])) for r in rows]
    except (ValueError, IndexError, EOFError) as error:
        raise ValueError(f"{path}: not a PathFinder table ({error}); see docs/formats.md") from error


def read_folder(folder: Path) -> Lazy:
    tables = sorted(folder.glob("metadata/*.npy"))
    rows = [row for table in tables for row in _read_table(table)]
    if not rows:
        raise ValueError(f"{folder}: no PathFinder images; name a folder with imgs/ and metadata/")
    return Lazy(len(rows), lambda i: Example(read_picture(folder / rows[i][0]), *rows[i][1:]))
