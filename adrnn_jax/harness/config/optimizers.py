"""Optax optimisers and learning-rate schedules, by name."""

from collections.abc import Callable
from typing import Annotated

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array
from ml_collections import ConfigDict

from adrnn_jax.base.keys import Share, keys_of
from adrnn_jax.training.soap import scale_by_soap


def _adamw(rate: optax.Schedule, weight_decay: float) -> optax.GradientTransformation:
    return optax.adamw(rate, weight_decay=weight_decay)


def _muon(
    rate: optax.Schedule,
    weight_decay: float,
    matrices: Annotated[str, ("kernels", "all")] = "kernels",
) -> optax.GradientTransformation:
    """Muon (Jordan et al., 2024) on each kernel, as a matrix from all inputs to outputs.

    Embeddings and tables of gains have two axes too, but are no linear maps, so Adam has them.

    Args:
        matrices: what Muon trains: the weights whose names end in `kernel`, or all with two axes
            or more. Adam trains the rest.
    """

    def axes(path: tuple, x: Array) -> optax.contrib.MuonDimensionNumbers | None:
        name = jax.tree_util.keystr(path, simple=True, separator="/").removesuffix("/value")
        chosen = name.endswith("kernel") or matrices == "all"
        if not chosen or x.ndim < 2 or x.shape[-1] == 1:
            return None
        return optax.contrib.MuonDimensionNumbers(tuple(range(x.ndim - 1)), x.ndim - 1)

    return optax.contrib.muon(
        rate,
        beta=0.9,
        weight_decay=weight_decay,
        consistent_rms=0.2,  # Adam's update size, so that one learning rate serves both
        muon_weight_dimension_numbers=lambda params: jax.tree.map_with_path(axes, params),
    )


def _soap(
    rate: optax.Schedule, weight_decay: float, momentum: Share = 0.95
) -> optax.GradientTransformation:
    """SOAP (Vyas et al., 2024).

    Args:
        momentum: the decay of the gradient's running mean.
    """
    decay = optax.add_decayed_weights(weight_decay)
    return optax.chain(scale_by_soap(momentum), decay, optax.scale_by_learning_rate(rate))


def _linear(peak: float, steps: int) -> optax.Schedule:
    """Up over the first 2% of the run, then straight down to zero."""
    rise = steps // 50
    up, down = optax.linear_schedule(0, peak, rise), optax.linear_schedule(peak, 0, steps - rise)
    return optax.join_schedules([up, down], [rise])


def _step(peak: float, steps: int) -> optax.Schedule:
    """An exponential warm-up, and two falls to a tenth (Schwarzschild et al., 2021)."""
    falling = optax.piecewise_constant_schedule(peak, {steps // 2: 0.1, 3 * steps // 4: 0.1})
    return lambda step: falling(step) * -jnp.expm1(-40 * (step + 1) / steps)


OPTIMIZERS: dict[str, Callable[..., optax.GradientTransformation]] = {
    "adamw": _adamw,
    "muon": _muon,
    "soap": _soap,
}
SCHEDULES: dict[str, Callable[[float, int], optax.Schedule]] = {
    "constant": lambda peak, steps: optax.constant_schedule(peak),
    "linear": _linear,
    "step": _step,
}


def make_optimizer(config: ConfigDict) -> optax.GradientTransformation:
    options = config.optimizer
    rate = SCHEDULES[options.schedule](options.learning_rate, config.train.steps)
    clip = optax.clip_by_global_norm(options.clip_norm) if options.clip_norm else optax.identity()
    make = OPTIMIZERS[options.name]
    own = {name: options[name] for name in keys_of(make, given=("rate",)) or ()}
    return optax.chain(clip, make(rate, **own))
