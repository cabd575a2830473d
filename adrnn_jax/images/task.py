"""A user's own labelled images as a task for the trainer."""

import collections
import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy
from flax import nnx
from PIL import Image

from adrnn_jax.base.animation import gif
from adrnn_jax.base.lazy import Lazy
from adrnn_jax.images.files import WHOLE, Labelled, read_splits
from adrnn_jax.images.keys import KEYS
from adrnn_jax.presets import Settings
from adrnn_jax.supervised import inference
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.examples import Example
from adrnn_jax.supervised.heads import LabelHead
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.stems import Stem
from adrnn_jax.supervised.task import Requirements, Supervised
from adrnn_jax.vision.pictures import ORANGE, Rgb, Source, open_picture, tint

log = logging.getLogger("adrnn")
LONGEST_SIDE = 128  # unless `images.shape` says
MOST_TRIED = 100  # pictures, for one that opens


def _resized(picture: Image.Image, shape: Sequence[int]) -> Rgb:
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def _first_shape(pictures: Sequence[Labelled]) -> tuple[int, ...]:
    for picture in pictures[:MOST_TRIED]:
        try:
            width, height = picture.open().size
        except ValueError as error:
            unreadable = error
            continue
        if (shrink := max(height, width) / LONGEST_SIDE) <= 1:
            return height, width
        shape = tuple(max(1, round(side / shrink)) for side in (height, width))
        log.warning("pictures are shrunk to %d × %d; images.shape sets another size", *shape)
        return shape
    raise unreadable


def _examples(pictures: Sequence[Labelled], classes: Sequence[str], shape: Sequence[int]) -> Lazy:
    numbers = {}
    for label in {picture.label for picture in pictures}:
        alike = [i for i, name in enumerate(classes) if name.casefold() == label.casefold()]
        if label not in classes and len(alike) != 1:
            raise ValueError(f"class {label!r} is not among the model's, {list(classes)!s:.200}")
        numbers[label] = classes.index(label) if label in classes else alike[0]

    def example(index: int) -> Example:
        picture, number = pictures[index], numbers[pictures[index].label]
        return Example(_resized(picture.open(), shape), number, number, name=picture.name)

    return Lazy(len(pictures), example)


def _shuffled(pictures: Sequence[Labelled]) -> list[Labelled]:
    """The same for every seed, so that all runs hold out the same pictures."""
    return [pictures[i] for i in np.random.default_rng(0).permutation(len(pictures))]


def _hold_out(pictures: Sequence[Labelled], share: float) -> tuple[list[Labelled], list[Labelled]]:
    """Each class keeps at least one picture to train on."""
    counts = collections.Counter(picture.label for picture in pictures)
    wanted = {label: min(math.ceil(share * n), n - 1) for label, n in counts.items()}
    kept: list[Labelled] = []
    held: list[Labelled] = []
    for picture in _shuffled(pictures):
        wanted[picture.label] -= 1
        (kept if wanted[picture.label] < 0 else held).append(picture)
    return kept, held


class Images(Supervised):
    config_keys = shared.KEYS | KEYS
    difficulty = "class"

    @property
    def input_shape(self) -> str:  # type: ignore[override]
        return "{}, {}, 3".format(*self.config.images.shape)

    def requirements(self) -> Requirements:
        yield from super().requirements()
        classes, shape = self.config.images.classes, self.config.images.shape
        distinct = classes is None or len(set(classes)) == len(classes) > 1
        yield "images.classes", distinct, "two or more names, each given once"
        yield "images.shape", shape is None or len(shape) == 2, "a height and a width"
        levels = self.config.images.levels or (0, 1)
        yield "images.levels", len(levels) == 2 and levels[0] < levels[1], "two rising numbers"
        data = "a folder with a sub-folder for each class, or an .npz of images and labels"
        yield "train.data", bool(self.config.train.data), data
        yield "train.data_from", not self.config.train.data_from, "0, as there is no generator"

    def stem(self, rngs: nnx.Rngs) -> Stem:
        return Stem(3, self.config.stem.layers, rngs)

    def head(self, features: int, rngs: nnx.Rngs) -> LabelHead:
        readout = self.config.readout
        classes = len(self.config.images.classes or "01")  # any number, until the data is read
        return LabelHead(features, readout.features, classes=classes, pool=readout.pool, rngs=rngs)

    def split(self, path: Path) -> tuple[Settings, Sequence, dict[str, Sequence]]:
        config, splits = self.config, read_splits(path, self.config.images.levels)
        if not (train := splits.pop("train", None) or splits.pop(WHOLE, None)):
            raise ValueError(f"{path}: has a {next(iter(splits))} split, but none to train on")
        # Numbers go in their own order, so that label 10 is logit 10.
        found = sorted({x.label for x in train}, key=lambda x: (len(x) * x.isdecimal(), x))
        classes = tuple(config.images.classes or found)
        if len(classes) < 2:
            raise ValueError(f"{path}: has only the class {classes[0]!r}; it needs two or more")
        shape = tuple(config.images.shape or _first_shape(train))
        if not splits:
            train, splits["held out"] = _hold_out(train, config.train.held_out)
        tests: dict[str, Sequence] = {
            name: _examples(_shuffled(pictures)[: config.test.examples], classes, shape)
            for name, pictures in splits.items()
        }
        if not all(tests.values()):
            raise ValueError(f"{path}: has one picture of each class, which leaves none to test")
        settings = {
            "images.classes": classes,
            "images.shape": shape,
            "images.levels": train[0].levels,
        }
        return settings, _examples(_shuffled(train), classes, shape), tests

    def read(self, path: Path) -> Lazy:
        images = self.config.images
        splits = read_splits(path, images.levels)
        name = next(name for name in ("test", "validation", WHOLE, "train") if name in splits)
        return _examples(splits[name], images.classes, images.shape)

    def thumbnail(self, example: Example) -> tuple[str, Rgb]:
        picture = Image.fromarray(example.x)
        picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        return f"{example.name} ({self.config.images.classes[example.y]})", np.asarray(picture)

    def frame(self, image: np.ndarray, activity: np.ndarray) -> Rgb:
        glow = Image.fromarray(activity).resize(image.shape[1::-1], Image.Resampling.BILINEAR)
        return tint(image, np.asarray(glow) / 2, ORANGE)

    def solve(
        self, model: Network, source: Source, max_steps: int | None, threshold: float | None = None
    ) -> list[tuple[dict, dict]]:
        images = self.config.images
        image = _resized(open_picture(source, levels=images.levels), images.shape)
        answer, search = self.watch(model, image, max_steps, threshold=threshold)
        chances = scipy.special.softmax(answer.output)
        line = inference.stop_record(answer) | {
            "label": self.config.images.classes[chances.argmax()],
            "probability": float(chances.max()),
        }
        return [(line, {"search.gif": gif([self.frame(image, x) for x in search.values()])})]
