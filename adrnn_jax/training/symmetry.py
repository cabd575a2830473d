"""A training aid: tie a network's weights across the four quarter turns (Cohen and Welling, 2016).

Channels come in fours, one for each turn of the same feature. A turned picture then gives the
turned answer, so each example teaches four. The tie is a projection of ordinary weights: no module
knows of it, and inference does not need it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

Module = TypeVar("Module")


class Tie(NamedTuple):
    """How one layer turns.

    Attributes:
        block: the side of the squares that space-to-depth has folded into its inputs.
        inputs: whether its inputs turn into each other, in fours. Colours and symbols do not.
        outputs: whether its outputs do. Classes do not.
    """

    block: int = 1
    inputs: bool = True
    outputs: bool = True


def _turn_channels(x: Array, axis: int, turns: int) -> Array:
    """Channels that do not come in fours, such as a halting score, are the same at any turn."""
    if x.shape[axis] % 4:
        return x
    fours = jnp.moveaxis(x, axis, -1).reshape(-1, 4)
    return jnp.moveaxis(
        jnp.roll(fours, turns, 1).reshape(jnp.moveaxis(x, axis, -1).shape), -1, axis
    )


def _turn_kernel(kernel: Array, layer: Tie, turns: int) -> Array:
    if kernel.ndim == 2:
        return _turn_kernel(kernel[None, None], layer, turns)[0, 0]
    folded = kernel.reshape(*kernel.shape[:2], layer.block, layer.block, -1, kernel.shape[-1])
    turned = jnp.rot90(jnp.rot90(folded, turns, (0, 1)), turns, (2, 3))
    turned = _turn_channels(turned, 4, turns * layer.inputs)
    return _turn_channels(turned, 5, turns * layer.outputs).reshape(kernel.shape)


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".").removesuffix(".value")


def _layer_of(name: str, layers: Mapping[str, Tie]) -> str | None:
    return next((layer for layer in layers if f"{name}.".startswith(f"{layer}.")), None)


def left_untied(model: Any, layers: Mapping[str, Tie]) -> list[str]:
    """The names of the weights that `tie` leaves alone."""
    names = (_name(path) for path, x in jax.tree.leaves_with_path(model) if x.ndim)
    return [name for name in names if not _layer_of(name, layers)]


def tie(model: Module, layers: Mapping[str, Tie], gain: float = 1.0) -> Module:
    """Average each weight of `layers` with its three turns.

    Args:
        model: any module.
        layers: dotted paths of layers whose axes are known: a weight named `kernel` is HWIO or IO,
            and any other has channels last.
        gain: scales the kernels. 2 keeps a random kernel's variance.
    """

    def average(path: tuple, x: Array) -> Array:
        name = _name(path)
        if not (layer := _layer_of(name, layers)) or not x.ndim:
            return x
        if not name.endswith("kernel"):
            turned = [_turn_channels(x, -1, turns * layers[layer].outputs) for turns in range(4)]
            return jnp.stack(turned).mean(0)
        turned = [_turn_kernel(x, layers[layer], turns) for turns in range(4)]
        return gain * jnp.stack(turned).mean(0)

    return jax.tree.map_with_path(average, model)
