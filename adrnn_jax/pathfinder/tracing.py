"""A training aid: ask the cell which paddles it has reached, setting out from the discs."""

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float

from adrnn_jax.pathfinder.generator import Scene
from adrnn_jax.pathfinder.geometry import PADDLE

NEVER = np.inf  # the paddle is on no marked path
ABSENT = np.nan  # padding


def labels(scene: Scene, rows: int) -> dict[str, np.ndarray]:
    """Each paddle's centre, and its place along its path from the nearest disc, counting from 1."""
    length = scene.paths.shape[1]
    forward, backward = np.arange(1, length + 1), np.arange(length, 0, -1)
    order = np.full(rows, ABSENT, np.float32)
    paddles = np.concatenate([*scene.paths, scene.distractors])
    order[: len(paddles)] = NEVER
    if scene.connected:
        order[:length] = np.minimum(forward, backward)
    else:
        order[: 2 * length] = np.concatenate([forward, backward])
    centres = np.zeros((rows, 2), np.float32)
    headings = np.stack([np.sin(paddles[:, 2]), np.cos(paddles[:, 2])], axis=1)
    centres[: len(paddles)] = paddles[:, :2] - PADDLE / 2 * headings
    return {"centres": centres, "order": order}


def _sample(
    maps: Float[Array, "batch height width"], points: Float[Array, "batch points 2"]
) -> Float[Array, "batch points"]:
    """Bilinear, as two products: a gather's gradient is slow."""
    rows, columns = (
        jnp.maximum(0, 1 - abs(points[..., axis, None].clip(0, size - 1) - jnp.arange(size)))
        for axis, size in enumerate(maps.shape[1:])
    )
    return ((rows @ maps) * columns).sum(-1)


def grade(
    trace: Float[Array, "batch height width"],
    stride: int,
    centres: Float[Array, "batch paddles 2"],
    order: Float[Array, "batch paddles"],
    reach: Float[Array, ""],
) -> tuple[Float[Array, " batch"], Bool[Array, " batch"]]:
    """The error of a map of logits, and whether the tracing is over.

    The first `reach` paddles from each disc must be lit, and paddles off the marked paths must be
    dark. The rest may be either, so the cell is free to be quicker.
    """
    logits = _sample(trace, (centres + 0.5) / stride - 0.5)
    due, stray = order <= reach, order == NEVER
    errors = optax.sigmoid_binary_cross_entropy(logits, due) * (due | stray)
    waiting = jnp.isfinite(order) & ~due & (logits < 0)
    return errors.sum(-1), ~waiting.any(-1)
