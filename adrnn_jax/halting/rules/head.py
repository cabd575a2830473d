"""The small network from which a learned rule reads its scores."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array

from adrnn_jax.halting.rules.base import Features, Ready, Scalar, Scores, masked_mean
from adrnn_jax.halting.step import Mask, spread


class HaltingHead(nnx.Module):
    """Equation 8 as the authors' program has it: 1×1 convolution, global max, dense. A logit."""

    def __init__(self, in_features: int, features: int, bias: float, rngs: nnx.Rngs) -> None:
        self.conv = nnx.Linear(in_features, features, rngs=rngs)
        # Negative weights start it as a veto, "halt unless some position objects", which holds at
        # any picture size.
        weights, start = map(nnx.initializers.constant, (-1 / features, bias))
        self.dense = nnx.Linear(features, 1, kernel_init=weights, bias_init=start, rngs=rngs)

    def __call__(self, x: Features, mask: Mask | None = None) -> Scores:
        features = self.conv(x)
        if mask is not None:  # padding takes the least value, and so never wins
            least = features.min(tuple(range(1, x.ndim - 1)), keepdims=True)
            features = jnp.where(mask[..., None], features, jax.lax.stop_gradient(least) - 1)
        pooled = features.max(axis=tuple(range(1, x.ndim - 1)))
        return self.dense(pooled)[:, 0]


def readiness_loss(logits: Array, ready: Ready, haste_weight: float, mask: Mask | None) -> Scalar:
    """Cross-entropy against `ready`, in which a step that is not weighs `haste_weight`."""
    late, hasty = nnx.softplus(-logits), haste_weight * nnx.softplus(logits)
    return masked_mean(jnp.where(spread(ready, logits), late, hasty).mean(0), mask)
