"""What changes as a run goes on: the curriculum's stages, and the schedules counted in updates."""

import logging
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from adrnn_jax.supervised.examples import Example

log = logging.getLogger("adrnn")
Batch = dict[str, Any]  # "x", "y", "window", and any aids
Stage = dict[str, Any]

COLDEST = 0.01  # at which a log-sum-exp is as good as a maximum
SCHEDULES = "halting_warm_up", "soft_pooling", "ponder_half_life"


def stage_at(stages: Sequence[Stage], progress: float) -> Stage:
    """Each stage takes its share of a run, whose progress goes from 0 to 1."""
    ends = np.cumsum([stage["share"] for stage in stages])
    return stages[int(np.searchsorted(ends / ends[-1], progress, "right"))]


def temperature_at(step: int, soft_steps: int) -> np.float32:
    """It is 1 for the first half of `soft_steps`, and falls to nearly 0 over the second."""
    return np.float32(np.clip(2 - 2 * step / soft_steps, COLDEST, 1))


def fit_schedules(objective: ConfigDict, steps: int) -> ConfigDict:
    """The `objective` section, with schedules that are too long for the run shrunk alike."""
    fitted, limit = ConfigDict(objective.to_dict()), objective.schedule_limit
    lengths = {key: objective[key] for key in SCHEDULES if key in objective}
    warm_up = lengths.get("halting_warm_up", 0)
    if limit and (longest := max(warm_up, objective.soft_pooling)) > limit * steps:
        fitted.update({key: int(x * limit * steps / longest) for key, x in lengths.items()})
        if warm_up:
            log.warning(
                "halting starts at update %d, so that the warm-up fits objective.schedule_limit",
                fitted.halting_warm_up,
            )
    elif warm_up >= steps:
        log.warning("halting never starts: objective.halting_warm_up is at least train.steps")
    return fitted


def stacked(examples: Sequence[Example]) -> Batch:
    if len({example.x.shape for example in examples}) > 1:
        raise ValueError("its pictures differ in size; train on pictures of one size")
    rows = [{"x": example.x, "y": example.y} | (example.aids or {}) for example in examples]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *rows)


def harder(trained: int, tested: Sequence[int], stride: int) -> int:
    """A difficulty to validate on: beyond training, and not that of any test."""
    return (
        trained + stride if trained + stride not in tested else harder(trained + 2, tested, stride)
    )
