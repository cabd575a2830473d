"""Pictures and their masks as a supervised task."""

import collections
import functools
import itertools
import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from PIL import Image

from adrnn_jax.arrays.files import npy
from adrnn_jax.arrays.pictures import COLOURS
from adrnn_jax.base.animation import gif
from adrnn_jax.base.files import listed
from adrnn_jax.base.lazy import mapped
from adrnn_jax.base.task import Facts, Requirements, Sets, Solved
from adrnn_jax.halting.stream import Answers
from adrnn_jax.masks import folders, pictures
from adrnn_jax.masks.classes import MOST_CLASSES, Coding, find_coding, read_classes
from adrnn_jax.masks.folders import Pair
from adrnn_jax.masks.keys import KEYS
from adrnn_jax.masks.network import BlockHead, CentredStem, Segmenter
from adrnn_jax.masks.smears import count
from adrnn_jax.masks.values import Codes, class_code, class_name, mask_file, painted, read_mask
from adrnn_jax.supervised import keys as shared
from adrnn_jax.supervised.examples import TRAIN, UNGRADED, Example
from adrnn_jax.supervised.inference import stop_record
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.task import Supervised
from adrnn_jax.vision.pictures import FRAME_SIDE, Rgb, Source, png
from adrnn_jax.vision.tiff import pages_of

log = logging.getLogger("adrnn")
KEPT_BYTES = 2**30  # of decoded examples, which a run would otherwise decode for every crop
VOID = re.compile(r"auto|[Nn]one|[0-9]{1,7}|#[0-9A-Fa-f]{6}")


def _coding(facts: Facts) -> Coding:
    return Coding(**{name: facts[name] for name in Coding._fields if name in facts})


def _surveyed(facts: Facts) -> Facts:
    """For masks that `survey` has read, whose smears are not worth examining again."""
    return {**facts, "kind": "binary"} if facts.get("kind") == "smeared" else facts


def _picture(source: Source, facts: Facts) -> np.ndarray:
    x = pictures.read_picture(source, facts.get("channels", 3), facts.get("levels"))
    return pictures.oriented(x, source, facts.get("exif"))


def _read(pair: Pair, facts: Facts) -> tuple[np.ndarray, Codes]:
    exif = facts.get("exif") or pictures.find_exif([pair])
    x = _picture(pair.picture, {**facts, "exif": exif})
    mask = pictures.oriented(read_classes(pair.mask, _coding(facts)), pair.mask, exif)
    if mask.shape != x.shape[:2]:
        raise ValueError(
            f"{pair.mask}: is {mask.shape}, and its picture {x.shape[:2]}; give both one size"
        )
    return x, mask


def _example(pair: Pair, facts: Facts) -> Example:
    """A class that the model lacks is numbered after its own, and `aids` has the codes of such."""
    (x, mask), coding = _read(pair, facts), _coding(facts)
    codes, void = list(map(class_code, coding.classes)), class_code(coding.void or "-1")
    unknown = np.setdiff1d(mask, [*codes, void])
    if len(unknown) > MOST_CLASSES:
        raise ValueError(
            f"{pair.mask}: has values that are no classes; use {listed(coding.classes)}"
        )
    y = np.where(np.isin(mask, unknown), len(codes), np.searchsorted(codes, mask))
    y = np.where(mask == void, UNGRADED, y).astype(np.int8)
    return Example(x, y, max(y.shape), {"unknown": unknown} if len(unknown) else None)


def _joined(answers: Sequence[Answers]) -> Answers:
    """The pages' as one picture's, which stops when its last position does."""
    whole = jax.tree.map(lambda *x: np.array(x), *answers)
    return whole if whole.steps.ndim > 1 else whole._replace(steps=whole.steps.max())


class Masks(Supervised):
    config_keys, network, held_out_name = shared.KEYS | KEYS, Segmenter, "validation"
    difficulty, metric = "side (pixels)", "dice"

    @property
    def channels(self) -> int:
        return self.facts.get("channels", self.config.masks.channels or 3)

    @property
    def input_shape(self) -> str:  # type: ignore[override]
        return f"height, width, {self.channels}"

    @property
    def by_position(self) -> bool:  # type: ignore[override]
        return self.config.halting.by_position

    @property
    def classes(self) -> Sequence[str]:
        return _coding(self.facts).classes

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
        for key in "images", "masks":
            inside = not (path := Path(masks[key] or "")).is_absolute() and ".." not in path.parts
            yield f"masks.{key}", inside, "a folder's name inside train.data, or inside each split"
        yield "masks.void", bool(VOID.fullmatch(masks.void)), "auto, none, a number or #rrggbb"
        known = not self.facts or masks.rarest in (None, *self.classes)
        yield "masks.rarest", known, f"one of {', '.join(self.classes)}"

    def stem(self, rngs: nnx.Rngs) -> CentredStem:
        return CentredStem(self.channels, self.config.stem.layers, rngs)

    def head(self, features: int, rngs: nnx.Rngs) -> BlockHead:
        weights = [1.0] * len(self.classes)
        weights[self.rarest] = self.config.objective.rarest_weight
        return BlockHead(features, tuple(weights), self.block, rngs)

    def read(self, path: Path) -> Sets:
        """The data on which a trained model is scored may have the plain names instead."""
        chosen = {role: self.config.masks[role] for role in folders.NAMES}
        plain: folders.Chosen = {role: role for role in folders.NAMES}
        return dict(folders.read_splits(path, chosen, *[plain] * bool(self.facts)))

    def identity(self, item: Pair) -> tuple[np.ndarray, np.ndarray]:
        return pictures.own_values(item.picture), read_mask(item.mask)

    def survey(self, train: Sequence[Pair], sets: Sets) -> Facts:
        """Every pair is read, so that a bad one is refused now."""
        config, asked, photos = self.config, self.config.masks, [pair.picture for pair in train]
        coding = find_coding([pair.mask for pair in train], asked.kind, asked.void)
        channels = asked.channels or pictures.find_channels(photos)
        facts = coding._asdict() | {
            "channels": channels,
            "levels": config.images.levels or pictures.find_levels(photos, channels),
            "exif": asked.exif or pictures.find_exif([*itertools.chain(train, *sets.values())]),
        }
        pixels, shortest = np.zeros(len(coding.classes), int), config.train.crop
        for pair in train:
            if min((y := _example(pair, facts).y).shape) < self.block:
                raise ValueError(f"{pair.picture}: is under {self.block} pixels wide; remove it")
            pixels += np.bincount(y[y != UNGRADED], minlength=len(pixels))
            shortest = min(shortest, *y.shape)
        for pair in itertools.chain(*sets.values()):
            _example(pair, facts)
        # With a pixel a mask or fewer, a class is stray specks, whose Dice tells nothing.
        rarest = coding.classes[np.lexsort([pixels, pixels <= len(train)])[0]]
        return facts | {"rarest": asked.rarest or rarest, "crop": shortest - shortest % self.block}

    def examples(self, items: Sequence[Pair], training: bool) -> Sequence[Example]:
        facts = _surveyed(self.facts) if training else self.facts
        lazy = mapped(functools.partial(_example, facts=facts), items)
        if not training:
            return lazy
        kept, size = [], 0
        for example in lazy:
            if (size := size + example.x.nbytes + example.y.nbytes) > KEPT_BYTES:
                return lazy
            kept.append(example)
        return kept

    def _pixels(self, pairs: Sequence[Pair]) -> collections.Counter[str]:
        pixels: collections.Counter[str] = collections.Counter()
        for pair in pairs:
            counts = count(read_classes(pair.mask, _coding(_surveyed(self.facts))))
            pixels.update({class_name(code): number for code, number in counts.items()})
        return pixels

    def describe(self, train: Sequence[Pair], sets: Sets) -> str:
        coding, pixels = _coding(self.facts), self._pixels(train)
        others = {name: self._pixels(pairs) for name, pairs in sets.items()}
        for name, found in others.items():
            if new := listed(sorted(found.keys() - {*pixels, coding.void})):
                log.warning("%s has the class %s, which training lacks and cannot teach", name, new)
        classes = ", ".join(f"{name} ({pixels[name]:,})" for name in self.classes)
        lines = [f"Classes, with their pixels: {classes}; dice is that of {self.facts['rarest']}"]
        if any(coding.void in found for found in (pixels, *others.values())):
            lines.append(f"{coding.void} is void, and not graded; masks.void=none makes it a class")
        if coding.kind == "smeared":
            lines.append("The masks are smeared, so each pixel is given the nearer class")
        if self.channels > 3:
            lines.append(f"The pictures have {self.channels} channels, and no transparency")
        return "\n".join(lines)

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

    def _by_class(self, places: np.ndarray) -> np.ndarray:
        return np.bincount(places, minlength=len(self.classes))[: len(self.classes)]

    def record(self, model: Network, logits: np.ndarray, example: Example) -> dict[str, Any]:
        logits, graded = logits[: example.y.shape[0], : example.y.shape[1]], example.y != UNGRADED
        found, true = logits.argmax(-1)[graded], example.y[graded]
        counts = {"_both": self._by_class(found[found == true]), "_found": self._by_class(found)}
        return super().record(model, logits, example) | counts

    def outcome(self, model: Network, answer: Answers, example: Example) -> dict[str, Any]:
        """With what the mask holds, which stands even if the answer is a NaN."""
        return super().outcome(model, answer, example) | {
            "_true": self._by_class(example.y[example.y != UNGRADED]),
            "_unknown": (example.aids or {}).get("unknown", []),
        }

    def summarise(self, records: Sequence[dict]) -> dict[str, float]:
        """Dice is over all pixels at once, as a picture without the class has none of its own."""
        both, found, true = (
            np.sum([x[k] for x in records], 0) for k in ("_both", "_found", "_true")
        )
        dice = {
            self.classes[i]: 2 * both[i] / (found[i] + true[i]) for i, n in enumerate(true) if n
        }
        dice |= {class_name(code): 0.0 for x in records for code in x["_unknown"]}
        main = {"dice": dice[self.classes[self.rarest]]} if true[self.rarest] else {}
        return main | {f"dice_{name}": value for name, value in dice.items()}

    def frame(self, x: np.ndarray, activity: np.ndarray) -> Rgb:
        """The rarest class is orange, and the next keeps the picture's own colours."""
        picture = Image.fromarray(x[..., :3])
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
        """A file of several pages gets one answer, whose pictures show the first page."""
        first, *rest = pages_of(source) if isinstance(source, Path) else [source]
        x, coding = _picture(first, self.facts), _coding(self.facts)
        answer, search = self.watch(model, x, max_steps, **options)
        written = {"search.gif": gif([self.frame(x, activity) for activity in search.values()])}
        if self.by_position:
            written["steps.png"] = png(self.steps_picture(answer))
        others = mapped(functools.partial(_picture, facts=self.facts), rest)
        answers = itertools.chain([answer], self.answer(model, others, max_steps, **options))
        masks, stops = [], []
        for page, one in zip(itertools.chain([x], others), answers, strict=True):
            if page.shape != x.shape:
                raise ValueError("has pages of several sizes; save each in a file of its own")
            masks.append(painted(one.output[: x.shape[0], : x.shape[1]].argmax(-1), self.classes))
            stops.append(one._replace(output=None))
        line = stop_record(_joined(stops))
        y = np.stack(masks) if rest else masks[0]
        line |= {"shape": list(x.shape[:2]), "y": y} | ({"pages": len(masks)} if rest else {})
        mask = {"mask.tif" if rest else "mask.png": mask_file(masks, coding.mode, coding.palette)}
        return [(line, {"answer.npy": npy(y)} | mask | written)]
