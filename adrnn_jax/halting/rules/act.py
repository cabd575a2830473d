"""Adaptive Computation Time (Graves, 2016), as Veerabadran et al. (2023) use it."""

from typing import Any

import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import PyTree

from adrnn_jax.base.keys import Count, Share
from adrnn_jax.cells.base import Cell
from adrnn_jax.halting.head import HaltingHead, Pool
from adrnn_jax.halting.losses import readiness_loss
from adrnn_jax.halting.rules.base import Features, HaltingRule, Outputs, Ready, Scalar, Scores
from adrnn_jax.halting.step import Mask
from adrnn_jax.halting.tiles import Pooling


class ACT(HaltingRule):
    """A cell under Adaptive Computation Time.

    The score of step t is read from the output before it, p_t = σ(dense(max(conv(h_{t−1})))), with
    the maximum taken over an example's real positions. `act` then stops and mixes.

    >>> from adrnn_jax import LocRNNCell
    >>> rngs = nnx.Rngs(0)
    >>> layer = ACT(LocRNNCell(in_features=3, features=8, kernel_size=3, rngs=rngs), rngs=rngs)
    >>> layer(jnp.ones((2, 5, 7, 3)), max_steps=10).output.shape
    (2, 5, 7, 8)

    Args:
        cell: any `Cell`, convolutional or not.
        epsilon: an example halts once its scores add up to 1 − ε.
        head_features: the number of channels that the halting head pools.
        initial_bias: the initial bias of the halting head's logit. At −5, an untrained layer takes
            about 150 steps.
        floor: scores under it count as zero. Without one, small scores add up and stop a run of
            thousands of steps early. Gradients pass straight through it.
        per_position: whether each token, pixel or node halts by itself.
        rngs: the random streams for the head's initial weights.

    References:
        Veerabadran et al., Adaptive recurrent vision performs zero-shot computation scaling to
        unseen difficulty levels, 2023, Equations 7 to 9.
    """

    tied_layers = ("head",)

    def __init__(
        self,
        cell: Cell,
        *,
        epsilon: Share = 0.01,
        head_features: Count = 2,
        initial_bias: float = -5.0,
        floor: Share = 0.0,
        per_position: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        self.cell = cell
        self.head = HaltingHead(cell.features, head_features, initial_bias, rngs)
        self.epsilon = epsilon
        self.floor = floor
        self.per_position = per_position

    def score(
        self, before: Features, after: Features, memory: Any, mask: Pool
    ) -> tuple[Scores, PyTree]:
        return self._floored(self.head(before, mask)), memory

    def _floored(self, logit: Scores) -> Scores:
        score = nnx.sigmoid(logit)
        return score - lax.stop_gradient(jnp.where(score < self.floor, score, 0))

    def pooling(self) -> Pooling:
        def score(peaks: Features, change: Scores, memory: Any) -> tuple[Scores, PyTree]:
            return self._floored(self.head.dense(peaks)[:, 0]), memory

        return Pooling(self.head.conv, score)

    def supervised_loss(
        self,
        initial: Features,
        outputs: Outputs,
        ready: Ready,
        haste_weight: float,
        mask: Mask | None = None,
    ) -> Scalar:
        # The first score is read from the initial output, which is never ready.
        outputs = jnp.concatenate([initial[None], outputs])
        ready = jnp.concatenate([jnp.zeros_like(ready[:1]), ready])
        return readiness_loss(self._each_step(self.head, outputs, mask), ready, haste_weight, mask)
