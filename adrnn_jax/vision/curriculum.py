"""From a step of training to its batch, by way of the curriculum's stages."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from adrnn_jax.training.objective import Window
from adrnn_jax.vision.classifier import temperature_at
from adrnn_jax.vision.examples import BATCH, Example

Batch = dict[str, Any]  # "image", "label", "window", and any aids
Stage = dict[str, Any]


def stage_at(config: ConfigDict, step: int) -> Stage:
    """Each stage takes its share of `train.steps`."""
    stages = config.train.curriculum
    ends = np.cumsum([stage["share"] for stage in stages])
    return stages[np.searchsorted(ends / ends[-1], step / config.train.steps, "right")]


def make_batch(
    config: ConfigDict,
    step: int,
    rows: range,
    examples: Sequence[Example] | None,
    generate: Callable[[Stage, int, float], Example],
) -> Batch:
    """These rows of a step's batch, from `examples` or else from `generate`."""
    stage, size = stage_at(config, step), config.train.batch_size
    rng = np.random.default_rng([config.seed, BATCH, step])
    # Squared, so that early steps, where most of the work is, come up most often.
    first = 1 + int(rng.random() ** 2 * (stage["burn_in"] + 1))
    seeds, quantile = rng.integers(2**31, size=size, dtype=np.int32), rng.random()
    examples = examples if step >= config.train.data_from * config.train.steps else None
    chosen = [
        examples[row] if examples else generate(stage, step * size + row, quantile) for row in rows
    ]
    if len({one.image.shape for one in chosen}) > 1:
        raise ValueError("its pictures differ in size; train on pictures of one size")
    made = [{"image": one.image, "label": one.label} | (one.aids or {}) for one in chosen]
    if soft_steps := config.objective.soft_pooling:
        made = [row | {"temperature": temperature_at(step, soft_steps)} for row in made]
    window = Window(
        np.full(len(rows), first, np.int32), seeds[rows], stage["unroll"], stage["burn_in"]
    )
    return {key: np.stack([row[key] for row in made]) for key in made[0]} | {"window": window}
