"""Sums and maxima over the neighbours on a lattice, with gradients that stay fast on a CPU.

Autodiff pads each shifted gradient by itself, which XLA:CPU does not vectorise, and which then
takes half of a training step. Here each gradient is a stencil again. There is no forward mode.
"""

import functools
import itertools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

AtPositions = Float[Array, "batch *positions _channels"]
Offsets = tuple[tuple[int, ...], ...]  # each is −1, 0 or 1 along each axis


def ring(axes: int, moves: int) -> Offsets:
    """The offsets along so many axes at once: 0 for the position itself, 2 for its diagonals."""
    offsets = itertools.product((-1, 0, 1), repeat=axes)
    return tuple(offset for offset in offsets if sum(map(abs, offset)) == moves)


def _shifted(x: AtPositions, offsets: Offsets, sign: int = 1) -> list[AtPositions]:
    sides = x.shape[1:-1]
    x = jnp.pad(x, [(0, 0), *[(1, 1)] * len(sides), (0, 0)])
    starts = ([1 + sign * move for move in offset] for offset in offsets)
    return [x[:, *(slice(i, i + n) for i, n in zip(at, sides, strict=True))] for at in starts]


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def sums(x: AtPositions, groups: tuple[Offsets, ...]) -> AtPositions:
    """The sum over each group of offsets, side by side as channels. Beyond the edge, x is zero."""
    shifted = iter(_shifted(x, sum(groups, ())))
    return jnp.concatenate([sum(next(shifted) for _ in group) for group in groups], -1)


def _sums_backward(groups: tuple[Offsets, ...], _: None, grad: Array) -> tuple[Array]:
    owners = [i for i, group in enumerate(groups) for _offset in group]
    pairs = zip(owners, _shifted(grad, sum(groups, ()), -1), strict=True)
    return (functools.reduce(jnp.add, (jnp.split(x, len(groups), -1)[i] for i, x in pairs)),)


sums.defvjp(lambda x, groups: (sums(x, groups), None), _sums_backward)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def largest(x: AtPositions, offsets: Offsets) -> AtPositions:
    """The maximum over the offsets. Beyond the edge, x is zero. Ties share the gradient evenly."""
    return functools.reduce(jnp.maximum, _shifted(x, offsets))


def _largest_forward(x: Array, offsets: Offsets) -> tuple[Array, tuple[Array, Array]]:
    return (most := largest(x, offsets)), (x, most)


def _largest_backward(offsets: Offsets, saved: tuple[Array, Array], grad: Array) -> tuple[Array]:
    x, most = saved
    ties = sum((other == most).astype(grad.dtype) for other in _shifted(x, offsets))
    pairs = zip(_shifted(most, offsets, -1), _shifted(grad / ties, offsets, -1), strict=True)
    return (functools.reduce(jnp.add, (jnp.where(x == won, part, 0) for won, part in pairs)),)


largest.defvjp(_largest_forward, _largest_backward)
