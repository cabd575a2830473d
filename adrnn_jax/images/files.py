"""Labelled pictures, from a folder with a sub-folder for each class or from an `.npz`."""

import collections
import re
import unicodedata
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from adrnn_jax.vision.pictures import FAINTEST, open_picture

SPLITS = {
    "train": ("train", "training"),
    "validation": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}
ROLES = {
    "pictures": ("x", "images", "image", "imgs", "inputs", "data", "arr_0"),
    "labels": ("y", "labels", "label", "targets", "target", "arr_1"),
}
WHOLE = ""  # the split of a set that has none


class Labelled(NamedTuple):
    name: str
    label: str
    source: Path | np.ndarray

    def open(self) -> Image.Image:
        stored = isinstance(self.source, Path)
        return open_picture(self.source if stored else Image.fromarray(self.source))  # type: ignore[arg-type]


Splits = dict[str, Sequence[Labelled]]


def _meaning(table: dict[str, tuple[str, ...]], words: Sequence[str]) -> str:
    return next((key for key, names in table.items() if set(words) & set(names)), "")


def _visible(name: str) -> bool:
    return not name.startswith((".", "__"))


def _folders(folder: Path) -> list[Path]:
    """Without any workdir, whose pictures are not data."""
    inner = (path for path in sorted(folder.iterdir()) if path.is_dir() and _visible(path.name))
    return [path for path in inner if not (path / "config.json").exists()]


def _by_class(folder: Path, root: Path) -> list[Labelled]:
    readable = {end for end, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    return [
        Labelled(path.relative_to(root).as_posix(), unicodedata.normalize("NFC", inner.name), path)
        for inner in _folders(folder)
        for path in sorted(inner.rglob("*"))
        if path.suffix.lower() in readable and all(map(_visible, path.relative_to(inner).parts))
    ]


def _read_folder(folder: Path) -> Splits:
    parts = [(_meaning(SPLITS, [inner.name.lower()]), inner) for inner in _folders(folder)]
    splits: dict[str, list[Labelled]] = collections.defaultdict(list)
    for name, inner in parts:
        splits[name] += _by_class(inner, folder) if name else []
    if not splits["train"] and not splits["test"]:  # then "train" is a class, beside "car"
        splits = {WHOLE: _by_class(folder, folder)}
    return {name: found for name, found in splits.items() if found}


def _names(labels: np.ndarray, key: str) -> list[str]:
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all():
        labels = labels.argmax(1)
    if labels.dtype.kind == "f" and np.isfinite(labels).all() and (labels % 1 == 0).all():
        labels = labels.astype(int)
    if labels.ndim != 1 or labels.dtype.kind not in "biuSU":
        raise ValueError(f"{key} must hold one whole number or name for each picture")
    names = np.char.decode(labels, "utf-8") if labels.dtype.kind == "S" else labels.astype(str)
    return [unicodedata.normalize("NFC", name) for name in names.tolist()]


def _pixels(pictures: np.ndarray, key: str) -> np.ndarray:
    """The whole array has one range, so that a dark picture stays dark."""
    first_or_last = pictures.ndim == 4 and (
        pictures.shape[1] in (1, 3) or pictures.shape[3] in (1, 3, 4)
    )
    shaped = pictures.size and (pictures.ndim == 3 or first_or_last)
    if not shaped or pictures.dtype.kind not in "biuf":
        raise ValueError(f"{key} has shape {pictures.shape}; give (pictures, height, width[, 3])")
    if not 0 <= pictures.min() <= (most := pictures.max()) <= 255:
        raise ValueError(f"{key} must run from 0 to 1 or from 0 to 255, and not be centred")
    scaled = pictures * np.float32(255) if most < FAINTEST else pictures
    pixels = scaled.round().clip(0, 255).astype(np.uint8)
    pixels = (
        pixels if pixels.ndim == 3 or pixels.shape[3] in (1, 3, 4) else np.moveaxis(pixels, 1, 3)
    )
    return pixels[..., 0] if pixels.shape[3:] == (1,) else pixels


def _place(key: str) -> tuple[str, str]:
    """The split and the role of an array named as `x_train`, `trainImages` or `labels` is."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", key)]
    rest = "_".join(word for word in words if not _meaning(SPLITS, [word]))
    return _meaning(SPLITS, words), _meaning(ROLES, [rest])


def _read_arrays(file: Path) -> Splits:
    if not zipfile.is_zipfile(file):
        raise ValueError("not a folder or an .npz file")
    splits: Splits = {}
    with np.load(file) as stored:
        keys: dict[tuple[str, str], str] = {}
        for key in stored:
            place = _place(key)
            if place[1] and keys.setdefault(place, key) != key:
                raise ValueError(f"both {keys[place]} and {key} might be its {place[1]}; drop one")
        for split in dict.fromkeys(split for split, _ in keys):
            if (x := keys.get((split, "pictures"))) and (y := keys.get((split, "labels"))):
                pictures, labels = _pixels(stored[x], x), _names(stored[y], y)
                if len(pictures) != len(labels):
                    raise ValueError(f"{x} has {len(pictures)} rows, and {y} has {len(labels)}")
                names = (f"{x}[{i}]" for i in range(len(labels)))
                splits[split] = list(map(Labelled, names, labels, pictures))
            elif x and split:
                raise ValueError(f"{x} has no labels; add them, or drop it")
    return splits


def read_splits(path: Path) -> Splits:
    """By "train", "validation" and "test", or under `WHOLE`. No picture file is opened yet."""
    try:
        splits = _read_folder(path) if path.is_dir() else _read_arrays(path)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path}: {error}; see docs/formats.md") from error
    if not splits:
        wanted = "a sub-folder of pictures for each class, or arrays named images and labels"
        raise ValueError(f"{path}: has no labelled pictures; it needs {wanted}")
    return splits
