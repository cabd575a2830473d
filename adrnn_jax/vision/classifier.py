"""The readout of a network that gives a whole picture one label."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, ArrayLike, Float

from adrnn_jax.layers.conv import Conv, Maps

POOLS: dict[str, Callable[..., Array]] = {"max": jnp.max, "mean": jnp.mean}
COLDEST = 0.01  # at which a log-sum-exp is as good as a maximum


def temperature_at(step: int, soft_steps: int) -> np.float32:
    """It is 1 for the first half of `soft_steps`, and falls to nearly 0 over the second."""
    return np.float32(np.clip(2 - 2 * step / soft_steps, COLDEST, 1))


class Classifier(nnx.Module):
    """1×1 convolution, global pool, dense. With `classes` of None, it gives one logit."""

    def __init__(
        self,
        in_features: int,
        features: int,
        *,
        classes: int | None = None,
        pool: str = "max",
        traces: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        self.classes, self.pool = classes, pool
        self.conv = Conv(in_features, features, rngs=rngs)
        self.dense = nnx.Linear(features, classes or 1, rngs=rngs)
        # Which paddles have been reached. Only the side loss and the pictures read it.
        self.trace = Conv(in_features, 1, rngs=rngs) if traces else None

    def __call__(
        self, x: Maps, temperature: Float[ArrayLike, ""] | None = None
    ) -> Float[Array, "batch *classes"]:
        """A `temperature` softens the maximum, so that every position gets a gradient."""
        maps = self.conv(x.astype(jnp.float32))
        if temperature is None:
            logits = self.dense(POOLS[self.pool](maps, (1, 2)))
        else:
            logits = self.dense(jax.nn.logsumexp(maps / temperature, (1, 2)) * temperature)
        return logits if self.classes else logits[:, 0]

    def activity(self, x: Maps) -> Float[Array, "batch height width"]:
        """What has been traced; without that readout, how far the state is from its mean."""
        if self.trace:
            return nnx.sigmoid(self.trace(x)[..., 0])
        distance = jnp.linalg.norm(x - x.mean((1, 2), keepdims=True), axis=-1)
        return distance / distance.max((1, 2), keepdims=True)
