"""Parity and prefix sums as tasks for the trainer."""

import abc
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import jax
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Int
from ml_collections import ConfigDict

from adrnn_jax.halting.rules import RULES
from adrnn_jax.halting.rules.base import HaltingRule, Loss
from adrnn_jax.halting.step import Reason
from adrnn_jax.sequences import keys
from adrnn_jax.sequences.networks import BitNetwork, GatedConvCell, TanhCell
from adrnn_jax.sequences.pictures import Rgb, pixels, plot_steps
from adrnn_jax.training.objective import pondering

Strings = Int[np.ndarray, "examples bits"]  # ±1, or 0 for none
TRAIN, TEST = range(2)  # independent streams of random numbers


class BitTask(abc.ABC):
    """A subclass gives the strings, their labels and the cell. The rule's own loss trains it."""

    difficulty: ClassVar = "bits"

    def __init__(self, config: ConfigDict) -> None:
        self.config = config

    @property
    def label(self) -> str:
        return self.config.halting.rule

    @property
    def adaptive(self) -> bool:
        return self.config.halting.rule != "fixed"

    @abc.abstractmethod
    def layer(self, rngs: nnx.Rngs) -> HaltingRule: ...

    @abc.abstractmethod
    def sample(self, rng: np.random.Generator, count: int, least: int, most: int) -> Strings: ...

    @abc.abstractmethod
    def labels(self, strings: Any) -> Any: ...

    def requirements(self) -> Iterator[tuple[str, bool, str]]:
        return iter(())

    def build(self, rngs: nnx.Rngs) -> BitNetwork:
        return BitNetwork(self.layer(rngs), rngs)

    def batch(self, step: int, rows: range, examples: Sequence | None) -> Strings:
        train, rng = self.config.train, np.random.default_rng([self.config.seed, TRAIN, step])
        return self.sample(rng, train.batch_size, 1, train.bits)[rows.start : rows.stop]

    def loss(self, model: BitNetwork, batch: Array, step: Array) -> Loss:
        labels, options = self.labels(batch), self.config.objective

        def error(output: Array) -> tuple[Array, dict[str, Array]]:
            logits = model.decode(output)
            errors = optax.sigmoid_binary_cross_entropy(logits, labels)
            return errors, {"accuracy": (logits > 0) == labels}

        return model.layer.loss(
            model.encode(batch),
            error,
            max_steps=self.config.train.max_steps,
            **pondering(step, options),
        )

    def test_set(self, least: int, most: int) -> list[np.ndarray]:
        test = self.config.test
        rng = np.random.default_rng([test.seed, TEST, least, most])
        return list(self.sample(rng, test.examples, least, most))

    def score(self, model: BitNetwork, examples: Sequence, max_steps: int | None) -> list[dict]:
        strings = np.stack(examples)
        cap = self.config.halting.max_steps if max_steps is None else max_steps
        out = model(strings, max_steps=cap)
        columns = (out.output > 0) == self.labels(strings), out.steps, out.halted, out.reason
        return [
            {
                "correct": right.all(),
                "steps": steps.max(),
                "halted": halted.all(),
                "reason": Reason(reason.max()).name.lower(),
                "difficulty": np.count_nonzero(string),
            }
            for string, right, steps, halted, reason in zip(
                strings, *jax.device_get(columns), strict=True
            )
        ]


class Parity(BitTask):
    """Is the number of +1s odd? As in Graves (2016), the bits stand at random places."""

    config_keys: ClassVar = keys.KEYS | keys.PARITY

    def requirements(self) -> Iterator[tuple[str, bool, str]]:
        config = self.config
        yield "train.bits", config.train.bits <= config.entries, "at most entries"
        ranges = (len(x) == 2 and x[0] <= x[1] <= config.entries for x in config.test.bits)
        yield "test.bits", all(ranges), "pairs of the fewest and the most bits, up to entries"

    def layer(self, rngs: nnx.Rngs) -> HaltingRule:
        config = self.config
        cell = TanhCell(config.entries, config.cell.features, rngs)
        return RULES[config.halting.rule].from_config(cell, config.halting, rngs)

    def sample(self, rng: np.random.Generator, count: int, least: int, most: int) -> Strings:
        shape = count, self.config.entries
        is_set = rng.random(shape).argsort(1) < rng.integers(least, most + 1, (count, 1))
        return np.int8(2 * rng.integers(0, 2, shape) - 1) * is_set

    def labels(self, strings: Any) -> Any:
        return (strings > 0).sum(1) % 2

    def test_sets(self) -> dict[str, list[np.ndarray]]:
        return {f"{a} to {b} bits": self.test_set(a, b) for a, b in self.config.test.bits}


class PrefixSums(BitTask):
    """The parity of each prefix of a string (Schwarzschild et al., 2021), halting by position."""

    config_keys: ClassVar = keys.KEYS | keys.PREFIX_SUMS

    def layer(self, rngs: nnx.Rngs) -> HaltingRule:
        config = self.config
        cell = GatedConvCell(config.cell.features, config.cell.kernel_size, rngs)
        layer = RULES[config.halting.rule].from_config(cell, config.halting, rngs)
        layer.per_position = True
        return layer

    def sample(self, rng: np.random.Generator, count: int, least: int, most: int) -> Strings:
        return 2 * rng.integers(0, 2, (count, most), np.int8) - 1

    def labels(self, strings: Any) -> Any:
        return (strings > 0).cumsum(1) % 2

    def test_sets(self) -> dict[str, list[np.ndarray]]:
        return {f"{bits} bits": self.test_set(bits, bits) for bits in self.config.test.bits}

    def film(self, model: BitNetwork, example: np.ndarray) -> list[tuple[str, Rgb]]:
        out = model(example[None], max_steps=self.config.halting.max_steps)
        return [("steps by position", pixels(plot_steps(out.steps)))]
