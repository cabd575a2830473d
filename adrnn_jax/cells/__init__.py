"""Recurrent cells, one a file, and the table of them."""

from collections.abc import Callable

from adrnn_jax.cells.base import Cell
from adrnn_jax.cells.convgru import ConvGRUCell
from adrnn_jax.cells.exchange import ExchangeCell
from adrnn_jax.cells.gated import GatedConvCell
from adrnn_jax.cells.hconvgru import HConvGRUCell
from adrnn_jax.cells.latch import LatchCell
from adrnn_jax.cells.locrnn import LocRNNCell
from adrnn_jax.cells.lookup import LookupCell
from adrnn_jax.cells.path import PathCell
from adrnn_jax.cells.relaxation import RelaxationCell
from adrnn_jax.cells.residual import RecallCell, ResNetCell, RResNetCell
from adrnn_jax.cells.tanh import TanhCell
from adrnn_jax.cells.transformer import UniversalTransformerCell
from adrnn_jax.cells.transport import TransportCell

CELLS: dict[str, Callable[..., Cell]] = {
    "locrnn": LocRNNCell,
    "convgru": ConvGRUCell,
    "hconvgru": HConvGRUCell,
    "rresnet": RResNetCell,
    "recall": RecallCell,
    "resnet": ResNetCell,
    "relaxation": RelaxationCell,
    "latch": LatchCell,
    "exchange": ExchangeCell,
    "path": PathCell,
    "transport": TransportCell,
    "gated": GatedConvCell,
    "transformer": UniversalTransformerCell,
    "lookup": LookupCell,
    "tanh": TanhCell,
}
"""The cells, by `cell.name`. A cell's constructor takes `in_features`, `features` and `rngs`.
Its other arguments are its options, which are keys of the config's `cell` section. `gated`,
`transformer` and `lookup` are for rows, `tanh` reads no neighbour, `path` is for the numbers and
pointers of `fit`, and the others are for grids."""

# How many axes of positions a cell can take. One that is not listed is for grids.
POSITION_AXES: dict[str, tuple[int, ...]] = {
    "gated": (1,),
    "transformer": (1,),
    "lookup": (1,),
    "tanh": (0, 1, 2),
    "path": (),
}
GRID_CELLS = tuple(name for name in CELLS if name not in POSITION_AXES)
