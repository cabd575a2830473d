"""Halting rules as modules. Each is a way to score a cell's steps for the one loop in `loops`."""

import abc
import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PyTree

from adrnn_jax.cells.base import Cell
from adrnn_jax.halting.loops import act, check_cap
from adrnn_jax.halting.step import Cap, Pondered
from adrnn_jax.lateral import prepared

Features = Float[Array, "batch *space _features"]
Scores = Float[Array, " batch"]


class HaltingHead(nnx.Module):
    """Equation 8 as the authors' program has it: 1×1 convolution, global max, dense. A logit."""

    def __init__(self, in_features: int, features: int, bias: float, rngs: nnx.Rngs) -> None:
        self.conv = nnx.Linear(in_features, features, rngs=rngs)
        # Negative weights start it as a veto, "halt unless some position objects", which holds at
        # any picture size.
        weights, start = map(nnx.initializers.constant, (-1 / features, bias))
        self.dense = nnx.Linear(features, 1, kernel_init=weights, bias_init=start, rngs=rngs)

    def __call__(self, x: Features) -> Scores:
        pooled = self.conv(x).max(axis=tuple(range(1, x.ndim - 1)))
        return self.dense(pooled)[:, 0]


class Recurrence(nnx.Module, abc.ABC):
    """A cell under a halting rule. The loop's state is (the cell's state, the rule's memory)."""

    cell: Cell
    epsilon: float = 0.01

    def initial_memory(self, h0: Features) -> PyTree:
        return ()

    @abc.abstractmethod
    def score(self, before: Features, after: Features, memory: Any) -> tuple[Scores, PyTree]:
        """The halting score of a step that changed the output so, and the next memory."""

    def begin(self, h0: Features) -> tuple[PyTree, PyTree]:
        """The drive, and the loop's first state."""
        return self.cell.drive(h0), (self.cell.initial_state(h0), self.initial_memory(h0))

    def step(self, drive: PyTree, carry: PyTree) -> tuple[PyTree, Features, Scores]:
        before, memory = carry
        after = self.cell(before, drive)
        output = self.cell.output(after)
        score, memory = self.score(self.cell.output(before), output, memory)
        return (after, memory), output, score

    def __call__(self, h0: Features, *, max_steps: Cap, differentiable: bool = False) -> Pondered:
        """Run the cell on `h0` until each example halts. The arguments are those of `act`."""
        check_cap(max_steps)
        if differentiable:
            return _ponder(self, h0, max_steps, True)
        return _infer(self, h0, max_steps, False)


def _ponder(layer: Recurrence, h0: Features, max_steps: Cap, differentiable: bool) -> Pondered:
    layer = prepared(layer, h0)
    drive, state = layer.begin(h0)
    out = act(
        functools.partial(layer.step, drive),
        state,
        max_steps=max_steps,
        epsilon=layer.epsilon,
        differentiable=differentiable,
    )
    state, _ = out.state
    return out._replace(output=out.output.astype(layer.cell.output(state).dtype), state=state)


# Outside any jit, a bare while_loop would compile again at every call.
_infer = jax.jit(_ponder, static_argnums=3)


class ACT(Recurrence):
    """A cell under Adaptive Computation Time (Equations 8 and 9).

    >>> from adrnn_jax import LocRNNCell
    >>> rngs = nnx.Rngs(0)
    >>> layer = ACT(LocRNNCell(in_features=3, features=8, kernel_size=3, rngs=rngs), rngs=rngs)
    >>> layer(jnp.ones((2, 5, 7, 3)), max_steps=10).output.shape
    (2, 5, 7, 8)

    Args:
        cell: any `Cell`, convolutional or not.
        epsilon: an example halts once its scores add up to 1 − ε.
        head_features: channels that the halting head pools.
        initial_bias: of the head's logit. At −5, an untrained layer takes about 150 steps.
        floor: scores under it count as zero. Without one, small scores add up and stop a run of
            thousands of steps early. They get no gradient, so it suits a head with its own loss.
    """

    def __init__(
        self,
        cell: Cell,
        *,
        epsilon: float = 0.01,
        head_features: int = 2,
        initial_bias: float = -5.0,
        floor: float = 0.0,
        rngs: nnx.Rngs,
    ) -> None:
        self.cell = cell
        self.head = HaltingHead(cell.features, head_features, initial_bias, rngs)
        self.epsilon = epsilon
        self.floor = floor

    def score(self, before: Features, after: Features, memory: Any) -> tuple[Scores, PyTree]:
        score = nnx.sigmoid(self.head(before))
        return jnp.where(score < self.floor, 0, score), memory
