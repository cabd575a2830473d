"""The rules' losses, as functions of arrays."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from adrnn_jax.halting.layout import Mask, spread, zero_padding
from adrnn_jax.halting.step import Pondered, at_least_float32

Scalar = Float[Array, ""]
ByStep = Float[Array, "steps batch *_positions"]
Ready = Bool[Array, "steps batch *_positions"]


def masked_mean(x: Array, mask: Mask | None) -> Scalar:
    mask = None if mask is None else jnp.asarray(mask, bool)
    x, real = zero_padding(mask, (x, jnp.ones(x.shape, bool)))
    return x.sum(dtype=at_least_float32(x)) / jnp.maximum(real.sum(), 1)


def act_loss(
    out: Pondered,
    errors: Float[Array, "batch *_positions"],
    *,
    ponder_weight: Float[ArrayLike, ""],
    mask: Mask | None = None,
) -> Scalar:
    """ACT's loss: the mean error, plus τ times the mean remainder.

    Args:
        out: what `act` returned.
        errors: of `out.output`, for each example or position.
        ponder_weight: τ.
        mask: True for the examples or positions that count.
    """
    return masked_mean(errors, mask) + ponder_weight * masked_mean(out.ponder_cost, mask)


def last_step_chances(logits: ByStep, halting: Bool[ArrayLike, ""] = True) -> ByStep:
    """PonderNet's p_t. The cap takes what is left, which without `halting` is everything."""
    log_go = jax.nn.log_sigmoid(-logits)
    stop = halting * jnp.exp(log_go.cumsum(0) - log_go + jax.nn.log_sigmoid(logits))
    return jnp.concatenate([stop[:-1], 1 - stop[:-1].sum(0, keepdims=True)])


def expectation(chances: ByStep, x: Array, mask: Mask | None) -> Scalar:
    """The mean of `x`, which has a value for each step, at the step that is the last."""
    return masked_mean((spread(chances, x) * spread(x, chances)).sum(0), mask)


def pondernet_loss(
    logits: ByStep,
    errors: ByStep,
    *,
    ponder_weight: Float[ArrayLike, ""],
    prior: float = 0.1,
    mask: Mask | None = None,
    halting: Bool[ArrayLike, ""] = True,
) -> Scalar:
    """PonderNet's loss: the expected error, plus β times the divergence from a geometric prior.

    Args:
        logits: of each step's chance λ_t of being the last, if it is reached.
        errors: of each step's output.
        ponder_weight: β.
        prior: λ_p, the chance at each step under the prior.
        mask: True for the examples or positions that count.
        halting: False grades only the last step, as a warm-up. It may be traced.
    """
    log_stop, log_go = jax.nn.log_sigmoid(logits), jax.nn.log_sigmoid(-logits)
    reached = jnp.exp(log_go.cumsum(0) - log_go)
    stopping = jnp.exp(log_stop) * (log_stop - jnp.log(prior))
    going = jnp.exp(log_go) * (log_go - jnp.log1p(-prior))
    divergence = masked_mean((reached * (stopping + going)).sum(0), mask)
    error = expectation(last_step_chances(logits, halting), errors, mask)
    return error + ponder_weight * halting * divergence


def readiness_loss(logits: ByStep, ready: Ready, haste_weight: float, mask: Mask | None) -> Scalar:
    """Cross-entropy against `ready`, in which a step that is not weighs `haste_weight`."""
    late, hasty = jax.nn.softplus(-logits), haste_weight * jax.nn.softplus(logits)
    return masked_mean(jnp.where(spread(ready, logits), late, hasty).mean(0), mask)
