"""Pictures and their masks as a supervised task."""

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
from adrnn_jax.base.lazy import Lazy
from adrnn_jax.images.files import WHOLE
from adrnn_jax.masks import files
from adrnn_jax.masks.files import Pair
from adrnn_jax.masks.keys import KEYS
from adrnn_jax.masks.network import BlockHead, CentredStem, Segmenter
from adrnn_jax.presets import Settings
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.examples import TRAIN, Example, held_out
from adrnn_jax.supervised.inference import stop_record
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.task import Requirements, Supervised
from adrnn_jax.vision.pictures import FRAME_SIDE, Levels, Rgb, Source, levels_of, open_picture, png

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


def _examples(pairs: Sequence[Pair], classes: Sequence[str], levels: Levels | None) -> Lazy:
    return Lazy(len(pairs), lambda i: _example(pairs[i], classes, levels))


def _survey(examples: Lazy) -> tuple[Sequence[Example], int]:
    """Every example is read once, so that a bad one is refused now. Also the shortest side."""
    kept, size, shortest = [], 0, math.inf
    for example in examples:
        size, shortest = size + example.x.nbytes + example.y.nbytes, min(shortest, *example.y.shape)
        kept += [example] if size <= KEPT_BYTES else []
    return kept if size <= KEPT_BYTES else examples, int(shortest)


class Masks(Supervised):
    config_keys, network = shared.KEYS | KEYS, Segmenter
    input_shape, difficulty, metric = "height, width, 3", "side (pixels)", "dice"

    @property
    def by_position(self) -> bool:  # type: ignore[override]
        return self.config.halting.by_position

    @property
    def classes(self) -> Sequence[str]:
        return self.config.masks.classes or ("0", "1")  # any, until the data is read

    @property
    def rarest(self) -> int:
        name = self.config.masks.rarest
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
        known = not masks.classes or masks.rarest in masks.classes
        yield "masks.rarest", known, f"one of {', '.join(self.classes)}"

    def stem(self, rngs: nnx.Rngs) -> CentredStem:
        return CentredStem(3, self.config.stem.layers, rngs)

    def head(self, features: int, rngs: nnx.Rngs) -> BlockHead:
        weights = [1.0] * len(self.classes)
        weights[self.rarest] = self.config.objective.rarest_weight
        return BlockHead(features, tuple(weights), self.block, rngs)

    def split(self, path: Path) -> tuple[Settings, Sequence, dict[str, Sequence]]:
        config, splits = self.config, files.read_splits(path)
        if not (train := splits.pop("train", []) + splits.pop(WHOLE, [])):
            raise ValueError(f"{path}: has {', '.join(splits)}, but no folder train; add one")
        counts = files.count_classes(train)
        if len(counts) < 2:
            raise ValueError(f"{path}: its masks are {min(counts)} everywhere; mark a second class")
        levels = config.images.levels or levels_of(pair.picture for pair in train)
        if "validation" not in splits:
            train, splits["validation"] = held_out(train, config.train.held_out)
        examples, shortest = _survey(_examples(train, list(counts), levels))
        if shortest < self.block:
            raise ValueError(f"{path}: a picture is under {self.block} pixels wide; remove it")
        settings = {
            "masks.classes": tuple(counts),
            "masks.rarest": config.masks.rarest or min(counts, key=counts.__getitem__),
            "images.levels": levels,
            "train.crop": min(config.train.crop, shortest - shortest % self.block),
        }
        tests = {
            name: _survey(_examples(pairs[: config.test.examples], list(counts), levels))[0]
            for name, pairs in splits.items()
        }
        return settings, examples, tests

    def describe(self, examples: Sequence[Example], sets: dict[str, Sequence]) -> str:
        sizes = ", ".join(f"{name}: {len(x):,}" for name, x in {"train": examples, **sets}.items())
        counts = np.sum([np.bincount(x.y.ravel(), None, len(self.classes)) for x in examples], 0)
        classes = (f"{name} ({n:,})" for name, n in zip(self.classes, counts, strict=True))
        return (
            f"pictures in {sizes}; the first is of shape {examples[0].y.shape}\n"
            f"classes, with their pixels: {', '.join(classes)}; "
            f"dice is that of {self.classes[self.rarest]}"
        )

    def read(self, path: Path) -> Lazy:
        splits = files.read_splits(path)
        name = next(name for name in ("test", "validation", *splits) if name in splits)
        return _examples(splits[name], self.classes, self.config.images.levels)

    def training_examples(self, step: int, rows: range, *arguments: Any) -> list[Example]:
        def cropped(row: int, example: Example) -> Example:
            rng, side = np.random.default_rng([self.config.seed, TRAIN, step, row]), train.crop
            top, left = rng.integers(np.array(example.y.shape) - side + 1)
            x, y = (array[top : top + side, left : left + side] for array in example[:2])
            if train.flips:
                turns, flip = int(rng.integers(4)), rng.choice([1, -1])
                x, y = (np.rot90(array[::flip], turns) for array in (x, y))
            return example._replace(x=x, y=y)

        train = self.config.train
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
        self, model: Network, source: Source, max_steps: int | None, threshold: float | None = None
    ) -> list[tuple[dict, dict]]:
        x = np.asarray(open_picture(source, levels=self.config.images.levels))
        answer, search = self.watch(model, x, max_steps, threshold=threshold)
        y = files.painted(answer.output[: x.shape[0], : x.shape[1]].argmax(-1), self.classes)
        frames = [self.frame(x, activity) for activity in search.values()]
        written = {"answer.npy": npy(y), "mask.png": png(y), "search.gif": gif(frames)}
        if self.by_position:
            written["steps.png"] = png(self.steps_picture(answer))
        return [(stop_record(answer) | {"shape": list(x.shape[:2]), "y": y}, written)]
