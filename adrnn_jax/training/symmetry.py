"""A training aid: tie a network's weights across the four quarter turns (Cohen and Welling, 2016).

Channels come in fours, one for each turn of the same feature. A turned picture then gives the
turned answer, so each example teaches four. The tie is a projection of ordinary weights: no module
knows of it, and inference does not need it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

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


def _turn_channels(x: np.ndarray, axis: int, turns: bool) -> np.ndarray:
    """Channels that do not come in fours, such as a halting score, are the same at any turn."""
    if x.shape[axis] % 4 or not turns:
        return x
    return x.take(np.roll(np.arange(x.shape[axis]).reshape(-1, 4), 1, 1).ravel(), axis)


def _turn(name: str, x: np.ndarray, layer: Tie) -> np.ndarray:
    """One weight, after a quarter turn."""
    if name.endswith("kernel"):
        x = x.reshape(*(x.shape[:-2] or (1, 1)), layer.block, layer.block, -1, x.shape[-1])
        x = _turn_channels(np.rot90(np.rot90(x, 1, (0, 1)), 1, (2, 3)), 4, layer.inputs)
    return _turn_channels(x, -1, layer.outputs)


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
    named, structure = jax.tree.flatten_with_path(model)
    leaves = [x for _, x in named]
    # The weights are laid end to end, where a turn is one permutation. That compiles and runs many
    # times faster than a turn of each.
    gains, turned, ends = {}, [], [0]
    for i, (path, x) in enumerate(named):
        if (layer := _layer_of(name := _name(path), layers)) and x.ndim:
            places = ends[-1] + np.arange(x.size, dtype=np.int32).reshape(x.shape)
            gains[i] = gain if name.endswith("kernel") else 1
            turned.append(_turn(name, places, layers[layer]).ravel())
            ends.append(ends[-1] + x.size)
    if not gains:
        return model
    total, quarter = jnp.concatenate([leaves[i].ravel() for i in gains]), np.concatenate(turned)
    for order in quarter[quarter], quarter:
        total += total.at[order].get(unique_indices=True, mode="promise_in_bounds")
    for i, mean in zip(gains, jnp.split(total / 4, ends[1:-1]), strict=True):
        leaves[i] = gains[i] * mean.reshape(leaves[i].shape).astype(leaves[i].dtype)
    return jax.tree.unflatten(structure, leaves)
