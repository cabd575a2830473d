"""A stride-1, "same" convolution whose gradient stays fast inside a loop on the CPU.

Inside `lax.scan`, XLA:CPU runs the two convolutions that autodiff derives some 30 times slower
than a forward one, because their layouts miss its fast kernel. Here each of them is written as a
forward NHWC/HWIO convolution. A 1×1 kernel's gradient is one matrix product, where autodiff would
first transpose the maps. Other platforms get the plain operation.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Float

Maps = Float[Array, "batch height width _channels"]
Kernel = Float[Array, "rows columns inputs outputs"]

CONVOLVED = "convolved"  # lets a `jax.checkpoint` policy keep what is dear to compute again
MANY_PRODUCTS = 2**27  # beside so many, a look for zeros costs nothing
FEWEST_DRAWN = 2**14
TRUNCATED = 0.87962566103423978  # the deviation of a standard normal, cut off at ±2


def _correlate(x: Array, kernel: Array, window: tuple[int, ...]) -> Array:
    padding = [(size // 2, size // 2) for size in window]
    return lax.conv_general_dilated(
        x, kernel, (1, 1), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def plain_convolve(x: Maps, kernel: Kernel) -> Maps:
    """The convolution as XLA gives it, against which the tuned one is tested."""
    if kernel.shape[:2] == (1, 1):
        return x @ kernel[0, 0]
    correlate = functools.partial(_correlate, window=kernel.shape[:2])
    if any((sharding := jax.typeof(x).sharding).spec):  # JAX cannot type the kernel's gradient
        correlate = jax.sharding.auto_axes(correlate, out_sharding=sharding)  # type: ignore[assignment]
    return correlate(x, kernel)


def _forward(x: Maps, kernel: Kernel) -> tuple[Maps, tuple[Maps, Kernel]]:
    return plain_convolve(x, kernel), (x, kernel)


def _backward(saved: tuple[Maps, Kernel], grad: Maps) -> tuple[Maps, Kernel]:
    x, kernel = saved
    # Without the barriers, XLA folds the transposes back into the convolutions' layouts.
    flipped = lax.optimization_barrier(kernel[::-1, ::-1].swapaxes(2, 3))
    if kernel.shape[:2] == (1, 1):
        rows = (y.reshape(-1, y.shape[-1]) for y in (x, grad))
        kernel_grad = lax.optimization_barrier(jnp.einsum("pi,po->io", *rows))
        return plain_convolve(grad, flipped), kernel_grad[None, None]
    images, filters = lax.optimization_barrier((x.swapaxes(0, 3), grad.transpose(1, 2, 0, 3)))
    kernel_grad = lax.optimization_barrier(_correlate(images, filters, kernel.shape[:2]))
    return plain_convolve(grad, flipped), kernel_grad.transpose(1, 2, 0, 3)


def unless_zero(linear: Callable[[Maps], Maps], x: Maps) -> Maps:
    """`linear(x)`, at no cost for the zeros from which a state starts."""
    return lax.cond(x.any(), linear, lambda x: jnp.zeros_like(jax.eval_shape(linear, x)), x)


@jax.custom_vjp
def _tuned_convolve(x: Maps, kernel: Kernel) -> Maps:
    convolution = functools.partial(plain_convolve, kernel=kernel)
    products = math.prod(x.shape[:-1]) * kernel.size
    large = not jax.export.is_symbolic_dim(products) and products >= MANY_PRODUCTS
    return unless_zero(convolution, x) if large else convolution(x)


_tuned_convolve.defvjp(_forward, _backward)


def is_sharded(x: Array) -> bool:
    """Whether the type of `x` names a mesh axis, which the tuned gradients do not sum over."""
    kind = jax.typeof(x)
    return any(kind.sharding.spec) or bool(kind.manual_axis_type.varying)


def convolve(x: Maps, kernel: Kernel) -> Maps:
    """Convolve with a kernel of odd size, in the dtype of `x`. It has no forward-mode rule."""
    kernel = kernel.astype(x.dtype)
    on_cpu = plain_convolve if is_sharded(x) else _tuned_convolve
    y = lax.platform_dependent(x, kernel, cpu=on_cpu, default=plain_convolve)
    return y if kernel.shape[:2] == (1, 1) else checkpoint_name(y, CONVOLVED)


def neighbours(x: Array) -> list[Array]:
    """What lies before and after each position, along each axis. Beyond the edge it is zero."""
    axes = range(x.ndim - 2)
    x = jnp.pad(x, [(0, 0), *[(1, 1)] * len(axes), (0, 0)])
    sides, middle = (slice(None, -2), slice(2, None)), slice(1, -1)
    return [x[:, *(side if i == axis else middle for i in axes)] for axis in axes for side in sides]


def _drawn(draw: Callable[..., Array], shape: Sequence[int]) -> Array:
    """The first of more numbers, which are the same. So one program, slow to compile, draws all."""
    return jnp.resize(draw(shape=(max(math.prod(shape), FEWEST_DRAWN),)), tuple(shape))


def scaled_init(gain: float) -> nnx.Initializer:
    """LeCun's, times `gain`."""

    def init(key: Array, shape: Sequence[int], dtype: Any = jnp.float32) -> Array:
        normal = functools.partial(jax.random.truncated_normal, key, -2, 2, dtype=dtype)
        return gain / math.prod(shape[:-1]) ** 0.5 / TRUNCATED * _drawn(normal, shape)

    return init


class Conv(nnx.Module):
    """`convolve` with a learned kernel and bias."""

    def __init__(
        self,
        in_features: int,
        features: int,
        kernel_size: int = 1,
        *,
        use_bias: bool = True,
        kernel_init: nnx.Initializer = scaled_init(1),  # noqa: B008
        rngs: nnx.Rngs,
    ) -> None:
        if kernel_size < 1 or kernel_size % 2 == 0:
            raise ValueError(f"a kernel size must be odd and positive, not {kernel_size}")
        shape = (kernel_size, kernel_size, in_features, features)
        # Drawn as a matrix: XLA:CPU takes seconds to compile the same numbers in four axes.
        matrix = kernel_init(rngs.params(), (math.prod(shape[:3]), features), jnp.float32)
        self.kernel = nnx.Param(matrix.reshape(shape))
        # A zero bias would hand a norm all zeros on blank input, where its gradient is huge.
        uniform = functools.partial(jax.random.uniform, rngs.params(), minval=-0.1, maxval=0.1)
        self.bias = nnx.Param(_drawn(uniform, (features,))) if use_bias else None

    def add_bias(self, y: Maps) -> Maps:
        return y if self.bias is None else y + self.bias[...].astype(y.dtype)

    def __call__(self, x: Maps) -> Maps:
        return self.add_bias(convolve(x, self.kernel[...]))
