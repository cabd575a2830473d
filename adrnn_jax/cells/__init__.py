"""Recurrent cells, one a file, and the table of them."""

from collections.abc import Callable

from flax import nnx

from adrnn_jax.cells.base import Cell
from adrnn_jax.cells.convgru import ConvGRUCell
from adrnn_jax.cells.gated import GatedConvCell
from adrnn_jax.cells.hconvgru import HConvGRUCell
from adrnn_jax.cells.locrnn import LocRNNCell
from adrnn_jax.cells.lookup import LookupCell
from adrnn_jax.cells.relaxation import RelaxationCell
from adrnn_jax.cells.residual import RecallCell, ResNetCell, RResNetCell
from adrnn_jax.cells.tanh import TanhCell
from adrnn_jax.cells.transformer import UniversalTransformerCell
from adrnn_jax.cells.transport import TransportCell


class _Transformer(UniversalTransformerCell):
    """With its arguments in the order of the other cells'."""

    def __init__(
        self,
        in_features: int,
        features: int,
        *,
        heads: int = 4,
        causal: bool = False,
        dropout: float = 0.0,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(
            features, heads, in_features=in_features, causal=causal, dropout=dropout, rngs=rngs
        )


CELLS: dict[str, Callable[..., Cell]] = {
    "locrnn": LocRNNCell,
    "convgru": ConvGRUCell,
    "hconvgru": HConvGRUCell,
    "rresnet": RResNetCell,
    "recall": RecallCell,
    "resnet": ResNetCell,
    "relaxation": RelaxationCell,
    "transport": TransportCell,
    "gated": GatedConvCell,
    "transformer": _Transformer,
    "lookup": LookupCell,
    "tanh": TanhCell,
}
"""The cells, by `cell.name`. One is built as `CELLS[name](in_features, **options, rngs=rngs)`,
where the options are the other keys of the config's `cell` section. `gated`, `transformer` and
`lookup` are for rows, `tanh` reads no neighbour, and the others are for grids."""

# How many axes of positions a cell can take. One that is not listed is for grids.
POSITION_AXES: dict[str, tuple[int, ...]] = {
    "gated": (1,),
    "transformer": (1,),
    "lookup": (1,),
    "tanh": (0, 1, 2),
}
GRID_CELLS = tuple(name for name in CELLS if name not in POSITION_AXES)
