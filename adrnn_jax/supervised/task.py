"""The harness's `Task` for any problem that is learned from examples."""

import abc
import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array
from ml_collections import ConfigDict

from adrnn_jax.base.task import RUNNING, Options, Record, Requirements, Task
from adrnn_jax.cells import CELLS, POSITION_AXES
from adrnn_jax.cells.rounded import Rounded
from adrnn_jax.halting.rules import RULES
from adrnn_jax.halting.rules.base import Features, HaltingRule, Loss
from adrnn_jax.halting.stream import Answers
from adrnn_jax.presets import flatten
from adrnn_jax.supervised import inference, watching
from adrnn_jax.supervised.curriculum import (
    Batch,
    Stage,
    fit_schedules,
    stacked,
    stage_at,
    temperature_at,
)
from adrnn_jax.supervised.examples import BATCH, Example
from adrnn_jax.supervised.heads import Head
from adrnn_jax.supervised.keys import names_its_input
from adrnn_jax.supervised.network import Network, StepLimit
from adrnn_jax.supervised.stems import Stem
from adrnn_jax.training import OBJECTIVES, options_for
from adrnn_jax.training.objective import Grade, Window
from adrnn_jax.training.symmetry import left_untied, tie
from adrnn_jax.vision.pictures import FRAMES, Rgb

log = logging.getLogger("adrnn")
THRESHOLDS = 0.1, 0.3, 0.5, 0.7, 0.9, 0.99  # of the report's curve
REMEDIES = {  # a run is offered those whose key it has
    "collapsed": {
        "objective.ponder_weight": "lower",
        "objective.halting_warm_up": "raise",
        "objective.haste_weight": "raise",
        "halting.rest_tolerance": "lower",
    },
    "capped in training": {
        "objective.ponder_weight": "raise",
        "objective.haste_weight": "lower",
        "objective.change_weight": "raise",
        "train.steps": "raise",
    },
}
CAPS = "halting.max_steps", "halting.steps_per_block", "halting.steps_per_side"
REMEDIES["capped"] = dict.fromkeys(CAPS, "raise") | REMEDIES["capped in training"]
FOR_A_HEAD = "objective.ponder_weight", "objective.haste_weight"  # idle under any other rule


class Supervised(Task):
    """A subclass is a source of examples that names its stem and its head. The rest is here."""

    score_options: Options = RUNNING
    solve_options: Options = RUNNING
    input_shape: str  # of one example, in jax.export's notation
    input_type: Any = np.uint8
    axes = 2  # of positions, at the cell
    by_position = False  # whether each position halts by itself
    network = Network
    answer_each = staticmethod(inference.answer_each)
    frame: Any = None  # (an input, the head's map of activity) -> a picture of both

    @abc.abstractmethod
    def stem(self, rngs: nnx.Rngs) -> Stem: ...

    @abc.abstractmethod
    def head(self, features: int, rngs: nnx.Rngs) -> Head: ...

    def training_example(self, stage: Stage, index: int, quantile: float) -> Example:
        """One row of a batch. `quantile` is uniform from 0 to 1, and the same for every row."""
        raise ValueError("this task has no generator; set train.data")

    def training_examples(
        self, step: int, rows: range, stored: Sequence[Example] | None, quantile: float
    ) -> list[Example]:
        train = self.config.train
        if stored and step >= train.get("data_from", 0) * train.steps:
            return [stored[row] for row in rows]
        stage, first = self.stage(step), step * train.batch_size
        return [self.training_example(stage, first + row, quantile) for row in rows]

    def stage(self, step: int) -> Stage:
        return stage_at(self.config.train.curriculum, step / self.config.train.steps)

    def identity(self, item: Any) -> tuple[Any, Any]:
        return item.x, item.y

    @property
    def step_limit(self) -> StepLimit:
        return StepLimit(self.config.halting.get("max_steps", 0))

    def default_cap(self, x: np.ndarray) -> int:
        """The most steps for this input, unless the user says."""
        return self.step_limit(x.shape)

    @property
    def label(self) -> str:
        return f"{self.config.name}, {self.config.halting.rule}"

    @property
    def has_halting_head(self) -> bool:
        return "head_features" in self.config.halting

    def remedies(self, fault: str) -> list[str]:
        settings = flatten(self.config.to_dict())
        keys = settings.keys() - (() if self.has_halting_head else FOR_A_HEAD)
        advice = [f"{verb} {key}" for key, verb in REMEDIES[fault].items() if key in keys]
        return [] if self.config.halting.rule == "fixed" else advice

    @property
    def thresholds(self) -> Sequence[float]:
        """The other rules give scores of 0 or 1, which every threshold treats alike."""
        return THRESHOLDS if self.has_halting_head else ()

    @property
    def ties_turns(self) -> bool:
        return self.config.train.get("tie_turns", False)

    @property
    def cells(self) -> list[str]:
        """The names of those that can take its input."""
        return [name for name in CELLS if self.axes in POSITION_AXES.get(name, (2,))]

    def requirements(self) -> Requirements:
        config = self.config
        if "stem" in config:
            triples = all(len(layer) == 3 for layer in config.stem.layers or ())
            yield "stem.layers", triples, "a list of (stride, kernel size, features)"
        yield (
            "cell.name",
            config.cell.name in self.cells,
            f"one of {', '.join(self.cells)} for this input",
        )
        in_fours = config.cell.features % 4 == 0 or not self.ties_turns
        yield "cell.features", in_fours, "a multiple of 4 for train.tie_turns"
        softens = (
            config.get("readout", {}).get("pool") == "max" or not config.objective.soft_pooling
        )
        yield "objective.soft_pooling", softens, "0 unless the readout takes a maximum"
        if config.halting.rule == "pondernet" and not config.objective.get("charge_wrong", True):
            yield "objective.charge_wrong", False, "True under PonderNet, which has no ponder cost"

    def layer(self, in_features: int, rngs: nnx.Rngs, **for_cell: Any) -> HaltingRule:
        config, options = self.config, self.config.cell.to_dict() | for_cell
        make = CELLS[options.pop("name")]
        if names_its_input(make):
            cell = make(in_features=in_features, **options, rngs=rngs)
        else:
            cell = make(in_features, **options, rngs=rngs)
        if config.state.spacing:
            cell = Rounded(cell, config.state.spacing, config.state.tolerance)
        rule = RULES[config.halting.rule].from_config(cell, config.halting, rngs)
        if self.by_position:
            rule.per_position = True
        return rule

    def build(self, rngs: nnx.Rngs) -> Network:
        stem, head = self.stem(rngs), self.head(self.config.cell.features, rngs)
        model = self.network(stem, self.layer(stem.features, rngs), head, self.config.dtype)
        model.step_limit = self.step_limit
        return tie(model, model.tied_layers(), gain=2) if self.ties_turns else model

    @functools.cached_property
    def objective_options(self) -> ConfigDict:
        return fit_schedules(self.config.objective, self.config.train.steps)

    def batch(self, step: int, rows: range, examples: Sequence[Example] | None) -> Batch:
        stage, rng = self.stage(step), np.random.default_rng([self.config.seed, BATCH, step])
        # Squared, so that early steps, where most of the work is, come up most often.
        first = np.full(len(rows), 1 + int(rng.random() ** 2 * (stage["burn_in"] + 1)), np.int32)
        seeds = rng.integers(2**31, size=self.config.train.batch_size, dtype=np.int32)
        batch = stacked(self.training_examples(step, rows, examples, rng.random()))
        if soft_steps := self.objective_options.soft_pooling:
            batch["temperature"] = np.full(len(rows), temperature_at(step, soft_steps))
        return batch | {"window": Window(first, seeds[rows], stage["unroll"], stage["burn_in"])}

    def grade(self, model: Network, batch: Batch, output: Features, t: Array | None) -> Grade:
        """In training, of the cell's output after step `t`, or a final answer if `t` is None."""
        return model.readout.grade(output, batch, model.layer.per_position)

    def loss(self, model: Network, batch: Batch, step: Array) -> Loss:
        if self.ties_turns:
            if names := left_untied(model, model.tied_layers()):
                log.warning("train.tie_turns skips %s: not in tied_layers", ", ".join(names))
            model = tie(model, model.tied_layers())  # tied weights get tied gradients
        objective, window = OBJECTIVES[self.config.objective.name], batch["window"]
        inputs: dict[str, Any] = {}
        h0 = model.encode(batch["x"], batch.get("mask"))
        if "mask" in batch:
            inputs["mask"] = batch["mask"].reshape(h0.shape[:-1])
        if context := model.context(batch["x"], batch.get("mask")):
            inputs["context"] = context
        if jax.tree.leaves(nnx.state(model.layer, nnx.RngState)):
            inputs["key"] = jax.random.key(window.seeds[0])
        grade = functools.partial(self.grade, model, batch)
        options = options_for(objective, self.objective_options)
        return objective(model.layer, h0, grade, window, step, options, **inputs)

    def projected(self, model: Network) -> Network:
        """Adam and Muon keep tied weights tied. SOAP's eigenvectors do not."""
        drifts = self.ties_turns and self.config.optimizer.name == "soap"
        return tie(model, model.tied_layers()) if drifts else model

    def _cap(self, max_steps: int | None, x: np.ndarray) -> int:
        return self.default_cap(x) if max_steps is None else max_steps

    def answer(
        self, model: Network, inputs: Sequence[np.ndarray], max_steps: int | None, **options: Any
    ) -> Iterator[Answers]:
        cap = functools.partial(self._cap, max_steps)
        return self.answer_each(model, inputs, cap, **options)

    def watch(
        self,
        model: Network,
        x: np.ndarray,
        max_steps: int | None,
        frames: int = FRAMES,
        **options: Any,
    ) -> tuple[Answers, dict[int, np.ndarray]]:
        return watching.watch(model, x, self._cap(max_steps, x), frames=frames, **options)

    def record(self, model: Network, logits: np.ndarray, example: Example) -> dict[str, Any]:
        return model.readout.record(logits, example.y)

    def unusable(self, output: np.ndarray) -> np.ndarray:
        """The values that make an answer wrong, whatever its label."""
        return ~np.isfinite(output)

    def _checked(self, model: Network, logits: np.ndarray, example: Example) -> dict[str, Any]:
        """A NaN is over nothing, so it would pass for "no" or for the first class."""
        unusable = self.unusable(logits)
        record = self.record(model, np.where(unusable, 0, logits), example)
        if not unusable.any():
            return record
        return {key: np.zeros_like(x) for key, x in record.items() if key != "_labels"}

    def score(
        self, model: Network, examples: Sequence[Example], max_steps: int | None, **options: Any
    ) -> list[Record]:
        answers = self.answer(model, [example.x for example in examples], max_steps, **options)
        return [self.outcome(model, *pair) for pair in zip(answers, examples, strict=True)]

    def outcome(self, model: Network, answer: Answers, example: Example) -> dict[str, Any]:
        """One record of `score`."""
        record = inference.stop_record(answer) | {"difficulty": example.difficulty}
        return record | self._checked(model, answer.output, example)

    def steps_picture(self, answer: Answers) -> Rgb:
        from adrnn_jax.supervised.plots import pixels, plot_steps  # Matplotlib loads slowly

        return pixels(plot_steps(answer.steps[None]))

    def frames(self, x: Any, search: Sequence[np.ndarray]) -> list[Rgb]:
        return [self.frame(x, activity) for activity in search]

    def film(self, model: Network, example: Example) -> list[tuple[str, Rgb]]:
        answer, activity = self.watch(model, example.x, None, frames=8 if self.frame else 0)
        pictures = self.frames(example.x, list(activity.values()))
        frames = [(f"step {t}", x) for t, x in zip(activity, pictures, strict=True)]
        return frames + ([("steps", self.steps_picture(answer))] if np.ptp(answer.steps) else [])

    def after_steps(
        self, model: Network, x: Any, steps: np.ndarray, decoded: bool = True
    ) -> np.ndarray:
        """For one input, the network's output or else the cell's after each of `steps`."""
        return np.asarray(inference.after_steps(model, x[None], steps, decoded))[:, 0]

    def by_fixed_steps(
        self, model: Network, examples: Sequence[Example], steps: int
    ) -> dict[int, float]:
        counts = np.geomspace(1, steps, 48).round().astype(np.int32)
        right = np.zeros(len(counts))
        for example in examples:
            logits = self.after_steps(model, example.x, counts)
            right += [self._checked(model, answer, example)["correct"] for answer in logits]
        return dict(zip(counts.tolist(), (right / len(examples)).tolist(), strict=True))

    def program(self, model: Network) -> tuple[Callable[..., dict[str, Array]], tuple]:
        def infer(inputs: Array, max_steps: Array) -> dict[str, Array]:
            own = model.step_limit(inputs.shape[1:])
            out = model(inputs, max_steps=jnp.where(max_steps > 0, max_steps, own))
            stop = {"steps": out.steps, "halted": out.halted, "reason": out.reason}
            return {"logits": out.output} | stop

        shape = jax.export.symbolic_shape(f"batch, {self.input_shape}")
        inputs = jax.ShapeDtypeStruct(shape, self.input_type)
        return infer, (inputs, jax.ShapeDtypeStruct((), np.int32))
