"""The large convolutions of a recurrent cell, which a loop prepares once and uses at every step."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jax.ad_checkpoint import checkpoint_name

from adrnn_jax.layers.conv import (
    CONVOLVED,
    Conv,
    Kernel,
    Maps,
    convolve,
    is_sharded,
    plain_convolve,
)
from adrnn_jax.layers.spectral import spectral_convolve, spectrum

Module = TypeVar("Module")


def spectral_pays(x: Maps, kernel: Kernel) -> bool:
    """On a CPU. The transforms' cost grows with the side, and a small batch waits on memory."""
    if x.ndim != 4 or any(map(jax.export.is_symbolic_dim, x.shape)):
        return False
    batch, height, width, _ = x.shape
    size, _, inputs, _ = kernel.shape
    direct, transforms = size**2 * inputs, 4 * (height + width)
    return x.dtype == jnp.float32 and size >= 5 and batch >= 4 and direct > 2 * transforms


class Lateral(nnx.Module):
    """Convolutions of one input, each with its own kernel size. It returns one array for each."""

    def __init__(self, inputs: int, features: int, sizes: Sequence[int], **options: Any) -> None:
        self.convs = nnx.List([Conv(inputs, features, size, **options) for size in sizes])
        self.spectrum = nnx.data(None)
        self.spectrum_for: tuple[int, ...] | None = None  # the height and width

    def fused(self) -> Kernel:
        """The kernels side by side, the smaller ones padded with zeros."""
        size = max(len(conv.kernel) for conv in self.convs)
        margins = [
            [((size - len(conv.kernel)) // 2,) * 2] * 2 + [(0, 0)] * 2 for conv in self.convs
        ]
        return jnp.concatenate(list(map(jnp.pad, (c.kernel[...] for c in self.convs), margins)), -1)

    def __call__(self, x: Maps) -> list[Maps]:
        kernel = self.fused()
        if self.spectrum_for == x.shape[1:3] and not is_sharded(x):
            y = lax.platform_dependent(
                x,
                cpu=lambda x: spectral_convolve(x, self.spectrum, len(kernel)),
                default=lambda x: plain_convolve(x, kernel),
            )
            y = checkpoint_name(y, CONVOLVED)
        elif all(len(conv.kernel) == len(kernel) for conv in self.convs):
            y = convolve(x, kernel)
        else:
            return [conv(x) for conv in self.convs]
        parts = jnp.split(y, len(self.convs), axis=-1)
        return [conv.add_bias(part) for conv, part in zip(self.convs, parts, strict=True)]

    def at_centres(self, around: Callable[[int], Sequence[Maps]]) -> list[Maps]:
        """What a call gives at some positions, as maps of one position each.

        `around(reach)` gives the input's patches around them, folded into channels, for each of
        some equal parts of the input. Joining those would take as long as the products.
        """

        def one(conv: Conv) -> Maps:
            parts = around(len(conv.kernel) // 2)
            kernels = jnp.split(conv.kernel[...].astype(parts[0].dtype), len(parts), 2)
            products = (x @ k.reshape(-1, k.shape[3]) for x, k in zip(parts, kernels, strict=True))
            return conv.add_bias(functools.reduce(jnp.add, products))

        return list(map(one, self.convs))


def has_lateral(module: nnx.Module) -> bool:
    return any(isinstance(node, Lateral) for _, node in nnx.iter_graph(module))


def with_spectra(module: Module, like: Maps) -> Module:
    """A copy of `module` with the spectra that pay in a loop over maps of this shape."""

    def prepare(node: Any) -> Any:
        if isinstance(node, Lateral) and spectral_pays(like, node.fused()):
            node = nnx.clone(node)
            node.spectrum = nnx.data(spectrum(node.fused(), *like.shape[1:3]))
            node.spectrum_for = like.shape[1:3]
        return node

    return jax.tree.map(prepare, module, is_leaf=lambda node: isinstance(node, Lateral))
