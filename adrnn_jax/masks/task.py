"""Pictures and their masks as a supervised task."""

import functools
import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx
from PIL import Image

from adrnn_jax.arrays.files import npy
from adrnn_jax.arrays.pictures import COLOURS
from adrnn_jax.base.animation import gif
from adrnn_jax.base.files import printable
from adrnn_jax.base.lazy import mapped
from adrnn_jax.base.task import Facts, Requirements, Sets, Solved
from adrnn_jax.masks import files
from adrnn_jax.masks.files import Pair
from adrnn_jax.masks.keys import KEYS
from adrnn_jax.masks.network import BlockHead, CentredStem, Segmenter
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.examples import TRAIN, Example
from adrnn_jax.supervised.inference import stop_record
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.task import Supervised
from adrnn_jax.vision.pictures import (
    FRAME_SIDE,
    Levels,
    Rgb,
    Source,
    levels_of,
    load_picture,
    open_picture,
    png,
)

KEPT_BYTES = 2**30  # of decoded examples, which a run would otherwise decode for every crop


def _example(pair: Pair, classes: Sequence[str], levels: Levels | None) -> Example:
    picture, mask = (
        np.asarray(open_picture(pair.picture, levels=levels)),
        files.read_mask(pair.mask),
    )
    if mask.shape != picture.shape[:2]:
        raise ValueError(
            f"{printable(pair.mask)}: is {mask.shape}, and its picture {picture.shape[:2]}; give "
            "both one size"
        )
    codes = [files.class_code(name) for name in classes]
    if len(unknown := np.setdiff1d(mask, codes)):
        raise ValueError(
            f"{printable(pair.mask)}: has the value {files.class_name(unknown[0])}, which training "
            f"does not; use only {', '.join(classes)}"
        )
    return Example(picture, np.searchsorted(codes, mask).astype(np.int8), max(mask.shape))


class Masks(Supervised):
    config_keys, network, held_out_name = shared.KEYS | KEYS, Segmenter, "validation"
    input_shape, difficulty, metric = "height, width, 3", "side (pixels)", "dice"

    @property
    def by_position(self) -> bool:  # type: ignore[override]
        return self.config.halting.by_position

    @property
    def classes(self) -> Sequence[str]:
        return self.facts.get("classes", ("0", "1"))  # any, until the data is read

    @property
    def rarest(self) -> int:
        name = self.facts.get("rarest")
        return self.classes.index(name) if name in self.classes else 0

    @property
    def block(self) -> int:
        return math.prod(layer[0] for layer in self.config.stem.layers)

    def requirements(self) -> Requirements:
        yield from super().requirements()
        train, masks = self.config.train, self.config.masks
        yield "train.data", bool(train.data), "a folder with the folders images and masks"
        yield "train.data_from", not train.data_from, "0, as there is no generator"
        yield "train.tie_turns", not self.ties_turns, "False; train.flips turns the pictures"
        yield "train.crop", train.crop % self.block == 0, f"a multiple of the stride, {self.block}"
        known = not self.facts or masks.rarest in (None, *self.classes)
        yield "masks.rarest", known, f"one of {', '.join(self.classes)}"

    def stem(self, rngs: nnx.Rngs) -> CentredStem:
        return CentredStem(3, self.config.stem.layers, rngs)

    def head(self, features: int, rngs: nnx.Rngs) -> BlockHead:
        weights = [1.0] * len(self.classes)
        weights[self.rarest] = self.config.objective.rarest_weight
        return BlockHead(features, tuple(weights), self.block, rngs)

    def read(self, path: Path) -> Sets:
        return dict(files.read_splits(path))

    def identity(self, item: Pair) -> tuple[np.ndarray, np.ndarray]:
        """The picture's own values, since the scale of the data is not yet known."""
        picture = load_picture(item.picture)
        values = picture if isinstance(picture, np.ndarray) else picture.convert("RGB")
        return np.asarray(values), files.read_mask(item.mask)

    def survey(self, train: Sequence[Pair], sets: Sets) -> Facts:
        """Every pair is read once, so that a bad one is refused now."""
        config, counts = self.config, files.count_classes(train)
        if len(counts) < 2:
            raise ValueError(f"its masks are {min(counts)} everywhere; mark a second class")
        levels = config.images.levels or levels_of(pair.picture for pair in train)
        read = functools.partial(_example, classes=list(counts), levels=levels)
        if (shortest := min(min(read(pair).y.shape) for pair in train)) < self.block:
            raise ValueError(f"a picture is under {self.block} pixels wide; remove it")
        for pair in itertools.chain(*sets.values()):
            read(pair)
        return {
            "classes": list(counts),
            "rarest": config.masks.rarest or min(counts, key=counts.__getitem__),
            "levels": levels,
            "crop": min(config.train.crop, shortest - shortest % self.block),
        }

    def examples(self, items: Sequence[Pair], training: bool) -> Sequence[Example]:
        read = functools.partial(_example, classes=self.classes, levels=self.facts.get("levels"))
        if not training:
            return mapped(read, items)
        kept, size = [], 0
        for example in map(read, items):
            if (size := size + example.x.nbytes + example.y.nbytes) > KEPT_BYTES:
                return mapped(read, items)
            kept.append(example)
        return kept

    def describe(self, train: Sequence[Pair], sets: Sets) -> str:
        counts = files.count_classes(train)
        classes = ", ".join(f"{name} ({counts.get(name, 0):,})" for name in self.classes)
        return f"Classes, with their pixels: {classes}; dice is that of {self.classes[self.rarest]}"

    def training_examples(self, step: int, rows: range, *arguments: Any) -> list[Example]:
        def cropped(row: int, example: Example) -> Example:
            rng, side = np.random.default_rng([self.config.seed, TRAIN, step, row]), crop
            top, left = rng.integers(np.array(example.y.shape) - side + 1)
            x, y = (array[top : top + side, left : left + side] for array in example[:2])
            if train.flips:
                turns, flip = int(rng.integers(4)), rng.choice([1, -1])
                x, y = (np.rot90(array[::flip], turns) for array in (x, y))
            return example._replace(x=x, y=y)

        train, crop = self.config.train, self.facts["crop"]
        return list(map(cropped, rows, super().training_examples(step, rows, *arguments)))

    def record(self, model: Network, logits: np.ndarray, example: Example) -> dict[str, Any]:
        logits = logits[: example.y.shape[0], : example.y.shape[1]]
        found, true = logits.argmax(-1) == self.rarest, example.y == self.rarest
        counts = {"_both": (found & true).sum(), "_found": found.sum(), "_true": true.sum()}
        return super().record(model, logits, example) | counts

    def summarise(self, records: Sequence[dict]) -> dict[str, float]:
        """Dice is over all pixels at once, as a picture without the class has none of its own."""
        both, found, true = (sum(x[key] for x in records) for key in ("_both", "_found", "_true"))
        nothing_to_find = all(x["reason"] != "nan" for x in records)
        return {"dice": 2 * both / (found + true) if found + true else float(nothing_to_find)}

    def frame(self, x: np.ndarray, activity: np.ndarray) -> Rgb:
        """The rarest class is orange, and the next keeps the picture's own colours."""
        picture = Image.fromarray(x)
        picture.thumbnail((FRAME_SIDE, FRAME_SIDE))
        places = np.rint(activity * (len(self.classes) - 1)).astype(np.uint8)
        places = Image.fromarray(places).resize(picture.size, Image.Resampling.NEAREST)
        after = (np.asarray(places, int) - self.rarest) % len(self.classes)
        colours = np.take(COLOURS, np.maximum(after - 1, 0), 0, mode="wrap")
        blended = (np.asarray(picture) + colours) // 2
        return np.where((after == 1)[..., None], np.asarray(picture), blended).astype(np.uint8)

    def solve(
        self, model: Network, source: Source, max_steps: int | None, **options: Any
    ) -> Solved:
        x = np.asarray(open_picture(source, levels=self.facts.get("levels")))
        answer, search = self.watch(model, x, max_steps, **options)
        y = files.painted(answer.output[: x.shape[0], : x.shape[1]].argmax(-1), self.classes)
        frames = [self.frame(x, activity) for activity in search.values()]
        written = {"answer.npy": npy(y), "mask.png": png(y), "search.gif": gif(frames)}
        if self.by_position:
            written["steps.png"] = png(self.steps_picture(answer))
        return [(stop_record(answer) | {"shape": list(x.shape[:2]), "y": y}, written)]
