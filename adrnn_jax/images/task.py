"""A user's own labelled images as a task for the trainer."""

import collections
import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from flax import nnx
from PIL import Image

from adrnn_jax.base.animation import gif
from adrnn_jax.base.files import listed
from adrnn_jax.base.lazy import mapped, sample
from adrnn_jax.base.task import Facts, Requirements, Sets, Solved
from adrnn_jax.images.files import Labelled, read_splits
from adrnn_jax.images.keys import KEYS
from adrnn_jax.supervised import inference
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.examples import Example
from adrnn_jax.supervised.heads import LabelHead
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.stems import Stem
from adrnn_jax.supervised.task import Supervised
from adrnn_jax.vision.pictures import ORANGE, Rgb, Source, open_picture, tint

log = logging.getLogger("adrnn")
LONGEST_SIDE = 128  # unless `images.shape` says
SAMPLED = 100  # pictures, for their size


def _resized(picture: Image.Image, shape: Sequence[int]) -> Rgb:
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def _commonest_shape(pictures: Sequence[Labelled]) -> tuple[int, ...]:
    shapes: collections.Counter = collections.Counter()
    for picture in sample(pictures, SAMPLED):
        with contextlib.suppress(ValueError):  # it is named where it is used
            shapes[picture.open().size[::-1]] += 1
    if not shapes:
        raise ValueError(f"none of {SAMPLED} pictures opens; mend them")
    if (shrink := max(shape := shapes.most_common(1)[0][0]) / LONGEST_SIDE) > 1:
        shape = tuple(max(1, round(side / shrink)) for side in shape)
        log.warning("pictures are shrunk to %d × %d; images.shape sets another size", *shape)
    return shape


def _class_numbers(pictures: Sequence[Labelled], classes: Sequence[str]) -> dict[str, int]:
    numbers = {}
    for label in {picture.label for picture in pictures}:
        alike = [i for i, name in enumerate(classes) if name.casefold() == label.casefold()]
        if label not in classes and len(alike) != 1:
            raise ValueError(f"class {label!r} is not among the model's, {list(classes)!s:.200}")
        numbers[label] = classes.index(label) if label in classes else alike[0]
    return numbers


class Images(Supervised):
    config_keys = shared.KEYS | KEYS
    difficulty = "class"

    def found(self, key: str) -> Any:
        """As the data had it, or before that is read, as the config has it."""
        return self.facts.get(key, self.config.images[key])

    @property
    def input_shape(self) -> str:  # type: ignore[override]
        return "{}, {}, 3".format(*self.found("shape"))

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
        classes = len(self.found("classes") or "01")  # any number, until the data is read
        return LabelHead(features, readout.features, classes=classes, pool=readout.pool, rngs=rngs)

    def read(self, path: Path) -> Sets:
        return dict(read_splits(path, self.found("levels")))

    def identity(self, item: Labelled) -> tuple[np.ndarray, str]:
        return np.asarray(item.open()), item.label

    def survey(self, train: Sequence[Labelled], sets: Sets) -> Facts:
        # Numbers go in their own order, so that label 10 is logit 10.
        labels = sorted({x.label for x in train}, key=lambda x: (len(x) * x.isdecimal(), x))
        if len(classes := self.found("classes") or labels) < 2:
            raise ValueError(f"has only the class {classes[0]!r}; it needs two or more")
        shape = self.found("shape") or _commonest_shape(train)
        return {"classes": classes, "shape": shape, "levels": train[0].levels}

    def examples(self, items: Sequence[Labelled], training: bool) -> Sequence[Example]:
        numbers, shape = _class_numbers(items, self.found("classes")), self.found("shape")

        def example(picture: Labelled) -> Example:
            number = numbers[picture.label]
            return Example(_resized(picture.open(), shape), number, number, name=picture.name)

        return mapped(example, items)

    def describe(self, train: Sequence[Labelled], sets: Sets) -> str:
        numbers = _class_numbers(train, classes := self.found("classes"))
        counts = collections.Counter(classes[numbers[x.label]] for x in train)
        if absent := listed(name for name in classes if not counts[name]):
            log.warning("no picture of %s is trained on; add some, or set train.held_out=0", absent)
        return f"Classes in train: {listed(f'{name} ({counts[name]:,})' for name in classes)}"

    def thumbnail(self, example: Example) -> tuple[str, Rgb]:
        picture = Image.fromarray(example.x)
        picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        return f"{example.name} ({self.found('classes')[example.y]})", np.asarray(picture)

    def frame(self, image: np.ndarray, activity: np.ndarray) -> Rgb:
        glow = Image.fromarray(activity).resize(image.shape[1::-1], Image.Resampling.BILINEAR)
        return tint(image, np.asarray(glow) / 2, ORANGE)

    def solve(
        self, model: Network, source: Source, max_steps: int | None, **options: Any
    ) -> Solved:
        image = _resized(open_picture(source, levels=self.found("levels")), self.found("shape"))
        answer, search = self.watch(model, image, max_steps, **options)
        chances = scipy.special.softmax(answer.output)
        line = inference.stop_record(answer) | {
            "label": self.found("classes")[chances.argmax()],
            "probability": float(chances.max()),
        }
        return [(line, {"search.gif": gif([self.frame(image, x) for x in search.values()])})]
