"""Convolution in the frequency domain, with the Fourier transform as real matrix products.

Its cost hardly depends on the kernel's size, but a kernel's spectrum is dear, so it pays only in a
loop that uses one spectrum many times. Maps are cut into upright strips (overlap-save), which keeps
the spectrum small: reading it, and adding up its gradient, is much of the cost.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Complex, Float

from adrnn_jax.layers.conv import CONVOLVED, Kernel, Maps, unless_zero

STRIP = 20  # the widest strip, in positions

Waves = Float[Array, "frequencies 2*strips*batch _channels"]  # real parts, then imaginary
Weights = tuple[Any, ...]  # the real and the imaginary part, each (frequencies, inputs, outputs)


class Spectrum(NamedTuple):
    forward: Weights
    adjoint: Weights  # a product with `forward` transposed would take twice as long


class _Transform(NamedTuple):
    down: Float[np.ndarray, "2*rows height"]  # real to complex
    along: Float[np.ndarray, "columns*2*strips 2*width"]  # complex to complex


def _strip(width: int) -> int:
    """The width of the fewest equal strips that cover the map."""
    return -(-width // -(-width // STRIP))


def _phases(period: int, at: np.ndarray) -> Complex[np.ndarray, "period *at"]:
    return np.exp(2j * np.pi * np.multiply.outer(np.arange(period), at) / period)


def _periods(height: int, width: int, size: int) -> tuple[int, int]:
    """Long enough that nothing wraps around. A whole side needs only one margin of zeros."""
    strip = _strip(width)
    return height + size // 2, min(strip + size - 1, width + size // 2)


@functools.cache
def _transform(height: int, width: int, size: int, margin: int) -> _Transform:
    """Of each strip, with `margin` positions from its neighbours. Without any, of one strip."""
    (tall, wide), strip = _periods(height, width, size), _strip(width)
    width = width if margin else strip
    down = _phases(tall, -np.arange(height))[: tall // 2 + 1]  # a real map needs only half
    at = np.arange(width) - np.arange(0, width, strip)[:, None]
    along = _phases(wide, -at) * ((at >= -margin) & (at < strip + margin))
    down = np.stack([down.real, down.imag], 1).reshape(-1, height)
    along = np.array([[along.real, -along.imag], [along.imag, along.real]])
    along = along.transpose(2, 0, 3, 1, 4).reshape(-1, 2 * width)
    return _Transform(down.astype(np.float32), along.astype(np.float32))


def _times(matrix: np.ndarray, x: Float[Array, "*rows inputs columns"]) -> Array:
    """`matrix @ x`, as a batch of products, which XLA:CPU runs without a transpose."""
    return jnp.broadcast_to(matrix, (*x.shape[:-2], *matrix.shape)) @ x


def _analyse(x: Maps, size: int, margin: int, frequencies: int) -> Waves:
    batch, height, width, channels = x.shape
    down, along = _transform(height, width, size, margin)
    span = along.shape[1] // 2  # strips that share nothing join the batch, which is less work
    x = jnp.pad(x, [(0, 0), (0, 0), (0, -width % span), (0, 0)])
    x = x.reshape(batch, height, -1, span, channels).transpose(1, 3, 2, 0, 4)
    y = _times(down, x.reshape(height, -1))
    y = _times(along, y.reshape(len(down) // 2, 2 * span, -1))
    return y.reshape(frequencies, -1, channels)


def _synthesise(waves: Waves, size: int, margin: int, like: Maps) -> Maps:
    """The transpose of `_analyse`. The spectrum holds the scale that makes it an inverse."""
    (batch, height, width, _), channels = like.shape, waves.shape[2]
    down, along = _transform(height, width, size, margin)
    y = _times(along.T, waves.reshape(len(down) // 2, len(along), -1))
    y = _times(down.T, y.reshape(len(down), -1))
    y = y.reshape(height, along.shape[1] // 2, -1, batch, channels).transpose(3, 0, 2, 1, 4)
    return y.reshape(batch, height, -1, channels)[:, :, :width]


def _times_i(waves: Waves) -> Waves:
    parts = waves.reshape(len(waves), 2, -1)
    return (parts[:, ::-1] * jnp.array([[-1], [1]])).reshape(waves.shape)


def _mix(waves: Waves, weights: Weights) -> Waves:
    """A complex matrix product over channels, at each frequency."""
    real, imaginary = weights
    return waves @ real + _times_i(waves @ imaginary)


def spectrum(kernel: Kernel, height: int, width: int) -> Spectrum:
    size = len(kernel)
    (tall, wide), offsets = _periods(height, width, size), np.arange(size) - size // 2
    down, along = _phases(tall, offsets)[: tall // 2 + 1], _phases(wide, offsets)
    # Every row but the first, and the last of an even period, also stands for its mirror image.
    down *= np.where(2 * np.arange(len(down)) % tall, 2, 1)[:, None] / (tall * wide)
    along = np.hstack([along.real, along.imag]).astype(np.float32)

    def weights(kernel: Kernel) -> Weights:
        real, imaginary = jnp.tensordot(np.array([down.real, down.imag], np.float32), kernel, 1)
        pairs = (real, -imaginary), (imaginary, real)
        rows = (jnp.hstack(pair).reshape(len(down), 2 * size, -1) for pair in pairs)
        return tuple(_times(along, part).reshape(-1, *kernel.shape[2:]) for part in rows)

    return Spectrum(weights(kernel), weights(kernel[::-1, ::-1].swapaxes(2, 3)))


def _forward(x: Maps, spectrum: Spectrum, size: int) -> tuple[Maps, tuple[Waves, Weights]]:
    waves = checkpoint_name(_analyse(x, size, size // 2, len(spectrum.forward[0])), CONVOLVED)
    return _synthesise(_mix(waves, spectrum.forward), size, 0, x), (waves, spectrum.adjoint)


def _backward(size: int, saved: tuple[Waves, Weights], grad: Maps) -> tuple[Maps, Spectrum]:
    waves, adjoint = saved
    grad_waves = _analyse(grad, size, 0, len(waves))
    # Folded into the two products, this transpose would be paid for twice.
    by_channel = lax.optimization_barrier(waves.swapaxes(1, 2))
    weights_grad = by_channel @ grad_waves, by_channel @ _times_i(-grad_waves)
    x_grad = _synthesise(_mix(grad_waves, adjoint), size, size // 2, grad)
    return x_grad, Spectrum(weights_grad, (None, None))


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def spectral_convolve(x: Maps, spectrum: Spectrum, size: int) -> Maps:
    """`plain_convolve(x, kernel)`, given the spectrum of a kernel of this size."""
    return unless_zero(lambda x: _forward(x, spectrum, size)[0], x)


spectral_convolve.defvjp(_forward, _backward)
