"""A stack of arrays as a pure value, with one operation for each example of a batch."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

POP, NOOP, PUSH = range(3)


class Stack(NamedTuple):
    """Stacks of fixed capacity, for any batch shape. Gradients flow from `top` to pushed frames.

    >>> stack = Stack.empty(jnp.zeros((2, 1)), capacity=4, batch_dims=1)
    >>> stack = stack.apply(jnp.array([PUSH, POP]), jnp.array([[7.0], [8.0]]))
    >>> stack.top().tolist(), stack.depth.tolist()
    ([[7.0], [0.0]], [1, 0])

    Attributes:
        frames: slot 0 is the bottom, which is never written. It is the top of an empty stack.
        depth: how many frames each stack holds.
        overflowed: whether a push has ever found it full. That push was dropped.
        newest: a copy of the top frame, made just after the write. Were `top` to read `frames`,
            XLA would keep that read safe from the next write by copying them all at each step.
    """

    frames: Float[Array, "..."]
    depth: Int[Array, "*batch"]
    overflowed: Bool[Array, "*batch"]
    newest: Float[Array, "..."]

    @classmethod
    def empty(cls, bottom: Float[Array, "..."], capacity: int, batch_dims: int = 0) -> "Stack":
        """Stacks for frames like `bottom`, whose first `batch_dims` axes are the batch."""
        batch, frame = bottom.shape[:batch_dims], bottom.shape[batch_dims:]
        frames = jnp.broadcast_to(
            jnp.expand_dims(bottom, batch_dims), (*batch, capacity + 1, *frame)
        )
        depth = jnp.zeros(batch, jnp.int32)
        return cls(frames, depth, depth.astype(bool), jnp.asarray(bottom, frames.dtype))

    def _slot(self, depth: Int[Array, "*batch"]) -> tuple[Array, ...]:
        # Not `jnp.indices`, which refuses the symbolic shapes of an export.
        return (*jnp.ix_(*map(jnp.arange, depth.shape)), depth)

    def top(self) -> Float[Array, "..."]:
        """The newest frame of each stack."""
        return self.newest

    def apply(self, operation: Int[ArrayLike, "*#batch"], frame: Float[Array, "..."]) -> "Stack":
        """Pop, do nothing, or push `frame`. A pop leaves an empty stack empty."""
        capacity = self.frames.shape[self.depth.ndim] - 1
        # The slot above the top is free, so it can be written whatever the operation.
        frame = jnp.asarray(frame, self.frames.dtype)
        frames = self.frames.at[self._slot(self.depth + 1)].set(frame, mode="drop")
        depth = self.depth + jnp.asarray(operation, self.depth.dtype) - NOOP
        overflowed, depth = self.overflowed | (depth > capacity), depth.clip(0, capacity)
        return Stack(frames, depth, overflowed, frames[self._slot(depth)])
