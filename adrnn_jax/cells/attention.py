"""A cell on tokens that says how they read one another, so that it can generate from a cache."""

import abc
import itertools
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PyTree

from adrnn_jax.cells.base import Cell

Tokens = Float[Array, "batch tokens features"]
Real = Bool[Array, "batch tokens"]
Places = Int[Array, "batch tokens"]
Visible = Bool[Array, "batch #tokens length"]


class AttentionCell(Cell):
    """A cell whose tokens meet only in attention. A rule's `decode` needs one.

    A subclass sets `features`, and defines `entry` and `attend`, and perhaps `start` and `output`.
    The other methods of a `Cell` follow from those, with padding and causal masks, and
    `decode` refuses a cell that overrides them. Every leaf of the state and of an entry has a
    shape that starts (batch, tokens).

    Attributes:
        causal: whether a token attends only to itself and those before it.
        in_features: the width of the input, if it is not `features`.
    """

    causal: bool = True
    in_features: int | None = None
    state_per = "position"

    def start(self, h0: Tokens, place: Places) -> PyTree:
        """Each token's first state, from its input and its place. Unless overridden, the input."""
        return h0

    @abc.abstractmethod
    def entry(self, state: Any) -> PyTree:
        """What other tokens read of each token, such as its key and value. It is what is cached."""

    @abc.abstractmethod
    def attend(self, state: Any, entries: Any, visible: Visible) -> PyTree:
        """The next state of some tokens, each of which reads the `entries` that are `visible`."""

    def drive(self, h0: Tokens) -> Real:
        return jnp.ones_like(h0[..., 0], bool)

    def initial_state(self, h0: Tokens) -> PyTree:
        return self.begin_masked(h0, self.drive(h0))[1]

    def begin_masked(self, h0: Tokens, mask: Real, *_: Any) -> tuple[Real, PyTree]:
        return mask, self.start(h0, mask.cumsum(1) - 1)  # so that padding may stand anywhere

    def __call__(self, state: Any, drive: Real) -> PyTree:
        visible = drive[:, None]
        if self.causal:
            visible &= jnp.tri(drive.shape[1], dtype=bool)
        return self.attend(state, self.entry(state), visible)


def can_decode(cell: Cell) -> bool:
    """Whether the cell's whole step is in `start`, `entry` and `attend`, which `decode` calls."""
    derived = {"drive", "initial_state", "begin_masked", "__call__"}
    below = itertools.takewhile(lambda cls: cls is not AttentionCell, type(cell).__mro__)
    return isinstance(cell, AttentionCell) and not any(derived & vars(cls).keys() for cls in below)
