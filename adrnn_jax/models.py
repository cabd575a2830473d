"""A whole network: stem (Equation 1), recurrence (2) and readout (3)."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, UInt8

from adrnn_jax.cells.base import Cell
from adrnn_jax.cells.convgru import ConvGRUCell
from adrnn_jax.cells.hconvgru import HConvGRUCell
from adrnn_jax.cells.locrnn import LocRNNCell
from adrnn_jax.cells.residual import RecallCell, ResNetCell, RResNetCell
from adrnn_jax.conv import Conv, Maps
from adrnn_jax.halting.layers import ACT, Recurrence
from adrnn_jax.halting.rivals import FixedSteps, PonderNet, Stability
from adrnn_jax.halting.step import Cap, Pondered
from adrnn_jax.halting.stream import Answers, stream

Images = UInt8[Array, "batch rows columns colours"]

# Called as CELLS[name](in_features, **options, rngs=rngs).
CELLS: dict[str, Callable[..., Cell]] = {
    "locrnn": LocRNNCell,
    "convgru": ConvGRUCell,
    "hconvgru": HConvGRUCell,
    "rresnet": RResNetCell,
    "recall": RecallCell,
    "resnet": ResNetCell,
}


def _act(cell: Cell, options: Any, rngs: nnx.Rngs) -> Recurrence:
    return ACT(
        cell,
        epsilon=options.epsilon,
        head_features=options.head_features,
        initial_bias=options.initial_bias,
        floor=options.floor,
        rngs=rngs,
    )


# Called as RULES[name](cell, the config's halting section, rngs).
RULES: dict[str, Callable[[Cell, Any, nnx.Rngs], Recurrence]] = {
    "act": _act,
    "fixed": lambda cell, options, rngs: FixedSteps(cell, options.steps),
    "stability": lambda cell, options, rngs: Stability(cell),
    "pondernet": lambda cell, options, rngs: PonderNet(
        cell, head_features=options.head_features, rngs=rngs
    ),
}


def space_to_depth(x: Maps, block: int) -> Maps:
    """Fold each block × block square into channels, padding the far edges with zeros."""
    batch, height, width, channels = x.shape
    rows, columns = (height + block - 1) // block, (width + block - 1) // block
    spare = [0, rows * block - height, columns * block - width, 0]
    x = jax.lax.pad(x, jnp.zeros((), x.dtype), [(0, after, 0) for after in spare])
    x = x.reshape(batch, rows, block, columns, block, channels)
    return x.swapaxes(2, 3).reshape(batch, rows, columns, block * block * channels)


class Stem(nnx.Module):
    """Layers of (stride, kernel size, features): space-to-depth, convolution, ReLU."""

    def __init__(self, colours: int, layers: Sequence[Sequence[int]], rngs: nnx.Rngs) -> None:
        self.strides = tuple(stride for stride, _, _ in layers)
        self.convs = nnx.List[Conv]([])
        self.features = colours
        init = nnx.initializers.he_normal()
        for stride, size, features in layers:
            inputs = self.features * stride**2
            self.convs.append(Conv(inputs, features, size, kernel_init=init, rngs=rngs))
            self.features = features

    def __call__(self, x: Maps) -> Maps:
        for stride, conv in zip(self.strides, self.convs, strict=True):
            x = nnx.relu(conv(space_to_depth(x, stride)))
        return x


class Network(nnx.Module):
    """Pictures in, logits out. `dtype` is what the cell computes in; parameters stay float32."""

    def __init__(self, stem: Any, layer: Recurrence, readout: Any, dtype: str = "float32") -> None:
        self.stem = stem
        self.layer = layer
        self.readout = readout
        self.dtype = dtype

    def encode(self, images: Images) -> Maps:
        return self.stem(jnp.asarray(images, jnp.float32) / 255).astype(self.dtype)

    def decode(self, features: Maps) -> Array:
        return self.readout(features.astype(jnp.float32))

    def __call__(self, images: Images, *, max_steps: Cap, differentiable: bool = False) -> Pondered:
        out = self.layer(self.encode(images), max_steps=max_steps, differentiable=differentiable)
        return out._replace(output=self.decode(out.output))


@jax.jit(static_argnames="slots")
def answer_all(model: Network, images: Images, count: Cap, max_steps: Cap, slots: int) -> Answers:
    """What `model` answers for each of the first `count` images, paying for no idle step."""
    return stream(
        lambda rows: model.layer.begin(model.encode(rows)),
        model.layer.step,
        lambda mix: model.decode(mix.astype(model.dtype)),
        images,
        count,
        slots=slots,
        max_steps=max_steps,
        epsilon=model.layer.epsilon,
    )
