"""A training aid: tie a network's weights across the four quarter turns (Cohen and Welling, 2016).

Channels come in fours, one for each turn of the same feature. A turned picture then gives the
turned answer, so each example teaches four. The tie is a projection of ordinary weights: no module
knows of it, and inference does not need it.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from adrnn_jax.models import Network


def _turn_channels(x: Array, axis: int, turns: int) -> Array:
    """Axes that do not come in fours hold colours or logits, which a turn leaves alone."""
    if x.shape[axis] % 4:
        return x
    fours = jnp.moveaxis(x, axis, -1).reshape(-1, 4)
    return jnp.moveaxis(
        jnp.roll(fours, turns, 1).reshape(jnp.moveaxis(x, axis, -1).shape), -1, axis
    )


def _turn_kernel(kernel: Array, block: int, turns: int) -> Array:
    """`block` is the side of the squares that space-to-depth has folded into the inputs."""
    if kernel.ndim == 2:
        return _turn_kernel(kernel[None, None], 1, turns)[0, 0]
    folded = kernel.reshape(*kernel.shape[:2], block, block, -1, kernel.shape[-1])
    turned = jnp.rot90(jnp.rot90(folded, turns, (0, 1)), turns, (2, 3))
    return _turn_channels(_turn_channels(turned, 4, turns), 5, turns).reshape(kernel.shape)


def tie(model: Network, gain: float = 1.0) -> Network:
    """Average each weight with its three turns. A `gain` of 2 keeps a random kernel's variance."""
    blocks = {f"stem.convs.{i}.kernel": n for i, n in enumerate(model.stem.strides)}

    def average(path: tuple, x: Array) -> Array:
        name = jax.tree_util.keystr(path, simple=True, separator=".").removesuffix(".value")
        if not name.endswith("kernel"):
            return jnp.stack([_turn_channels(x, -1, turns) for turns in range(4)]).mean(0)
        turned = [_turn_kernel(x, blocks.get(name, 1), turns) for turns in range(4)]
        return gain * jnp.stack(turned).mean(0)

    return jax.tree.map_with_path(average, model)
