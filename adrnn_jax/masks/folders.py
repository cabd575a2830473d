"""Find the pictures in a user's folder, and pair each with its mask."""

import collections
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from adrnn_jax.base.files import listed, printable, unused_files, warn_unused
from adrnn_jax.base.task import UNNAMED
from adrnn_jax.images.files import SPLITS, folders_in, pictures_in, split_named
from adrnn_jax.vision.tiff import Page, pages_of

# A folder's name, in lower case and without a split's name. `train` may lie beside `train_masks`.
NAMES = {
    "images": re.compile(r"((jpeg)?image|img|picture|photo|input|)s?(dir)?"),
    "masks": re.compile(
        r"(mask|label|ann|annot|annotation|gt|groundtruth|seg|segmentation(class(png)?)?|target)"
        r"s?(dir)?"
    ),
}
DOUBTFUL = "mask"  # in DRIVE and its like, the field of view
SPLIT_OF = {word: split for split, words in SPLITS.items() for word in words}
SPLIT = re.compile("|".join(sorted(SPLIT_OF, key=len, reverse=True)))
ENDING = re.compile(r"[ _.-](mask|label|image|img)$")

Chosen = dict[str, str | None]  # the folder that the user named for "images", and for "masks"


class Pair(NamedTuple):
    picture: Page
    mask: Page


def _role(folder: Path) -> tuple[str | None, str]:
    """What its name says that it holds, and of which split."""
    name = re.sub(r"[\W_]", "", folder.name.casefold())
    role = next((x for x, names in NAMES.items() if names.fullmatch(SPLIT.sub("", name, 1))), None)
    return role, SPLIT_OF[word[0]] if (word := SPLIT.search(name)) else UNNAMED


def _pick(role: str, folders: list[Path], unknown: list[Path]) -> Path:
    """The one that has the role's own name, or else the only one that can have the role."""
    if plain := [x for x in folders if x.name.casefold() == role]:
        return plain[0]
    if len(rivals := folders + unknown * (folders[0].name.casefold() == DOUBTFUL)) > 1:
        raise ValueError(
            f"{printable(rivals[0].parent)}: the {role} may be in any of "
            f"{listed(printable(x.name) for x in sorted(rivals))}; name one as masks.{role}"
        )
    return folders[0]


def _folder_pairs(parent: Path, chosen: Chosen) -> Iterator[tuple[str, Path, Path]]:
    """The split that their names give, a folder of pictures, and that of their masks."""
    found = collections.defaultdict(list)
    for folder in filter(pictures_in, folders_in(parent)):
        found[_role(folder)].append(folder)
    for role, name in chosen.items():
        if name:
            found[role, UNNAMED] = [parent / name] * (parent / name).is_dir()
    for split in [UNNAMED] if any(chosen.values()) else [UNNAMED, *SPLITS]:
        if all(found[role, split] for role in NAMES):
            images, masks = (
                _pick(role, found[role, split], [] if chosen[role] else found[None, split])
                for role in NAMES
            )
            yield split, images, masks


def _by_split(folder: Path, paths: Collection[Path], below: bool) -> dict[str, dict[str, Path]]:
    """Each file by its name, under the split that the folder `below` this one names."""
    found: dict[str, dict[str, Path]] = collections.defaultdict(dict)
    for path in paths:
        first, *rest = parts = path.relative_to(folder).with_suffix("").parts
        split = SPLIT_OF.get(first.casefold(), UNNAMED) if below and rest else UNNAMED
        name = ENDING.sub("", "/".join(rest if split else parts).casefold())
        if (other := found[split].setdefault(name, path)) != path:
            raise ValueError(f"{printable(other)} and {printable(path)} share a name; remove one")
    return found


def _shared_start(names: list[list[str]]) -> int:
    columns = zip(*names, strict=False)
    return len(list(itertools.takewhile(lambda words: len(set(words)) == 1, columns)))


def _own_parts(files: dict[str, Path]) -> dict[str, Path]:
    """By their names without the words that all start or end with, as `21_manual1` does."""
    words = [re.findall(r"\d+|[^\W\d_]+", name) for name in files]
    start, end = _shared_start(words), _shared_start([x[::-1] for x in words])
    names = (" ".join(x[start : len(x) - end]) for x in words)
    own = dict(zip(names, files.values(), strict=True))
    return own if len(own) == len(files) else files


def _pairs(pictures: dict[str, Path], masks: dict[str, Path]) -> Iterator[Pair]:
    if pictures and pictures.keys().isdisjoint(masks):
        pictures, masks = _own_parts(pictures), _own_parts(masks)
    if alone := pictures.keys() ^ masks.keys():
        lacks = "mask" if min(alone) in pictures else "picture"
        path = printable((pictures | masks)[min(alone)])
        raise ValueError(f"{path}: has no {lacks} of the same name; add one, or remove it")
    for name in sorted(pictures):
        ours, theirs = pages_of(pictures[name]), pages_of(masks[name])
        if len(ours) != len(theirs):
            raise ValueError(
                f"{printable(masks[name])}: has {len(theirs)} pages, and its picture {len(ours)}; "
                "give each page a mask"
            )
        yield from map(Pair, ours, theirs)


def _sets(root: Path, chosen: Chosen) -> dict[str, list[Pair]]:
    sets: dict[str, list[Pair]] = collections.defaultdict(list)
    for parent in [root, *folders_in(root)]:
        above = UNNAMED if parent == root else split_named(parent)
        other = UNNAMED if parent == root else printable(parent.name)
        for beside, images, masks in _folder_pairs(parent, chosen):
            drawn, named = pictures_in(masks), above or beside
            pictures = _by_split(images, sorted({*pictures_in(images)} - {*drawn}), not named)
            # A split with no masks at all, as a contest's test set, is left out.
            for below, files in _by_split(masks, drawn, not named).items() if pictures else ():
                sets[named or below or other] += _pairs(pictures[below], files)
    return sets


def read_splits(root: Path, *choices: Chosen) -> dict[str, list[Pair]]:
    """By "train", "validation" and "test", or under `UNNAMED`: for the first choice that fits."""
    if not root.is_dir():
        raise ValueError(f"{root}: is a file; give the folder that holds the images and the masks")
    if not (sets := next(filter(None, (_sets(root, chosen) for chosen in choices)), None)):
        folders = (x for outer in folders_in(root) for x in (outer, *folders_in(outer)))
        names = sorted((x.relative_to(root) for x in folders), key=lambda x: len(x.parts))
        raise ValueError(
            f"{root}: has no pictures with masks in its folders "
            f"({listed(map(printable, names)) or 'it has none'}); put them in two, named images "
            "and masks, or give those folders' names as masks.images and masks.masks"
        )
    used = [page.path for pairs in sets.values() for pair in pairs for page in pair]
    warn_unused(root, unused_files(root, used), "as no picture with a mask")
    if len(sets) == 1 and not sets.keys() & SPLITS:  # a folder that only wraps the data
        return {UNNAMED: next(iter(sets.values()))}
    return dict(sets)
