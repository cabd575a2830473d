"""The part of the harness's `Task` that is the same for every kind of picture."""

import abc
import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array
from ml_collections import ConfigDict

from adrnn_jax.cells import CELLS
from adrnn_jax.cells.rounded import Rounded
from adrnn_jax.halting.rules import RULES
from adrnn_jax.halting.rules.base import Loss
from adrnn_jax.halting.stream import Answers
from adrnn_jax.layers.conv import Maps
from adrnn_jax.presets import Keys
from adrnn_jax.training import OBJECTIVES
from adrnn_jax.training.objective import Grade
from adrnn_jax.training.symmetry import left_untied, tie
from adrnn_jax.vision import inference, watching
from adrnn_jax.vision.curriculum import Batch, Stage, make_batch
from adrnn_jax.vision.examples import Example
from adrnn_jax.vision.keys import OPTIONS
from adrnn_jax.vision.network import Network
from adrnn_jax.vision.pictures import FRAMES, Rgb

log = logging.getLogger("adrnn")


class VisionTask(abc.ABC):
    """A subclass gives the pictures, the two ends of the network, and what a right answer is."""

    config_keys: ClassVar[Keys]
    config_options: ClassVar = OPTIONS
    colours: int
    sides: str  # the heights and widths that it takes, in jax.export's notation

    def __init__(self, config: ConfigDict) -> None:
        self.config = config

    @property
    def label(self) -> str:
        return f"{self.config.name}, {self.config.halting.rule}"

    @property
    def adaptive(self) -> bool:
        return self.config.halting.rule != "fixed"

    @abc.abstractmethod
    def stem_and_readout(self, features: int, rngs: nnx.Rngs) -> tuple[Any, Any]:
        """The layers before and after a cell so wide."""

    @abc.abstractmethod
    def training_example(self, stage: Stage, index: int, quantile: float) -> Example:
        """One row of a batch. `quantile` is uniform from 0 to 1, and the same for every row."""

    @abc.abstractmethod
    def grade(self, model: Network, batch: Batch, output: Maps, t: Array | None) -> Grade:
        """In training, of the cell's output after step `t`, or a final answer if `t` is None."""

    @abc.abstractmethod
    def record(self, logits: np.ndarray, example: Example) -> dict[str, Any]:
        """In testing, whether the answer is `correct`, and whatever else is worth recording."""

    @abc.abstractmethod
    def default_cap(self, image: np.ndarray) -> int:
        """The most steps for this picture, unless the user says."""

    @abc.abstractmethod
    def frame(self, image: np.ndarray, activity: np.ndarray) -> Rgb:
        """The readout's map of activity, drawn over the picture."""

    def requirements(self) -> Iterator[tuple[str, bool, str]]:
        config = self.config
        triples = all(len(layer) == 3 for layer in config.stem.layers)
        yield "stem.layers", triples, "a list of (stride, kernel size, features)"
        in_fours = config.cell.features % 4 == 0 or not config.train.tie_turns
        yield "cell.features", in_fours, "a multiple of 4 for train.tie_turns"
        softens = (
            config.get("readout", {}).get("pool") == "max" or not config.objective.soft_pooling
        )
        yield "objective.soft_pooling", softens, "0 unless the readout takes a maximum"

    def build(self, rngs: nnx.Rngs) -> Network:
        config, options = self.config, self.config.cell.to_dict()
        stem, readout = self.stem_and_readout(options["features"], rngs)
        cell = CELLS[options.pop("name")](stem.features, **options, rngs=rngs)
        if config.state.spacing:
            cell = Rounded(cell, config.state.spacing, config.state.tolerance)
        rule = RULES[config.halting.rule].from_config(cell, config.halting, rngs)
        model = Network(stem, rule, readout, config.dtype)
        return tie(model, model.tied_layers(), gain=2) if config.train.tie_turns else model

    def batch(self, step: int, rows: range, examples: Sequence[Example] | None) -> Batch:
        return make_batch(self.config, step, rows, examples, self.training_example)

    def loss(self, model: Network, batch: Batch, step: Array) -> Loss:
        if self.config.train.tie_turns:
            if names := left_untied(model, model.tied_layers()):
                log.warning("train.tie_turns skips %s: not in tied_layers", ", ".join(names))
            model = tie(model, model.tied_layers())  # tied weights get tied gradients
        options, h0 = self.config.objective, model.encode(batch["image"])
        grade = functools.partial(self.grade, model, batch)
        return OBJECTIVES[options.name](model.layer, h0, grade, batch["window"], step, options)

    def _cap(self, max_steps: int | None, image: np.ndarray) -> int:
        return self.default_cap(image) if max_steps is None else max_steps

    def answer(
        self, model: Network, images: Sequence[np.ndarray], max_steps: int | None
    ) -> Iterator[Answers]:
        return inference.answer_each(model, images, functools.partial(self._cap, max_steps))

    def watch(
        self, model: Network, image: np.ndarray, max_steps: int | None, frames: int = FRAMES
    ) -> tuple[Answers, dict[int, np.ndarray]]:
        return watching.watch(model, image, self._cap(max_steps, image), frames=frames)

    def score(
        self, model: Network, examples: Sequence[Example], max_steps: int | None
    ) -> list[dict[str, Any]]:
        answers = self.answer(model, [example.image for example in examples], max_steps)
        return [
            inference.stop_record(answer)
            | {"difficulty": example.difficulty}
            | self.record(answer.output, example)
            for example, answer in zip(examples, answers, strict=True)
        ]

    def film(self, model: Network, example: Example) -> list[tuple[str, Rgb]]:
        _, activity = self.watch(model, example.image, None, frames=8)
        return [(f"step {t}", self.frame(example.image, x)) for t, x in activity.items()]

    def by_fixed_steps(
        self, model: Network, examples: Sequence[Example], steps: int
    ) -> dict[int, float]:
        counts = np.geomspace(1, steps, 48).round().astype(np.int32)
        right = np.zeros(len(counts))
        for example in examples:
            logits = np.asarray(inference.after_steps(model, example.image[None], counts))
            right += [self.record(answer, example)["correct"] for answer in logits[:, 0]]
        return dict(zip(counts.tolist(), (right / len(examples)).tolist(), strict=True))

    def program(self, model: Network) -> tuple[Callable[..., dict[str, Array]], tuple]:
        def infer(images: Array, max_steps: Array) -> dict[str, Array]:
            out = model(images, max_steps=max_steps)
            stop = {"steps": out.steps, "halted": out.halted, "reason": out.reason}
            return {"logits": out.output} | stop

        shape = jax.export.symbolic_shape(f"batch, {self.sides}, {self.colours}")
        return infer, (jax.ShapeDtypeStruct(shape, np.uint8), jax.ShapeDtypeStruct((), np.int32))
