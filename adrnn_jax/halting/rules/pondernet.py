"""PonderNet (Banino et al., 2021), whose loss is an expectation over the halting step."""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, ArrayLike, Bool, Float

from adrnn_jax.base.keys import Bounds, Count
from adrnn_jax.cells.base import Cell
from adrnn_jax.halting.head import HaltingHead, Pool
from adrnn_jax.halting.layout import Ids, Mask, Segments
from adrnn_jax.halting.losses import (
    Ready,
    Scalar,
    expectation,
    last_step_chances,
    pondernet_loss,
    readiness_loss,
)
from adrnn_jax.halting.rules.base import (
    Error,
    Features,
    HaltingRule,
    Loss,
    Outputs,
    Scores,
    as_segments,
    zero_each,
)
from adrnn_jax.halting.step import Stopping, at_least_float32


class PonderNet(HaltingRule):
    """A cell under PonderNet: a head gives each step's chance λ_t of being the last, if reached.

    A step's score is its chance of being the last, p_t = λ_t (1 − λ_1) … (1 − λ_{t−1}), and the
    answer is that step's own output. The paper samples the step. This takes the median, so that an
    answer can be repeated; a call's `threshold` picks another quantile.

    Args:
        cell: any `Cell`.
        head_features: the number of channels that the halting head pools.
        initial_bias: the initial bias of the halting head's logit.
        prior: λ_p, the probability of halting at each step under the geometric prior.
        per_position: whether each token, pixel or node halts by itself.
            In `loss`, none stops, so the others read states that would be frozen at inference.
        rngs: the random streams for the head's initial weights.

    References:
        Banino et al., PonderNet: learning to ponder, 2021.
    """

    epsilon, mix = 0.5, False
    tied_layers = ("head",)

    def __init__(
        self,
        cell: Cell,
        *,
        head_features: Count = 2,
        initial_bias: float = -2.0,
        prior: Annotated[float, Bounds(above=0, under=1)] = 0.1,
        per_position: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        self.cell, self.prior, self.per_position = cell, prior, per_position
        self.head = HaltingHead(cell.features, head_features, initial_bias, rngs)

    def initial_memory(self, h0: Features) -> Float[Array, " batch"]:
        return jnp.ones(h0.shape[0], at_least_float32(h0))

    def score(
        self, before: Features, after: Features, memory: Array, mask: Pool
    ) -> tuple[Scores, Array]:
        chance = nnx.sigmoid(self.head(after, mask))
        return memory * chance, memory * (1 - chance)

    def loss(
        self,
        h0: Features,
        error: Error,
        *context: Any,
        max_steps: int,
        ponder_weight: Float[ArrayLike, ""],
        mask: Mask | None = None,
        halting: Bool[ArrayLike, ""] = True,
        segments: Ids | None = None,
        num_segments: int | None = None,
        driver: str | None = None,
    ) -> Loss:
        """Each step's error by its chance, plus β times the divergence from the prior (Equation 3).

        `ponder_weight` is β. The other arguments are as for `HaltingRule.loss`.
        """
        graphs, endless = as_segments(segments, num_segments, mask), Stopping(max_steps, jnp.inf)
        _, history = self.run(
            h0, context, mask, endless, record=True, segments=graphs, driver=driver
        )
        return self._expected_loss(history.output, error, ponder_weight, mask, halting, graphs)

    def loss_over(
        self,
        initial: Features,
        outputs: Outputs,
        error: Error,
        *,
        ponder_weight: Float[ArrayLike, ""],
        mask: Mask | None = None,
        halting: Bool[ArrayLike, ""] = True,
    ) -> Loss:
        return self._expected_loss(zero_each(mask, outputs), error, ponder_weight, mask, halting)

    def _expected_loss(
        self,
        outputs: Outputs,
        error: Error,
        ponder_weight: Float[ArrayLike, ""],
        mask: Mask | None,
        halting: Bool[ArrayLike, ""],
        segments: Segments | None = None,
    ) -> Loss:
        logits = self._each_step(self.head, outputs, mask if segments is None else segments)
        errors, metrics = jax.vmap(error)(outputs)
        loss = pondernet_loss(
            logits,
            errors,
            ponder_weight=ponder_weight,
            prior=self.prior,
            mask=mask,
            halting=halting,
        )
        steps, chances = jnp.arange(1, len(outputs) + 1), last_step_chances(logits, halting)
        metrics |= {"steps": steps, "capped": (steps == len(outputs)) & halting}
        return loss, {name: expectation(chances, x, mask) for name, x in metrics.items()}

    def supervised_loss(
        self,
        initial: Features,
        outputs: Outputs,
        ready: Ready,
        haste_weight: float,
        mask: Mask | None = None,
    ) -> Scalar:
        return readiness_loss(self._each_step(self.head, outputs, mask), ready, haste_weight, mask)
