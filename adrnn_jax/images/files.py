"""Labelled pictures, from a folder with a sub-folder for each class or from an `.npz`."""

import mimetypes
import re
import unicodedata
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from adrnn_jax.base.files import LITTER, is_workdir, printable, unused_files, warn_unused
from adrnn_jax.base.task import UNNAMED
from adrnn_jax.vision.pictures import (
    FAINTEST,
    Levels,
    eight_bits,
    levels_of,
    load_picture,
    open_picture,
    white_above,
)

SPLITS = {
    "train": ("train", "training"),
    "validation": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}
ROLES = {
    "pictures": ("x", "images", "image", "imgs", "inputs", "data", "arr_0"),
    "labels": ("y", "labels", "label", "targets", "target", "arr_1"),
}
FILLERS = {"set", "data", "dataset", "split", "images", "imgs"}  # as in training_set
# Pictures that Pillow cannot open, and that `mimetypes` may not know.
FOREIGN = {".heic", ".heif", ".jxl", ".dcm", ".nii", ".dng", ".cr2", ".nef", ".arw", ".exr"}


class Labelled(NamedTuple):
    name: str
    label: str
    source: Path | np.ndarray
    levels: Levels | None = None  # of its data set, if that is not 8-bit

    def open(self) -> Image.Image:
        if isinstance(self.source, Path):
            return open_picture(self.source, levels=self.levels)
        return open_picture(Image.fromarray(self.source))


Splits = dict[str, Sequence[Labelled]]


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)]


def _meaning(table: dict[str, tuple[str, ...]], words: Sequence[str]) -> str:
    return next((key for key, names in table.items() if set(words) & set(names)), "")


def split_named(folder: Path) -> str:
    return _meaning(SPLITS, _words(folder.name))


def _only_a_split(folder: Path) -> bool:
    """Whether its name says no more, as `training_set` does, and `bullet_train` does not."""
    words = [word for word in _words(folder.name) if word not in FILLERS]
    return len(words) == 1 and bool(split_named(folder))


def folders_in(folder: Path) -> list[Path]:
    """Without any workdir, whose pictures are not data."""
    inner = (x for x in sorted(folder.iterdir()) if x.is_dir() and not x.name.startswith(LITTER))
    return [path for path in inner if not is_workdir(path)]


def pictures_in(folder: Path) -> list[Path]:
    """At any depth, with those of a kind that cannot be opened, so that none goes unremarked."""
    known = {end for end, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    known |= FOREIGN | {end for end, kind in mimetypes.types_map.items() if "image/" in kind}
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in known
        and not any(part.startswith(LITTER) for part in path.relative_to(folder).parts)
    ]


def _listed(paths: Sequence[Path], root: Path) -> str:
    names = [printable(path.relative_to(root).as_posix()) for path in paths[:5]]
    return ", ".join(names) + f" and {len(paths) - 5:,} more" * (len(paths) > 5)


def _by_class(folder: Path, root: Path) -> list[Labelled]:
    readable = {end for end, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    found = []
    for inner in folders_in(folder):
        label = unicodedata.normalize("NFC", printable(inner.name))
        if paths := pictures_in(inner):
            _check_one_opens(label, paths)
        for path in (path for path in paths if path.suffix.lower() in readable):
            found.append(Labelled(printable(path.relative_to(root).as_posix()), label, path))
    return found


def _check_one_opens(label: str, paths: Sequence[Path]) -> None:
    for path in paths:
        try:
            load_picture(path)
        except ValueError as error:
            cause = error
        else:
            return
    raise ValueError(f"no picture of the class {label!r} opens, such as {cause}")


def _split_folders(root: Path) -> dict[str, list[Path]]:
    """The folders that are splits, or none if they are classes. A class may be named `train`."""
    classes = {}  # that each folder with pictures would have, as a split
    for folder in folders_in(root):
        if paths := pictures_in(folder):
            inside = (path.relative_to(folder).parts for path in paths)
            classes[folder] = {parts[0].casefold() for parts in inside if parts[1:]}
    plain = {split_named(x) for x in classes if _only_a_split(x)}
    named = [x for x in classes if _only_a_split(x) or split_named(x) not in {*plain, ""}]
    others, nested = [x for x in classes if x not in named], [x for x in named if classes[x]]
    kinds = set(map(split_named, nested))
    if not nested and not others and len(set(map(split_named, named))) > 1:
        raise ValueError(
            f"{_listed(named, root)} are splits; give each a sub-folder for each class"
        )
    if not nested or (others and len(kinds) == 1 and not any(map(_only_a_split, nested))):
        return {}
    if others and (len(kinds) == 1 or not set.intersection(*(classes[x] for x in nested))):
        raise ValueError(
            f"{_listed(nested, root)} may be a split, or a class beside {_listed(others, root)}; "
            "move the others away if it is a split, or else move all into a new folder named train"
        )
    return {
        kind: [x for x in nested if split_named(x) == kind] for kind in map(split_named, nested)
    }


def _read_folder(root: Path, levels: Levels | None) -> Splits:
    splits = {
        name: [picture for folder in folders for picture in _by_class(folder, root)]
        for name, folders in (_split_folders(root) or {UNNAMED: [root]}).items()
    }
    sources = [x.source for x in splits.get("train") or next(iter(splits.values()))]
    levels = levels or levels_of(sources)
    used = [x.source for found in splits.values() for x in found if isinstance(x.source, Path)]
    if used:
        warn_unused(root, unused_files(root, used), "as no readable picture in a class's folder")
    return {
        name: [picture._replace(levels=levels) for picture in found]
        for name, found in splits.items()
        if found
    }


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


def _colours_last(pictures: np.ndarray, key: str) -> np.ndarray:
    first_or_last = pictures.ndim == 4 and (
        pictures.shape[1] in (1, 3) or pictures.shape[3] in (1, 3, 4)
    )
    shaped = pictures.size and (pictures.ndim == 3 or first_or_last)
    if not shaped or pictures.dtype.kind not in "biuf":
        raise ValueError(f"{key} has shape {pictures.shape}; give (pictures, height, width[, 3])")
    if not 0 <= pictures.min() <= pictures.max() < np.inf:
        raise ValueError(f"{key} must run from 0 to 1 or from 0 to 255, and not be centred")
    if pictures.ndim == 4 and pictures.shape[3] not in (1, 3, 4):
        pictures = np.moveaxis(pictures, 1, 3)
    return pictures[..., 0] if pictures.shape[3:] == (1,) else pictures


def _scaled(
    splits: dict[str, np.ndarray], levels: Levels | None
) -> tuple[dict[str, np.ndarray], Levels | None]:
    """The splits of one type share one scale, so that a dark picture stays dark.

    Also the levels, if one picture's type would not tell them.
    """
    scaled = {}
    for split, pictures in splits.items():
        most = max(float(x.max()) for x in splits.values() if x.dtype == pictures.dtype)
        white = 1 if most < FAINTEST else max(255, white_above(most))
        in_bytes = pictures.dtype == np.uint8
        if white > 255 or pictures.dtype == np.uint16 or (in_bytes and white == 1):
            levels = levels or (0.0, float(white))
        scaled[split] = eight_bits(pictures, levels if levels and not in_bytes else (0, white))
    return scaled, levels


def _place(key: str) -> tuple[str, str]:
    """The split and the role of an array named as `x_train`, `trainImages` or `labels` is."""
    words = _words(key)
    rest = "_".join(word for word in words if not _meaning(SPLITS, [word]))
    return _meaning(SPLITS, words), _meaning(ROLES, [rest])


def _read_arrays(file: Path, levels: Levels | None) -> Splits:
    if not zipfile.is_zipfile(file):
        raise ValueError("not a folder or an .npz file")
    pictures, labels = {}, {}
    with np.load(file) as stored:
        keys: dict[tuple[str, str], str] = {}
        for key in stored:
            place = _place(key)
            if place[1] and keys.setdefault(place, key) != key:
                raise ValueError(f"both {keys[place]} and {key} might be its {place[1]}; drop one")
        for split in dict.fromkeys(split for split, _ in keys):
            if (x := keys.get((split, "pictures"))) and (y := keys.get((split, "labels"))):
                pictures[split], labels[split] = _colours_last(stored[x], x), _names(stored[y], y)
                if (rows := len(pictures[split])) != len(labels[split]):
                    raise ValueError(f"{x} has {rows} rows, and {y} has {len(labels[split])}")
            elif x and split:
                raise ValueError(f"{x} has no labels; add them, or drop it")
        used = {keys[split, role] for split in pictures for role in ROLES}
        if used:
            warn_unused(file, (x for x in stored if x not in used), "as no pictures with labels")
    pictures, levels = _scaled(pictures, levels)
    return {
        split: [
            Labelled(f"{keys[split, 'pictures']}[{i}]", label, pictures[split][i], levels)
            for i, label in enumerate(names)
        ]
        for split, names in labels.items()
    }


def read_splits(path: Path, levels: Levels | None = None) -> Splits:
    """By "train", "validation" and "test", or under `UNNAMED`.

    Pictures that are not 8-bit share one scale: `levels`, which a trained model has, or else the
    data's own. A file's pixels are read when it is opened.
    """
    try:
        splits = (_read_folder if path.is_dir() else _read_arrays)(path, levels)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path}: {error}; see docs/images.md") from error
    if not splits:
        wanted = "a sub-folder of pictures for each class, or arrays named images and labels"
        raise ValueError(f"{path}: has no labelled pictures; it needs {wanted}")
    return splits
