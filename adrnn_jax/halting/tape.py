"""A `while_loop` for each example, which has a reverse mode and no forward mode.

A scan pays for the steps that it leaves out: it stores zeros for them, and adds zeros to every
gradient. Here a step that is taken writes its residuals on a tape, which is then read backward.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, PyTree


class Loop(NamedTuple):
    """Of one example.

    Attributes:
        going: of the carry. The loop goes on while any is True; `body` must leave the rest alone.
        body: (what all share, what the example is given, the carry) -> (the next carry, an output).
            It must close over no traced value.
        length: the most iterations.
    """

    going: Callable[[Any], Bool[Array, "..."]]
    body: Callable[[Any, Any, Any], tuple[Any, PyTree]]
    length: int


class _Writing(NamedTuple):
    carry: PyTree
    place: Int[Array, ""]
    tape: PyTree


class _Grads(NamedTuple):
    shared: PyTree
    given: PyTree
    carry: PyTree


@jax.custom_batching.custom_vmap
def _any(x: Bool[Array, "..."]) -> Bool[Array, ""]:
    """Over the axis of a `vmap` too, or every iteration would select between two whole tapes."""
    return x.any()


_any.def_vmap(lambda size, batched, x: (_any(x), False))


def _row(tree: PyTree, index: Array) -> PyTree:
    return jax.tree.map(lambda x: lax.dynamic_index_in_dim(x, index, keepdims=False), tree)


def _with_row(tree: PyTree, index: Array, row: PyTree) -> PyTree:
    return jax.tree.map(lambda x, new: lax.dynamic_update_index_in_dim(x, new, index, 0), tree, row)


def _zero_cotangent(tree: PyTree) -> PyTree:
    def zero(x: Any) -> Any:
        inexact = jnp.issubdtype(jnp.result_type(x), jnp.inexact)
        return jnp.zeros_like(x) if inexact else np.zeros(jnp.shape(x), jax.dtypes.float0)

    return jax.tree.map(zero, tree)


def _add(total: PyTree, term: PyTree) -> PyTree:
    return jax.tree.map(lambda x, y: x if y.dtype == jax.dtypes.float0 else x + y, total, term)


def _linearised(loop: Loop, shared: PyTree, given: PyTree, carry: PyTree) -> tuple[Any, ...]:
    """A step's result, its residuals, and a function from any step's residuals to its pullback."""
    result, pullback = jax.vjp(loop.body, shared, given, carry)
    leaves, structure = jax.tree.flatten(pullback)
    constants = set(map(id, jax.tree.leaves((shared, given))))  # these need no room on the tape
    varies = [id(x) not in constants for x in leaves]

    def pullback_at(residuals: Sequence[Array]) -> Callable[..., Any]:
        stored = iter(residuals)
        pairs = zip(leaves, varies, strict=True)
        return jax.tree.unflatten(structure, [next(stored) if new else x for x, new in pairs])

    return result, list(itertools.compress(leaves, varies)), pullback_at


def _forward(loop: Loop, shared: PyTree, given: PyTree, first: PyTree) -> tuple[Any, tuple]:
    count = len(jax.tree.leaves(first)[0])

    def step(given: PyTree, carry: PyTree) -> tuple[PyTree, PyTree]:
        (carry, output), residuals, _ = _linearised(loop, shared, given, carry)
        return carry, (output, residuals)

    def one_example(tape: PyTree, example: tuple) -> tuple[PyTree, tuple]:
        start, given, carry = example

        def write(now: _Writing) -> _Writing:
            carry, row = step(given, now.carry)
            return _Writing(carry, now.place + 1, _with_row(now.tape, now.place, row))

        begun = _Writing(carry, start, tape)
        carry, end, tape = lax.while_loop(lambda now: _any(loop.going(now.carry)), write, begun)
        return tape, (carry, (start, end))

    row = jax.eval_shape(lambda: step(*_row((given, first), jnp.int32(0)))[1])
    tape = jax.tree.map(lambda x: jnp.zeros((count * loop.length, *x.shape), x.dtype), row)
    starts = loop.length * jnp.arange(count)
    (outputs, residuals), (last, spans) = lax.scan(one_example, tape, (starts, given, first))
    return (last, outputs), (shared, given, first, residuals, spans)


def _backward(loop: Loop, saved: tuple, grads: tuple) -> tuple[PyTree, ...]:
    (shared, given, first, residuals, spans), (last_grad, output_grads) = saved, grads

    def one_example(shared_grad: PyTree, example: tuple) -> tuple[PyTree, tuple]:
        (start, end), given, first, carry_grad = example
        pullback_at = _linearised(loop, shared, given, first)[2]

        def read(back: Array, grads: _Grads) -> _Grads:
            stored, output_grad = _row((residuals, output_grads), end - 1 - back)
            new = _Grads(*pullback_at(stored)((grads.carry, output_grad)))
            return _Grads(_add(grads.shared, new.shared), _add(grads.given, new.given), new.carry)

        grads = _Grads(shared_grad, _zero_cotangent(given), carry_grad)
        grads = lax.fori_loop(0, end - start, read, grads)
        return grads.shared, (grads.given, grads.carry)

    examples = spans, given, first, last_grad
    shared_grad, own_grads = lax.scan(one_example, _zero_cotangent(shared), examples)
    return shared_grad, *own_grads


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def while_each(loop: Loop, shared: PyTree, given: PyTree, first: PyTree) -> tuple[PyTree, PyTree]:
    """The last carries, and the outputs: `loop.length` rows for each example, padded with zeros.

    Each leaf of `given` and `first` has a row for each example.
    """
    return _forward(loop, shared, given, first)[0]


while_each.defvjp(_forward, _backward)
