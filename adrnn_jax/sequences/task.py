"""Parity and prefix sums: strings of bits, each ±1, or 0 for none."""

import abc
from collections.abc import Sequence
from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, ArrayLike

from adrnn_jax.base.task import Requirements
from adrnn_jax.sequences import keys
from adrnn_jax.supervised.curriculum import Stage, harder
from adrnn_jax.supervised.examples import TEST, TRAIN, VALIDATION, Example
from adrnn_jax.supervised.heads import PositionHead
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.stems import Stem
from adrnn_jax.supervised.task import Supervised


class Bits(Stem):
    """A stem with no layers, for which a bit is a position or else a channel."""

    def __init__(self, channels: int, by_position: bool, rngs: nnx.Rngs) -> None:
        super().__init__(channels, (), rngs)
        self.by_position = by_position

    def values(self, x: ArrayLike) -> Array:
        bits = jnp.asarray(x, jnp.float32)
        return bits[..., None] if self.by_position else bits


class BitHead(PositionHead):
    """One logit, from a dense layer whose weights are the head's own."""

    def __init__(self, in_features: int, rngs: nnx.Rngs) -> None:
        dense = nnx.Linear(in_features, 1, rngs=rngs)
        self.kernel, self.bias = dense.kernel, cast(nnx.Param, dense.bias)

    def __call__(self, x: Array, mask: Array | None = None) -> Array:
        return (x @ self.kernel + self.bias)[..., 0]


class BitTask(Supervised):
    difficulty, input_type = "bits", np.int8

    @property
    def label(self) -> str:
        return self.config.halting.rule

    @abc.abstractmethod
    def sample(self, rng: np.random.Generator, count: int, least: int, most: int) -> tuple:
        """Strings, and their labels."""

    def stem(self, rngs: nnx.Rngs) -> Bits:
        return Bits(self.config.get("entries", 1), self.by_position, rngs)

    def head(self, features: int, rngs: nnx.Rngs) -> BitHead:
        return BitHead(features, rngs)

    def stage(self, step: int) -> Stage:
        return {"unroll": self.config.train.max_steps, "burn_in": 0}

    def drawn(self, seed: list[int], count: int, least: int, most: int) -> list[Example]:
        x, y = self.sample(np.random.default_rng(seed), count, least, most)
        return list(map(Example, x, y, np.count_nonzero(x, 1)))

    def training_examples(self, step: int, rows: range, *_: Any) -> list[Example]:
        seed, train = [self.config.seed, TRAIN, step], self.config.train
        return self.drawn(seed, train.batch_size, 1, train.bits)[rows.start : rows.stop]

    def generated(self, least: int, most: int, stream: int = TEST) -> Sequence[Example]:
        test = self.config.test
        return self.drawn([test.seed, stream, least, most], test.examples, least, most)


class Parity(BitTask):
    """Is the number of +1s odd? As in Graves (2016), the bits stand at random places."""

    config_keys, axes = keys.KEYS | keys.PARITY, 0

    @property
    def input_shape(self) -> str:  # type: ignore[override]
        return str(self.config.entries)

    def requirements(self) -> Requirements:
        yield from super().requirements()
        config = self.config
        yield "train.bits", config.train.bits <= config.entries, "at most entries"
        ranges = (len(x) == 2 and x[0] <= x[1] <= config.entries for x in config.test.bits)
        yield "test.bits", all(ranges), "pairs of the fewest and the most bits, up to entries"

    def sample(self, rng: np.random.Generator, count: int, least: int, most: int) -> tuple:
        shape = count, self.config.entries
        is_set = rng.random(shape).argsort(1) < rng.integers(least, most + 1, (count, 1))
        strings = np.int8(2 * rng.integers(0, 2, shape) - 1) * is_set
        return strings, (strings > 0).sum(1) % 2

    def record(self, model: Network, logits: np.ndarray, example: Example) -> dict[str, Any]:
        return {"correct": (logits > 0) == example.y}

    def test_sets(self) -> dict[str, Sequence]:
        return {f"{a} to {b} bits": self.generated(a, b) for a, b in self.config.test.bits}

    def validation_sets(self) -> dict[str, Sequence]:
        bits = self.config.train.bits
        return {f"{bits} bits": self.generated(bits, bits, VALIDATION)}


class PrefixSums(BitTask):
    """The parity of each prefix of a string (Schwarzschild et al., 2021), halting by position."""

    config_keys, axes, by_position, input_shape = keys.KEYS | keys.PREFIX_SUMS, 1, True, "bits"

    def sample(self, rng: np.random.Generator, count: int, least: int, most: int) -> tuple:
        strings = 2 * rng.integers(0, 2, (count, most), np.int8) - 1
        return strings, (strings > 0).cumsum(1) % 2

    def test_sets(self) -> dict[str, Sequence]:
        return {f"{bits} bits": self.generated(bits, bits) for bits in self.config.test.bits}

    def validation_sets(self) -> dict[str, Sequence]:
        bits = harder(self.config.train.bits, self.config.test.bits, self.config.train.bits)
        return {f"{bits} bits": self.generated(bits, bits, VALIDATION)}
