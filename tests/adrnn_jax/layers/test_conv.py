import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose
from scipy.signal import correlate

from adrnn_jax.layers.conv import convolve, plain_convolve
from adrnn_jax.layers.lateral import Lateral, with_spectra
from adrnn_jax.layers.spectral import spectral_convolve, spectrum

FAST = {
    "tuned": convolve,
    "spectral": lambda x, k: spectral_convolve(x, spectrum(k, *x.shape[1:3]), len(k)),
}


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def assert_close(trees):
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-4 * abs(b).max()), *trees)


def test_the_plain_convolution_is_a_correlation():
    x, kernel = normal(1, 6, 9, 2), normal(3, 3, 2, 1)
    expected = sum(correlate(x[0, ..., c], kernel[..., c, 0], "same") for c in range(2))
    assert_allclose(plain_convolve(x, kernel)[0, ..., 0], expected, atol=1e-5)


@pytest.mark.parametrize(
    "path, height, width, size",
    [
        ("tuned", 6, 9, 5),
        ("tuned", 2, 3, 7),  # a kernel larger than the map
        ("tuned", 4, 4, 1),
        ("spectral", 6, 9, 5),  # an even period
        ("spectral", 2, 3, 7),
        ("spectral", 3, 21, 7),  # two strips
        ("spectral", 4, 43, 5),  # three, of which the last is ragged
    ],
)
def test_fast_paths_give_the_plain_values_and_derivatives(path, height, width, size):
    def results(conv):
        first = jax.grad(lambda x, kernel: jnp.sin(conv(x, kernel) / 4).sum(), (0, 1))
        second = jax.grad(lambda x, kernel: jnp.square(first(x, kernel)[0]).sum(), 1)
        everything = jax.jit(lambda *args: (conv(*args), first(*args), second(*args)))
        return everything(normal(2, height, width, 3), normal(size, size, 3, 4))

    assert_close(map(results, (FAST[path], plain_convolve)))


@pytest.mark.parametrize("sizes", [(7, 5), (5, 5)])
@pytest.mark.slow
def test_a_prepared_bank_equals_its_convolutions_one_by_one(sizes):
    bank, x = Lateral(32, 4, sizes, rngs=nnx.Rngs(0)), normal(8, 6, 5, 32)
    assert with_spectra(bank, x).spectrum is not None
    assert bank.spectrum is None

    def results(apply):
        loss = jax.value_and_grad(lambda *args: jnp.sin(jnp.stack(apply(*args))).sum(), (0, 1))
        return jax.jit(loss)(bank, x)

    plain = results(
        lambda bank, x: [c.add_bias(plain_convolve(x, c.kernel[...])) for c in bank.convs]
    )
    assert_close([results(lambda bank, x: with_spectra(bank, x)(x)), plain])
    assert_close([results(lambda bank, x: bank(x)), plain])


def test_zeros_skip_the_transform_and_still_have_a_gradient():
    x, kernel = np.zeros((2, 6, 5, 3), np.float32), np.ones((5, 5, 3, 4), np.float32)
    waves = spectrum(kernel, 6, 5)
    np.testing.assert_array_equal(spectral_convolve(x, waves, 5), np.zeros((2, 6, 5, 4)))
    slope = jax.grad(lambda x: spectral_convolve(x, waves, 5).sum())(x)
    assert slope[0, 2, 2, 0] == pytest.approx(5 * 5 * 4)


@pytest.mark.parametrize("lit", [0.0, 1e-20, np.nan])
def test_only_maps_of_zeros_are_skipped(monkeypatch, lit):
    monkeypatch.setattr("adrnn_jax.layers.conv.MANY_PRODUCTS", 1)
    x, kernel = jnp.zeros((2, 4, 5, 3)).at[1, 3, 4, 2].set(lit), jnp.ones((3, 3, 3, 2))
    np.testing.assert_array_equal(convolve(x, kernel), plain_convolve(x, kernel))
