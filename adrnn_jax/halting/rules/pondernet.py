"""PonderNet (Banino et al., 2021), whose loss is an expectation over the halting step."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Bool, Float

from adrnn_jax.cells.base import Cell, unroll
from adrnn_jax.halting.rules.base import (
    Error,
    Features,
    HaltingRule,
    Loss,
    Outputs,
    Ready,
    Scalar,
    Scores,
)
from adrnn_jax.halting.rules.head import HaltingHead
from adrnn_jax.layers.lateral import with_spectra

PRIOR = 0.1  # λ_p, of the geometric prior


class PonderNet(HaltingRule):
    """A head gives each step's chance λ_t of being the last, if it is reached.

    The paper samples the step. This takes the median, so that an answer can be repeated.
    """

    tied_layers = ("head",)

    def __init__(
        self, cell: Cell, *, head_features: int = 2, initial_bias: float = -2.0, rngs: nnx.Rngs
    ) -> None:
        self.cell = cell
        self.head = HaltingHead(cell.features, head_features, initial_bias, rngs)

    @classmethod
    def from_config(cls, cell: Cell, halting: Any, rngs: nnx.Rngs) -> Self:
        keys = "head_features", "initial_bias"
        return cls(cell, **{key: halting[key] for key in keys}, rngs=rngs)

    def initial_memory(self, h0: Features) -> Float[Array, " batch"]:
        return jnp.ones(h0.shape[0], jnp.float32)

    def score(self, before: Features, after: Features, memory: Array) -> tuple[Scores, Array]:
        survival = memory * nnx.sigmoid(-self.head(after))
        # Unlike a comparison, a step function passes a NaN on, which stops the example.
        return jnp.heaviside(0.5 - survival, 1.0), survival

    def _distribution(self, outputs: Outputs) -> tuple[Float[Array, "steps batch"], Scalar]:
        """The chance that each step is the last, and its divergence from the prior."""
        logits = jax.vmap(self.head)(outputs)
        log_stop, log_go = jax.nn.log_sigmoid(logits), jax.nn.log_sigmoid(-logits)
        reached = jnp.exp(log_go.cumsum(0) - log_go)
        stop, go = reached * jnp.exp(log_stop), reached * jnp.exp(log_go)
        divergence = stop * (log_stop - jnp.log(PRIOR)) + go * (log_go - jnp.log1p(-PRIOR))
        return stop, divergence.sum(0).mean()

    def loss(
        self,
        h0: Features,
        error: Error,
        *,
        max_steps: int,
        ponder_weight: float,
        halting: Bool[ArrayLike, ""] = True,
    ) -> Loss:
        """Each step's error, weighted by its chance, plus β times the divergence (Equation 3)."""
        cell = with_spectra(self.cell, h0)
        outputs = unroll(cell, cell.initial_state(h0), cell.drive(h0), max_steps)
        chances, divergence = self._distribution(outputs)
        chances *= halting
        chances = chances.at[-1].add(1 - chances.sum(0))
        errors, metrics = jax.vmap(error)(outputs)
        metrics |= {"steps": jnp.arange(1, max_steps + 1)[:, None]}
        errors, metrics = jax.tree.map(lambda x: (chances * x).sum(0).mean(), (errors, metrics))
        return errors + ponder_weight * halting * divergence, metrics

    def supervised_loss(
        self, initial: Features, outputs: Outputs, ready: Ready, haste_weight: float
    ) -> Scalar:
        return self.head.loss(outputs, ready, haste_weight)
