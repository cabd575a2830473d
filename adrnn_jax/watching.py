"""Look at a network after chosen numbers of steps, whatever its halting rule would say."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from adrnn_jax.models import Images, Network

Steps = Int[np.ndarray, " looks"]


@jax.jit
def watch(
    model: Network, images: Images, steps: Steps
) -> tuple[Array, Float[Array, "looks batch h w"]]:
    """The logits and the readout's map of activity after each of `steps`, which rise."""
    cell, h0 = model.layer.cell, model.encode(images)
    drive = cell.drive(h0)

    def look(carry: tuple[Any, Array], until: Array) -> tuple[Any, tuple[Array, Array]]:
        state, done = carry
        state = lax.fori_loop(done, until, lambda _, state: cell(state, drive), state)
        features = cell.output(state)
        return (state, until), (model.decode(features), model.readout.activity(features))

    return lax.scan(look, (cell.initial_state(h0), jnp.int32(0)), jnp.asarray(steps))[1]


def film(model: Network, image: np.ndarray, last: int, frames: int) -> dict[int, np.ndarray]:
    """Activity from 0 to 1, by step, at up to `frames` even intervals that end at `last`."""
    steps = np.linspace(1, last, frames).round().astype(np.int32)
    activity = np.asarray(watch(model, image[None], steps)[1], np.float32)[:, 0]
    return dict(zip(steps.tolist(), np.nan_to_num(activity), strict=True))
