"""What the two vision tasks share: building the network, the curriculum, and scoring."""

import abc
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, UInt8
from ml_collections import ConfigDict

from adrnn_jax import watching
from adrnn_jax.conv import Maps
from adrnn_jax.models import CELLS, RULES, Network, answer_all
from adrnn_jax.objectives import OBJECTIVES, Batch, Loss, Marks
from adrnn_jax.pictures import Rgb
from adrnn_jax.symmetry import tie

TRAIN, TEST, CLOCK = range(3)  # independent streams of random numbers
# Examples handed to the device at once, and pixels in one step. A CPU is fastest when a step fits
# its cache, and an accelerator when it is full.
ON_CPU, ON_ACCELERATOR = (32, 2**12), (128, 2**24)


class Example(NamedTuple):
    image: UInt8[np.ndarray, "rows columns colours"]
    label: Any
    difficulty: int  # the length of the path or the route
    aids: dict[str, np.ndarray] | None = None  # labels for a side loss


class Lazy(Sequence):
    """A sequence whose items are made when they are asked for."""

    def __init__(self, size: int, make: Callable[[int], Any]) -> None:
        self.size, self.make = size, make

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> Any:
        return self.make(range(self.size)[index])


def _is_stage(stage: Any, keys: frozenset[str]) -> bool:
    return (
        isinstance(stage, dict)
        and stage.keys() == {"share", "unroll", "burn_in", *keys}
        and isinstance(stage["share"], int | float)
        and all(type(stage[key]) is int for key in ("unroll", "burn_in"))
        and min(stage["share"], stage["unroll"]) > 0 <= stage["burn_in"]
    )


def whole_numbers(values: Any, least: int) -> bool:
    """Whether `values` is a list of at least one integer, none under `least`."""
    listed = isinstance(values, list | tuple) and len(values) > 0
    return listed and all(type(value) is int and value >= least for value in values)


class VisionTask(abc.ABC):
    """The harness's `Task`, less what is particular to one kind of picture."""

    stage_keys: frozenset[str]  # what a stage of the curriculum says about its pictures
    colours: int
    sides: str  # the heights and widths that it takes, in jax.export's notation

    def __init__(self, config: ConfigDict) -> None:
        self.config = config

    @property
    def label(self) -> str:
        return f"{self.config.name}, {self.config.halting.rule}"

    @abc.abstractmethod
    def ends(self, features: int, rngs: nnx.Rngs) -> tuple[Any, Any]:
        """The stem, and the readout of a cell so wide."""

    @abc.abstractmethod
    def training_example(self, stage: dict, index: int, luck: float) -> Example:
        """One row of a batch. `luck`, from 0 to 1, is the same for every row of the batch."""

    @abc.abstractmethod
    def mark(self, model: Network, features: Maps, batch: Batch, t: Array | None) -> Marks: ...

    @abc.abstractmethod
    def default_cap(self, image: np.ndarray) -> int: ...

    @abc.abstractmethod
    def frame(self, image: np.ndarray, activity: np.ndarray) -> Rgb: ...

    @abc.abstractmethod
    def grade(self, logits: np.ndarray, example: Example) -> dict[str, Any]:
        """Whether the answer is `correct`, and whatever else is worth recording."""

    def requirements(self) -> Iterator[tuple[str, bool, str]]:
        config = self.config
        tables: dict[str, dict] = {
            "cell.name": CELLS,
            "halting.rule": RULES,
            "objective.name": OBJECTIVES,
        }
        for key, table in tables.items():
            yield key, config[key] in table, f"one of {', '.join(table)}"
        for key in ("cell.features", "halting.head_features", "halting.steps", "test.examples"):
            yield key, config[key] >= 1, "at least 1"
        for key in ("halting.epsilon", "halting.floor"):
            yield key, 0 <= config[key] < 1, "at least 0 and under 1"
        for key, value in config.objective.items():
            yield f"objective.{key}", key == "name" or value >= 0, "at least 0"
        yield "dtype", config.dtype in ("float32", "bfloat16"), "float32 or bfloat16"
        untied = not config.train.tie_turns
        yield (
            "cell.features",
            untied or config.cell.features % 4 == 0,
            "a multiple of 4 for train.tie_turns",
        )
        layers = config.stem.layers
        yield (
            "stem.layers",
            len(layers) > 0 and all(whole_numbers(row, 1) and len(row) == 3 for row in layers),
            "a list of (stride, kernel size, features)",
        )
        stages = config.train.curriculum
        yield (
            "train.curriculum",
            len(stages) > 0 and all(_is_stage(stage, self.stage_keys) for stage in stages),
            f"a list of dicts of share, unroll, burn_in, {', '.join(sorted(self.stage_keys))}",
        )

    def build(self, rngs: nnx.Rngs) -> Network:
        options = self.config.cell.to_dict()
        stem, readout = self.ends(options["features"], rngs)
        cell = CELLS[options.pop("name")](stem.features, **options, rngs=rngs)
        layer = RULES[self.config.halting.rule](cell, self.config.halting, rngs)
        model = Network(stem, layer, readout, self.config.dtype)
        return tie(model, gain=2) if self.config.train.tie_turns else model

    def stage(self, step: int) -> dict:
        """Each stage of the curriculum takes its share of `train.steps`."""
        stages = self.config.train.curriculum
        ends = np.cumsum([stage["share"] for stage in stages])
        return stages[np.searchsorted(ends / ends[-1], step / self.config.train.steps, "right")]

    def batch(self, step: int, rows: range, examples: Sequence[Example] | None) -> Batch:
        stage, size = self.stage(step), self.config.train.batch_size
        rng = np.random.default_rng([self.config.seed, CLOCK, step])
        # Squared, so that early steps, where most of the work is, come up most often.
        first = 1 + int(rng.random() ** 2 * (stage["burn_in"] + 1))
        clock = np.arange(first, first + stage["unroll"], dtype=np.int32)
        seeds, luck = rng.integers(2**31, size=size, dtype=np.int32), rng.random()

        def columns(row: int) -> Batch:
            one = (
                examples[row] if examples else self.training_example(stage, step * size + row, luck)
            )
            given = {"image": one.image, "label": np.asarray(one.label, bool)}
            return given | (one.aids or {}) | {"clock": clock, "seed": seeds[row]}

        made = [columns(row) for row in rows]
        if len({row["image"].shape for row in made}) > 1:
            raise ValueError("its pictures differ in size; train on pictures of one size")
        return {key: np.stack([row[key] for row in made]) for key in made[0]}

    def loss(self, model: Network, batch: Batch, step: Array) -> Loss:
        # Tied weights get tied gradients, and so stay tied.
        model = tie(model) if self.config.train.tie_turns else model
        return OBJECTIVES[self.config.objective.name](self, model, batch, step)

    def answer(
        self, model: Network, images: Sequence[np.ndarray], max_steps: int | None
    ) -> Iterator[tuple[np.ndarray, int, bool]]:
        """The logits, the steps and whether it halted, for each image in turn."""
        size, pixels = ON_CPU if jax.default_backend() == "cpu" else ON_ACCELERATOR
        for _, alike in itertools.groupby(images, np.shape):
            while queue := list(itertools.islice(alike, size)):
                padded = np.zeros((size, *queue[0].shape), np.uint8)
                padded[: len(queue)] = queue
                slots = max(1, pixels // padded[0, ..., 0].size)
                cap = max_steps or self.default_cap(queue[0])
                answers = jax.device_get(answer_all(model, padded, len(queue), cap, slots))
                yield from itertools.islice(zip(*answers, strict=True), len(queue))

    def score(
        self, model: Network, examples: Sequence[Example], max_steps: int | None
    ) -> list[dict[str, Any]]:
        answers = self.answer(model, [example.image for example in examples], max_steps)
        return [
            {"steps": steps, "halted": halted, "difficulty": example.difficulty}
            | self.grade(logits, example)
            for example, (logits, steps, halted) in zip(examples, answers, strict=True)
        ]

    def film(self, model: Network, example: Example) -> list[tuple[str, Rgb]]:
        _, steps, _ = next(self.answer(model, [example.image], None))
        activity = watching.film(model, example.image, steps, frames=6)
        return [(f"step {t}", self.frame(example.image, x)) for t, x in activity.items()]

    def by_fixed_steps(
        self, model: Network, examples: Sequence[Example], steps: int
    ) -> dict[int, float]:
        looks = np.geomspace(1, steps, 48).round().astype(np.int32)
        right = np.zeros(len(looks))
        for example in examples:
            logits = np.asarray(watching.watch(model, example.image[None], looks)[0])
            right += [self.grade(answer, example)["correct"] for answer in logits[:, 0]]
        return dict(zip(looks.tolist(), (right / len(examples)).tolist(), strict=True))

    def program(self, model: Network) -> tuple[Callable[..., dict[str, Array]], tuple]:
        def infer(images: Array, max_steps: Array) -> dict[str, Array]:
            out = model(images, max_steps=max_steps)
            return {"logits": out.output, "steps": out.steps, "halted": out.halted}

        shape = jax.export.symbolic_shape(f"batch, {self.sides}, {self.colours}")
        return infer, (jax.ShapeDtypeStruct(shape, np.uint8), jax.ShapeDtypeStruct((), np.int32))
