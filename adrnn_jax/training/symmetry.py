"""A training aid: tie a network's weights across the four quarter turns (Cohen and Welling, 2016).

Channels come in fours, one for each turn of the same feature. A turned picture then gives the
turned answer, so each example teaches four. The tie is a projection of ordinary weights: no module
knows of it, and inference does not need it.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

Module = TypeVar("Module")


def _turn_channels(x: Array, axis: int, turns: int) -> Array:
    """Channels that do not come in fours, such as colours or logits, are the same at any turn."""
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


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".").removesuffix(".value")


def _layer_of(name: str, layers: Mapping[str, int]) -> str | None:
    return next((layer for layer in layers if f"{name}.".startswith(f"{layer}.")), None)


def left_untied(model: Any, layers: Mapping[str, int]) -> list[str]:
    """The names of the weights that `tie` leaves alone."""
    names = (_name(path) for path, _ in jax.tree.leaves_with_path(model))
    return [name for name in names if not _layer_of(name, layers)]


def tie(model: Module, layers: Mapping[str, int], gain: float = 1.0) -> Module:
    """Average each weight of `layers` with its three turns.

    Args:
        model: any module.
        layers: dotted paths of layers whose axes are known: a weight named `kernel` is HWIO or IO,
            and any other has channels last. Each maps to the side of the squares that
            space-to-depth has folded into its inputs, which is most often 1.
        gain: scales the kernels. 2 keeps a random kernel's variance.
    """

    def average(path: tuple, x: Array) -> Array:
        name = _name(path)
        if not (layer := _layer_of(name, layers)):
            return x
        if not name.endswith("kernel"):
            return jnp.stack([_turn_channels(x, -1, turns) for turns in range(4)]).mean(0)
        turned = [_turn_kernel(x, layers[layer], turns) for turns in range(4)]
        return gain * jnp.stack(turned).mean(0)

    return jax.tree.map_with_path(average, model)
