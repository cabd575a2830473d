"""A whole network: stem (Equation 1), recurrence (2) and head (3)."""

import contextlib
import dataclasses
import math
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, ArrayLike

from adrnn_jax.halting.rules.base import Features, HaltingRule
from adrnn_jax.halting.step import History, Mask, Pondered
from adrnn_jax.supervised.heads import Head
from adrnn_jax.supervised.stems import Stem
from adrnn_jax.training.symmetry import Tie

Result = TypeVar("Result", Pondered, History)


@dataclasses.dataclass(frozen=True)
class StepLimit:
    """A network's own cap, which may grow with the sides of an input."""

    constant: int = 0
    per_side: float = 0.0
    per_position: float = 0.0
    axes: int = 2  # of positions, in an input

    def __call__(self, shape: tuple[int, ...]) -> Any:
        """For one input of this shape. In an export the sides are symbols, and the cap an array."""
        sides = shape[: self.axes]
        steps = self.constant + self.per_side * sum(sides) + self.per_position * math.prod(sides)
        return (
            jnp.ceil(steps).astype(jnp.int32) if isinstance(steps, jax.Array) else math.ceil(steps)
        )


class Network(nnx.Module):
    """Inputs in, logits out. `dtype` is what the cell computes in; parameters stay float32."""

    step_limit = StepLimit()
    precision = "default"  # of its matrix products; `load_model` sets a stored model's own

    def __init__(
        self, stem: Stem, layer: HaltingRule, readout: Head, dtype: str = "float32"
    ) -> None:
        self.stem = stem
        self.layer = layer
        self.readout = readout
        self.dtype = dtype

    def tied_layers(self) -> dict[str, Tie]:
        """For `symmetry.tie`: what each part names."""
        parts = {
            "stem": self.stem.tied_layers(),
            "layer": dict.fromkeys(self.layer.tied_layers, Tie()),
            "layer.cell": dict.fromkeys(self.layer.cell.tied_layers, Tie()),
            "readout": self.readout.tied_layers(),
        }
        return {f"{part}.{name}": tie for part, ties in parts.items() for name, tie in ties.items()}

    def encode(self, x: ArrayLike, mask: Mask | None = None) -> Features:
        return self.stem(x, mask).astype(self.dtype)

    def context(self, x: Any, mask: Mask | None = None) -> tuple:
        """What the cell's `drive` takes beside the encoded input."""
        return ()

    def decode(self, features: Features, mask: Mask | None = None) -> Array:
        return self.readout(features.astype(jnp.float32), mask)

    def decoded(self, result: Result, mask: Mask | None = None) -> Result:
        """With logits for the output, and with what is by position at the logits' positions."""
        fields = result._asdict()
        by_position = fields.keys() - {"output", "state"} if self.layer.per_position else ()
        moved = {name: self.readout.at_logits(fields[name]) for name in by_position}
        return result._replace(output=self.decode(result.output, mask), **moved)

    def in_its_precision(self) -> contextlib.AbstractContextManager:
        own = self.precision != "default"
        return jax.default_matmul_precision(self.precision) if own else contextlib.nullcontext()

    def __call__(self, x: ArrayLike, *, mask: Mask | None = None, **options: Any) -> Any:
        """As the halting rule's call, with logits for the output, and for a record's outputs.

        Without `max_steps`, the cap is the model's own.
        """
        options.setdefault("max_steps", self.step_limit(np.shape(x)[1:]))
        inside = mask if mask is not None and jnp.ndim(mask) > 1 else None
        with self.in_its_precision():
            h0 = self.encode(x, inside)
            mask = mask if inside is None else jnp.reshape(inside, h0.shape[:-1])
            result = self.layer(h0, mask=mask, **options)
            if not options.get("record"):
                return self.decoded(result, inside)
            out, history = result
            return self.decoded(out, inside), jax.vmap(self.decoded, (0, None))(history, inside)
