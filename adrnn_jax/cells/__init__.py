"""Recurrent cells, one a file, and the table of them."""

from collections.abc import Callable

from adrnn_jax.cells.base import Cell
from adrnn_jax.cells.convgru import ConvGRUCell
from adrnn_jax.cells.hconvgru import HConvGRUCell
from adrnn_jax.cells.locrnn import LocRNNCell
from adrnn_jax.cells.residual import RecallCell, ResNetCell, RResNetCell

CELLS: dict[str, Callable[..., Cell]] = {
    "locrnn": LocRNNCell,
    "convgru": ConvGRUCell,
    "hconvgru": HConvGRUCell,
    "rresnet": RResNetCell,
    "recall": RecallCell,
    "resnet": ResNetCell,
}
"""The cells, by `cell.name`. One is built as `CELLS[name](in_features, **options, rngs=rngs)`,
where the options are the other keys of the config's `cell` section."""
