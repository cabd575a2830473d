"""Cells made of one residual block: two units of H' = ReLU(H + W_2 * ReLU(W_1 * H))."""

from flax import nnx

from adrnn_jax.base.keys import Count, Natural
from adrnn_jax.cells.base import Cell, refuse_padding
from adrnn_jax.layers.conv import Conv, Maps
from adrnn_jax.layers.norm import Norm


class Block(nnx.Module):
    """With a `norm` other than "none", the block ends with one, which bounds a long run."""

    def __init__(self, features: int, kernel_size: int, norm: str, rngs: nnx.Rngs) -> None:
        self.convs = nnx.List(
            [Conv(features, features, kernel_size, use_bias=False, rngs=rngs) for _ in range(4)]
        )
        self.norm = None if norm == "none" else Norm(features, norm)

    def __call__(self, x: Maps) -> Maps:
        for first, second in (self.convs[:2], self.convs[2:]):
            x = nnx.relu(x + second(nnx.relu(first(x))))
        return self.norm(x) if self.norm else x


class RResNetCell(Cell):
    """R-ResNet (Schwarzschild et al., 2021). It starts from the input, and never sees it again.

    Args:
        in_features: the number of channels of the input.
        features: the number of channels of the state.
        kernel_size: the side of each kernel in a residual block. It must be odd.
        norm: the norm that ends a block: "none", or one of those of `LocRNNCell`.
        rngs: the random streams for the initial weights.
    """

    tied_layers = ("entry", "block")
    begin_masked = refuse_padding

    def __init__(
        self,
        in_features: int,
        features: int,
        kernel_size: Count = 3,
        *,
        norm: str = "pixel",
        rngs: nnx.Rngs,
    ) -> None:
        self.features = features
        self.entry = Conv(in_features, features, rngs=rngs)
        self.block = Block(features, kernel_size, norm, rngs)

    def drive(self, h0: Maps) -> tuple[()]:
        return ()

    def initial_state(self, h0: Maps) -> Maps:
        return self.entry(h0)

    def __call__(self, state: Maps, drive: tuple[()]) -> Maps:
        return self.block(state)


class RecallCell(Cell):
    """Deep Thinking with recall (Bansal et al., 2022): H' = block(W * [X, H]).

    Args:
        in_features: the number of channels of the input.
        features: the number of channels of the state.
        kernel_size: the side of W and of each kernel in the block. It must be odd.
        norm: the norm that ends a block: "none", or one of those of `LocRNNCell`.
        rngs: the random streams for the initial weights.
    """

    tied_layers = ("recall", "carry", "block")
    begin_masked = refuse_padding

    def __init__(
        self,
        in_features: int,
        features: int,
        kernel_size: Count = 3,
        *,
        norm: str = "pixel",
        rngs: nnx.Rngs,
    ) -> None:
        self.features = features
        self.recall = Conv(in_features, features, kernel_size, rngs=rngs)  # the X half of W
        self.carry = Conv(features, features, kernel_size, use_bias=False, rngs=rngs)
        self.block = Block(features, kernel_size, norm, rngs)

    def drive(self, h0: Maps) -> Maps:
        return self.recall(h0)

    def __call__(self, state: Maps, drive: Maps) -> Maps:
        return self.block(drive + self.carry(state))


class ResNetCell(Cell):
    """An untied ResNet. Nothing recurs: the whole network is the drive, and a step returns it.

    Args:
        in_features: the number of channels of the input.
        features: the number of channels of every block.
        kernel_size: the side of each kernel in a residual block. It must be odd.
        blocks: the number of residual blocks, each of four convolutions.
        norm: the norm that ends a block: "none", or one of those of `LocRNNCell`.
        rngs: the random streams for the initial weights.
    """

    tied_layers = ("layers",)
    begin_masked = refuse_padding

    def __init__(
        self,
        in_features: int,
        features: int,
        kernel_size: Count = 3,
        *,
        blocks: Natural = 7,
        norm: str = "pixel",
        rngs: nnx.Rngs,
    ) -> None:
        self.features = features
        self.layers = nnx.Sequential(
            Conv(in_features, features, rngs=rngs),
            *(Block(features, kernel_size, norm, rngs) for _ in range(blocks)),
        )

    def drive(self, h0: Maps) -> Maps:
        return self.layers(h0)

    def __call__(self, state: Maps, drive: Maps) -> Maps:
        return drive
