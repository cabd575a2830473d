"""A cell in which neighbours swap their symbols, so that things move and keep their identity."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from adrnn_jax.cells.sharpening import Sharpening
from adrnn_jax.layers.conv import Maps
from adrnn_jax.layers.stencils import sums

AXES = (1, 0), (0, 1)  # as offsets to the next position
SWEEPS = [(axis, parity) for axis in range(len(AXES)) for parity in range(2)]


def _places(x: Maps, axis: int) -> Int[Array, "batch height width 1"]:
    return lax.broadcasted_iota(jnp.int32, (*x.shape[:-1], 1), 1 + axis)


class ExchangeCell(Sharpening):
    """An exclusion process of several species, run as an odd–even transposition sort is.

    Each position holds one symbol, at first its input's. Along each axis in turn, the even pairs
    of neighbours act, and then the odd ones. A learned table says, by the pair's two symbols,
    whether they stay, swap or, if the cell `cancels`, both become blank. In training the choice is
    soft, and the state holds the probability of each symbol, as if positions were independent.

    >>> cell, h0 = ExchangeCell(3, 4, rngs=nnx.Rngs(0)), jnp.eye(3)[jnp.zeros((2, 5, 7), int)]
    >>> cell(cell.initial_state(h0), cell.drive(h0)).shape
    (2, 5, 7, 4)

    Args:
        in_features: the number of symbols. The largest channel of the input is its symbol.
        features: the number of channels of the state: one for each symbol, and one for the blank.
        cancels: whether a pair can vanish. If not, the number of each symbol is conserved.
        rngs: the random streams for the initial weights.
    """

    def __init__(
        self, in_features: int, features: int, *, cancels: bool = False, rngs: nnx.Rngs
    ) -> None:
        if features <= in_features:
            raise ValueError(
                f"an ExchangeCell needs more than {features} features for {in_features} channels "
                "of input; raise cell.features, or set stem.layers=None"
            )
        self.features = features
        prior = jnp.array([0, -0.5, -0.5] if cancels else [0, -1])  # stay, swap, cancel
        noise = jax.random.normal(rngs.params(), (len(prior), len(AXES) * features**2))
        self.actions = nnx.Param(prior[:, None] + 0.05 * noise)

    @property
    def radius(self) -> int:
        return 2

    def initial_state(self, h0: Maps) -> Maps:
        symbols = jax.nn.one_hot(h0.argmax(-1), self.features, dtype=h0.dtype)
        # The gradient passes straight through, and an unknown symbol stays NaN.
        h0 = jnp.pad(h0, [(0, 0)] * 3 + [(0, self.features - h0.shape[-1])])
        return symbols + (h0 - lax.stop_gradient(h0))

    def begin_masked(
        self, h0: Maps, mask: Bool[Array, "batch height width"], *_: Any
    ) -> tuple[Maps, Maps]:
        """The drive says, for each sweep, which positions act with their next neighbour."""
        real = mask[..., None].astype(h0.dtype)
        leads = [
            real * sums(real, ((AXES[i],),)) * (_places(real, i) % 2 == odd) for i, odd in SWEEPS
        ]
        return jnp.concatenate(leads, -1), self.initial_state(h0)

    def drive(self, h0: Maps) -> Maps:
        return self.begin_masked(h0, jnp.ones_like(h0[..., 0], bool))[0]

    def chances(self) -> Float[Array, "actions axes first second"]:
        """Of each action, by a pair's symbols. The gradient is that of the soft choice."""
        soft = jax.nn.softmax(2 * self.actions[...], 0)
        hard = jax.nn.one_hot(soft.argmax(0), len(soft), axis=0)
        chosen = lax.stop_gradient(self.sharpness * hard + (1 - self.sharpness) * soft)
        chosen += soft - lax.stop_gradient(soft)
        return chosen.reshape(len(soft), len(AXES), self.features, self.features)

    def __call__(self, state: Maps, drive: Maps) -> Maps:
        _, swaps, *cancels = self.chances().astype(state.dtype)
        to_blank = (-jnp.eye(self.features, dtype=state.dtype)).at[-1].add(1)
        # Channels first, since XLA vectorises only the last axis, and they are few.
        x, leads = (jnp.moveaxis(y, -1, 0).reshape(y.shape[-1], -1) for y in (state, drive))
        for lead, (axis, _) in zip(leads, SWEEPS, strict=True):
            if state.shape[1 + axis] == 1:  # a row
                continue
            stride = state.shape[2] if axis == 0 else 1
            # A tile is cut from a picture, so its last position may lead a pair that is not there.
            inside = _places(state, axis).ravel() < state.shape[1 + axis] - 1
            first, second = inside * lead * x, jnp.roll(x, -stride, 1)
            onward = first * (swaps[axis] @ second) - second * (swaps[axis].T @ first)
            changes = [-onward, onward]
            for table in cancels:
                lost = first * (table[axis] @ second), second * (table[axis].T @ first)
                changes = [a + to_blank @ b for a, b in zip(changes, lost, strict=True)]
            x += changes[0] + jnp.roll(changes[1], stride, 1)
        return jnp.moveaxis(x.reshape(-1, *state.shape[:-1]), 0, -1)
