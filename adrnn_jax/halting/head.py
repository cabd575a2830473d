"""The small network from which a learned rule reads its scores."""

import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from adrnn_jax.halting.layout import Mask, Segments

HeadWeights = dict[str, dict[str, Array]]
Pool = Mask | Segments | None  # the positions of each example, where they are not simply all


def pool_max(x: Float[Array, "batch *space features"], pool: Pool) -> Float[Array, "n features"]:
    if isinstance(pool, Segments):
        return pool.max(x)
    space = tuple(range(1, x.ndim - 1))
    if pool is not None:  # padding takes the least value, and so never wins
        least = jax.lax.stop_gradient(x.min(space, keepdims=True, initial=0))
        x = jnp.where(pool[..., None], x, least - 1)
    return x.max(space, initial=-jnp.inf)


def init_halting_head(
    key: PRNGKeyArray, in_features: int, features: int = 2, bias: float = -5.0
) -> HeadWeights:
    """Initial weights for `halting_head`, as `ACT` has them.

    Args:
        key: a random key.
        in_features: the width of the output that the head reads.
        features: the number of channels that it pools.
        bias: the bias of its logit. At −5, an untrained layer takes about 150 steps.
    """
    kernel = jax.nn.initializers.lecun_normal()(key, (in_features, features), float)
    return {
        "conv": {"kernel": kernel, "bias": jnp.zeros(features)},
        # Negative weights start it as a veto, "halt unless some position objects", which holds at
        # any picture size.
        "dense": {
            "kernel": jnp.full((features, 1), -1 / features, float),
            "bias": jnp.full(1, bias, float),
        },
    }


def halting_head(
    weights: HeadWeights,
    x: Float[Array, "batch *space features"],
    pool: Pool = None,
    *,
    per_position: bool = False,
) -> Float[Array, "examples *_space"]:
    """The logit of a halting score, dense(max(conv(x))), where conv is 1 × 1.

    >>> weights = init_halting_head(jax.random.key(0), 8)
    >>> halting_head(weights, jnp.ones((2, 5, 8))).shape
    (2,)

    Args:
        weights: from `init_halting_head`.
        x: a step's output.
        pool: what the maximum is taken over: all of an example's positions, those where this mask
            is True, or each graph of these `Segments`.
        per_position: whether to give each position a logit of its own, with no maximum.
    """
    conv, dense = weights["conv"], weights["dense"]
    features = x @ conv["kernel"] + conv["bias"]
    pooled = features if per_position else pool_max(features, pool)
    return (pooled @ dense["kernel"] + dense["bias"])[..., 0]


class HaltingHead(nnx.Module):
    """`halting_head` with its weights. It is Equation 8 as the authors' program has it."""

    def __init__(self, in_features: int, features: int, bias: float, rngs: nnx.Rngs) -> None:
        def layer(name: str, *widths: int) -> nnx.Linear:
            def init(part: str) -> nnx.Initializer:
                weights = functools.partial(init_halting_head, features=features, bias=bias)
                return lambda key, _, dtype: weights(key, in_features)[name][part].astype(dtype)

            return nnx.Linear(
                *widths, kernel_init=init("kernel"), bias_init=init("bias"), rngs=rngs
            )

        self.conv, self.dense = layer("conv", in_features, features), layer("dense", features, 1)

    def __call__(self, x: Float[Array, "batch *space features"], pool: Pool = None) -> Array:
        return halting_head(nnx.to_pure_dict(nnx.state(self)), x, pool)
