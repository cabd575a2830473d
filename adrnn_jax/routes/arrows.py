"""Arrows: for each block, which of the four moves bring it closer to a goal."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from adrnn_jax.layers.conv import Maps
from adrnn_jax.mazes.distances import MOVES
from adrnn_jax.mazes.problem import Block
from adrnn_jax.supervised.heads import PositionHead
from adrnn_jax.training.symmetry import Tie

PREFERENCE = 0, 3, 1, 2  # among equally good moves: down, left, right, up, as in Maze-Hard


class ArrowReadout(PositionHead):
    """For each position, the logit of each arrow. Walls are not masked out."""

    def __init__(self, in_features: int, rngs: nnx.Rngs) -> None:
        super().__init__(in_features, len(MOVES), rngs=rngs)

    def activity(self, x: Maps) -> Float[Array, "batch height width"]:
        return (self(x).max(-1) > 0).astype(jnp.float32)

    def tied_layers(self) -> dict[str, Tie]:
        return {"conv": Tie()}  # unlike classes, arrows turn with the picture


def true_arrows(distance: Int[Any, "batch rows columns"], xp: Any = jnp) -> Bool[Any, "... 4"]:
    """The labels, made with `jax.numpy` or NumPy."""
    _, rows, columns = distance.shape
    padded = xp.pad(distance, [(0, 0), (1, 1), (1, 1)], constant_values=-1)
    ahead = [padded[:, 1 + y : 1 + y + rows, 1 + x : 1 + x + columns] for y, x in MOVES]
    return (xp.stack(ahead, -1) == distance[..., None] - 1) & (distance[..., None] > 0)


def follow(arrows: Bool[np.ndarray, "rows columns 4"], start: Block) -> list[Block]:
    """Walk from the start until the arrows end, come round or leave the grid. Nothing is sought.

    A start without an arrow is the network's way of saying that there is no route.
    """
    ordered = arrows[..., PREFERENCE]
    first, marked = ordered.argmax(-1), ordered.max(-1)
    route: dict[Block, None] = {}
    y, x = start
    while 0 <= y < len(arrows) and 0 <= x < arrows.shape[1] and (y, x) not in route:
        route[y, x] = None
        if not marked[y, x]:
            break
        dy, dx = MOVES[PREFERENCE[first[y, x]]]
        y, x = y + dy, x + dx
    return list(route) if marked[start] else []
