"""What a halting rule needs from a recurrent cell."""

import abc
from typing import Any, NoReturn, Self

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Bool, Float, PyTree

from adrnn_jax.layers.lateral import has_lateral, with_spectra


def sigmoid(x: Array) -> Array:
    """For gates. On a CPU it takes a third of the time of `jax.nn.sigmoid`."""
    return (jnp.tanh(x / 2) + 1) / 2


class Cell(nnx.Module, abc.ABC):
    """One step of a recurrence over a constant input: h_t = r(h_{t-1}, h0) (Equation 2).

    A subclass sets `features` and defines `__call__`. The other methods suit a cell whose state is
    a single array that starts at zero. Every array has the batch first and the features last.

    A cell may declare `radius`, `pointwise_drive`, `stencil`, `step_some` or `step_centres`, which
    allow faster drivers. A declaration is a claim about the whole class, so it counts only in the
    body of the cell's own class, and is not inherited. A subclass for which it still holds repeats
    it, as in `radius = LocRNNCell.radius`.

    Attributes:
        features: channels of the output.
        tied_layers: names of the attributes whose weights `train.tie_turns` may tie. Name a layer
            only if each `kernel` in it is (rows, columns, inputs, outputs) or (inputs, outputs),
            every other weight has channels last, and no channel has a meaning of its own.
        state_per: what each leaf of the state has a row for, as for `act`. If it is None, that
            is found by tracing `initial_state` at a second size, and a doubtful leaf is refused.
    """

    features: int
    tied_layers: tuple[str, ...] = ()
    state_per: PyTree = None

    @property
    def radius(self) -> int | None:
        """How far one step reads from a position of a picture, or None if there is no such bound.

        Declare it only if every leaf of the state and the drive is a map, and `output` reads no
        neighbour. The driver "tiles" then visits only the positions near a change.
        """
        return None

    @property
    def pointwise_drive(self) -> bool:
        """Whether a position's drive and first state depend on its own input alone.

        With a `radius` and a rounded state, a large grid then runs as a cellular automaton.
        """
        return False

    @property
    def stencil(self) -> tuple[tuple[int, ...], ...] | None:
        """The offsets of all positions whose state or input a step reads, its own included.

        Declare it only if the first state is pointwise, and the cell does the same everywhere but
        at the edge. With a rounded state, it then runs as a cellular automaton.
        """
        return None

    def prepared(self, h0: Float[Array, "batch *space inputs"]) -> Self:
        """The same cell, with any work done that all steps over such an input can share.

        Unless overridden, that is the Fourier transform of this package's large kernels.
        """
        if not has_lateral(self):
            return self
        state = jax.tree.leaves(jax.eval_shape(self.initial_state, h0))
        return with_spectra(self, max(state, key=lambda x: x.size))

    def softened(self, share: Float[ArrayLike, ""]) -> Self:
        """The cell for early training, with only this share of what would hinder learning then."""
        return self

    def drive(self, h0: Float[Array, "batch *space inputs"]) -> PyTree:
        """The terms that depend on the input alone, computed once, outside the loop."""
        return h0

    def begin_masked(
        self,
        h0: Float[Array, "batch *space inputs"],
        mask: Bool[Array, "batch *space"],
        *context: Any,
    ) -> tuple[PyTree, PyTree]:
        """The drive and the first state of a padded input. At padding, `h0` and the state are zero.

        That is enough for a cell that reads its neighbours by one convolution or one sum. One that
        attends, or takes a mean, overrides this to put the mask into its drive.
        """
        return self.drive(h0, *context), self.initial_state(h0)

    def initial_state(self, h0: Float[Array, "batch *space inputs"]) -> PyTree:
        """The state before the first step."""
        return jnp.zeros((*h0.shape[:-1], self.features), h0.dtype)

    @abc.abstractmethod
    def __call__(self, state: Any, drive: Any) -> PyTree:
        """The next state."""

    def output(self, state: Any) -> Float[Array, "batch *space features"]:
        """The part of the state that the readout and the halting head see."""
        return state


def declared(part: Any, name: str) -> Any:
    """An attribute that allows a fast path, or None unless the part's own class defines it."""
    return getattr(part, name) if name in vars(type(part)) else None


def refuse_padding(self: Cell, *_: Any, **__: Any) -> NoReturn:
    """The `begin_masked` of a cell whose answer padding would change."""
    raise ValueError(
        f"padding would reach this {type(self).__name__}'s answer, so it takes no mask; use "
        'LocRNNCell or ConvGRUCell with norm="pixel"'
    )
