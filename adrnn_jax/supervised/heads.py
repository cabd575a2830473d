"""What comes after the cell (Equation 3). A head owns its loss, and what counts as right."""

import abc
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy
from flax import nnx
from jaxtyping import Array, ArrayLike, Bool, Float

from adrnn_jax.halting.rules.base import Features
from adrnn_jax.halting.step import Mask
from adrnn_jax.layers.conv import Conv
from adrnn_jax.supervised.curriculum import Batch
from adrnn_jax.supervised.examples import UNGRADED
from adrnn_jax.training.objective import Grade
from adrnn_jax.training.symmetry import Tie

POOLS = "max", "mean"
OUTSIDE = -1e30  # what padding counts as under a maximum


def _squared_hinge(logits: Array, one_hot: Array) -> Array:
    """Each class against the rest. Past a margin of 1 it asks for nothing more."""
    return jnp.square(nnx.relu(1 - (2 * one_hot - 1) * logits)).sum(-1)


LOSSES = {  # with classes
    "cross_entropy": lambda logits, one_hot: -(jax.nn.log_softmax(logits) * one_hot).sum(-1),
    "squared_hinge": _squared_hinge,
}


def position_record(right: Bool[np.ndarray, " graded"]) -> dict[str, Any]:
    record = {"correct": right.all(), "position_accuracy": right.mean() if right.size else 1.0}
    return record | {"_labels": (right.size, np.sum(~right))}


class Head(nnx.Module, abc.ABC):
    """From the cell's output to logits: one for each class, or one alone if `classes` is None."""

    classes: int | None = None
    loss: str = "cross_entropy"  # one of LOSSES

    @abc.abstractmethod
    def __call__(self, x: Features, mask: Mask | None = None) -> Array:
        """The logits. Positions where `mask` is False have no say in the others' answer."""

    def at_logits(self, values: Array) -> Array:
        """From a value for each of the cell's positions, to one for each position of the logits."""
        return values

    def labels(self, logits: Any) -> Any:
        """The answer that the logits give."""
        return logits.argmax(-1) if self.classes else logits > 0

    def errors(self, logits: Array, y: Array) -> Array:
        """The loss of each label."""
        if self.classes:
            return LOSSES[self.loss](logits, jax.nn.one_hot(y, self.classes))
        return optax.sigmoid_binary_cross_entropy(logits, y)

    @abc.abstractmethod
    def grade(self, output: Features, batch: Batch, by_position: bool) -> Grade:
        """In training, of each example, or of each position if those halt by themselves."""

    @abc.abstractmethod
    def record(self, logits: np.ndarray, y: Any) -> dict[str, Any]:
        """In testing, whether one answer is `correct`, and whatever else is worth recording."""

    @abc.abstractmethod
    def activity(self, x: Features) -> Float[Array, "batch *positions"]:
        """What a picture of the network at work shows, from 0 to 1."""

    def tied_layers(self) -> dict[str, Tie]:
        """The layers that `train.tie_turns` may tie. A class is the same at any turn."""
        return {}


class LabelHead(Head):
    """One label for the example: 1×1 convolution, global pool, dense."""

    def __init__(
        self,
        in_features: int,
        features: int,
        *,
        classes: int | None = None,
        pool: str = "max",
        rngs: nnx.Rngs,
    ) -> None:
        self.classes, self.pool = classes, pool
        self.conv = Conv(in_features, features, rngs=rngs)
        self.dense = nnx.Linear(features, classes or 1, rngs=rngs)

    def __call__(
        self, x: Features, mask: Mask | None = None, temperature: ArrayLike | None = None
    ) -> Float[Array, "batch *classes"]:
        """A `temperature` softens the maximum, so that every position gets a gradient."""
        maps, axes = self.conv(x.astype(jnp.float32)), tuple(range(1, x.ndim - 1))
        real = None if mask is None else mask.reshape(*x.shape[:-1], 1)
        maps = maps if real is None else jnp.where(real, maps, OUTSIDE)
        if temperature is not None:
            pooled = self.soft_maximum(maps, axes, temperature)
        else:
            pooled = maps.mean(axes, where=real) if self.pool == "mean" else maps.max(axes)
        logits = self.dense(pooled)
        return logits if self.classes else logits[:, 0]

    def soft_maximum(self, maps: Array, axes: tuple[int, ...], temperature: ArrayLike) -> Array:
        return jax.nn.logsumexp(maps / temperature, axes) * temperature

    def grade(self, output: Features, batch: Batch, by_position: bool) -> Grade:
        temperature = batch["temperature"][0] if "temperature" in batch else None
        logits = self(output, batch.get("mask"), temperature)
        correct = self.labels(logits) == batch["y"]
        return Grade(self.errors(logits, batch["y"]), correct, correct)

    def record(self, logits: np.ndarray, y: Any) -> dict[str, Any]:
        confidence = (
            scipy.special.softmax(logits).max()
            if self.classes
            else scipy.special.expit(abs(logits))
        )
        return {"correct": self.labels(logits) == y, "_confidence": confidence}

    def activity(self, x: Features) -> Float[Array, "batch *positions"]:
        """How far the state is from its mean."""
        axes = tuple(range(1, x.ndim - 1))
        distance = jnp.linalg.norm(x - x.mean(axes, keepdims=True), axis=-1)
        return distance / distance.max(axes, keepdims=True)

    def tied_layers(self) -> dict[str, Tie]:
        return {"conv": Tie(), "dense": Tie(outputs=False)}


class PositionHead(Head):
    """A label for each position, from a 1×1 convolution. A label of −1 is not graded."""

    def __init__(self, in_features: int, classes: int | None = None, *, rngs: nnx.Rngs) -> None:
        self.classes = classes
        self.conv = Conv(in_features, classes or 1, rngs=rngs)

    def __call__(self, x: Features, mask: Mask | None = None) -> Float[Array, "batch *rest"]:
        logits = self.conv(x.astype(jnp.float32))
        return logits if self.classes else logits[..., 0]

    def grade(self, output: Features, batch: Batch, by_position: bool) -> Grade:
        logits, y = self(output), batch["y"]
        axes, graded = tuple(range(1, y.ndim)), y != UNGRADED
        # So that the mean over all positions is the mean over those that are graded.
        weights = graded / jnp.maximum(graded.mean(axes, keepdims=True), 1e-9)
        errors, right = weights * self.errors(logits, y), (self.labels(logits) == y) | ~graded
        if by_position:
            errors, right = (x.reshape(output.shape[:-1]) for x in (errors, right))
            return Grade(errors, right, right)
        return Grade(errors.mean(axes), right.all(axes), right.all(axes))

    def record(self, logits: np.ndarray, y: Any) -> dict[str, Any]:
        return position_record((self.labels(logits) == y)[y != UNGRADED])

    def activity(self, x: Features) -> Float[Array, "batch *positions"]:
        logits = self(x)
        return self.labels(logits) / (self.classes - 1) if self.classes else nnx.sigmoid(logits)

    def tied_layers(self) -> dict[str, Tie]:
        return {"conv": Tie(outputs=False)}
