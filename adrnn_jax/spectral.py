"""Convolution in the frequency domain, with the Fourier transform as real matrix products.

Its cost hardly depends on the kernel's size, but a kernel's spectrum is dear, so it pays only in a
loop that uses one spectrum many times. Plain autodiff works through it.
"""

import functools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

Spectrum = Float[Array, "frequencies inputs 2*outputs"]  # real parts, then imaginary


def _waves(length: int, size: int, at: np.ndarray, half: bool) -> Complex[np.ndarray, "f at"]:
    """The period leaves room for the kernel, so nothing wraps around. A real axis needs half."""
    period = length + size // 2
    return np.exp(
        2j * np.pi * np.outer(np.arange(period // 2 + 1 if half else period), at) / period
    )


@functools.cache
def _transforms(height: int, width: int, size: int) -> list[np.ndarray]:
    """Down the rows (real to complex), along them (complex to complex), and the two inverses."""
    down = _waves(height, size, -np.arange(height), half=True)
    along = _waves(width, size, -np.arange(width), half=False)
    # Every frequency but 0 and the highest of an even period also stands for its mirror image.
    period = height + size // 2
    counts = np.where(2 * np.arange(len(down)) % period, 2, 1).repeat(2)
    down = np.stack([down.real, down.imag], 1).reshape(-1, height)
    along = np.array([[along.real, -along.imag], [along.imag, along.real]])
    along = along.transpose(2, 0, 1, 3).reshape(-1, 2 * width)
    inverses = [along.T / (width + size // 2), down.T * counts / period]
    return [matrix.astype(np.float32) for matrix in [down, along, *inverses]]


def spectrum(kernel: Float[Array, "size size inputs outputs"], height: int, width: int) -> Spectrum:
    size = len(kernel)
    offsets = np.arange(size) - size // 2
    down, along = _waves(height, size, offsets, True), _waves(width, size, offsets, False)
    phases = np.einsum("fy,gx->fgyx", down, along).reshape(-1, size**2).astype(np.complex64)
    # One product gives both parts, already side by side.
    taps, zeros = (
        kernel.reshape(size**2, *kernel.shape[2:]),
        jnp.zeros((size**2, *kernel.shape[2:])),
    )
    parts = jnp.concatenate([jnp.dstack([taps, zeros]), jnp.dstack([zeros, taps])])
    return jnp.tensordot(np.hstack([phases.real, phases.imag]), parts, 1)


def spectral_convolve(
    x: Float[Array, "batch height width inputs"], weights: Spectrum, size: int
) -> Float[Array, "batch height width outputs"]:
    """`plain_convolve(x, kernel)`, given the spectrum of a kernel of this size."""
    batch, height, width, inputs = x.shape
    down, along, back_along, back_up = _transforms(height, width, size)
    rows = len(down) // 2

    def each_row(matrix: np.ndarray, y: Array) -> Array:
        return jnp.broadcast_to(matrix, (rows, *matrix.shape)) @ y.reshape(rows, len(matrix.T), -1)

    y = each_row(along, down @ x.transpose(1, 2, 0, 3).reshape(height, -1))
    y = (y.reshape(len(weights), 2 * batch, inputs) @ weights).reshape(
        len(weights), 2, batch, 2, -1
    )
    y = jnp.stack([y[:, 0, :, 0] - y[:, 1, :, 1], y[:, 0, :, 1] + y[:, 1, :, 0]], axis=1)
    y = back_up @ each_row(back_along, y).reshape(2 * rows, -1)
    return y.reshape(height, width, batch, -1).transpose(2, 0, 1, 3)
