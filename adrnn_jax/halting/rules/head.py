"""The small network from which a learned rule reads its scores."""

from flax import nnx

from adrnn_jax.halting.head import Pool, pool_max
from adrnn_jax.halting.rules.base import Features, Scores


class HaltingHead(nnx.Module):
    """Equation 8 as the authors' program has it: 1×1 convolution, global max, dense. A logit."""

    def __init__(self, in_features: int, features: int, bias: float, rngs: nnx.Rngs) -> None:
        self.conv = nnx.Linear(in_features, features, rngs=rngs)
        # Negative weights start it as a veto, "halt unless some position objects", which holds at
        # any picture size.
        weights, start = map(nnx.initializers.constant, (-1 / features, bias))
        self.dense = nnx.Linear(features, 1, kernel_init=weights, bias_init=start, rngs=rngs)

    def __call__(self, x: Features, pool: Pool = None) -> Scores:
        return self.dense(pool_max(self.conv(x), pool))[:, 0]
