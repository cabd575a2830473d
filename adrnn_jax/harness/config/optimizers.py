"""Optax optimisers and learning-rate schedules, by name."""

from collections.abc import Callable

import jax
import optax
from jaxtyping import Array
from ml_collections import ConfigDict


def _muon(rate: optax.Schedule, weight_decay: float) -> optax.GradientTransformation:
    """Muon (Jordan et al., 2024) on each kernel, as a matrix from all inputs to outputs."""

    def axes(x: Array) -> optax.contrib.MuonDimensionNumbers | None:
        if x.ndim < 2 or x.shape[-1] == 1:
            return None  # left to Adam
        return optax.contrib.MuonDimensionNumbers(tuple(range(x.ndim - 1)), x.ndim - 1)

    return optax.contrib.muon(
        rate,
        beta=0.9,
        weight_decay=weight_decay,
        consistent_rms=0.2,  # Adam's update size, so that one learning rate serves both
        muon_weight_dimension_numbers=lambda params: jax.tree.map(axes, params),
    )


def _linear(peak: float, steps: int) -> optax.Schedule:
    """Up over the first 2% of the run, then straight down to zero."""
    rise = steps // 50
    up, down = optax.linear_schedule(0, peak, rise), optax.linear_schedule(peak, 0, steps - rise)
    return optax.join_schedules([up, down], [rise])


OPTIMIZERS: dict[str, Callable[..., optax.GradientTransformation]] = {
    "adamw": optax.adamw,
    "muon": _muon,
}
SCHEDULES: dict[str, Callable[[float, int], optax.Schedule]] = {
    "constant": lambda peak, steps: optax.constant_schedule(peak),
    "linear": _linear,
}


def make_optimizer(config: ConfigDict) -> optax.GradientTransformation:
    options = config.optimizer
    rate = SCHEDULES[options.schedule](options.learning_rate, config.train.steps)
    clip = optax.clip_by_global_norm(options.clip_norm) if options.clip_norm else optax.identity()
    return optax.chain(clip, OPTIMIZERS[options.name](rate, weight_decay=options.weight_decay))
