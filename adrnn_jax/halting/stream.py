"""The driver "refill", for many examples: a slot whose example halts takes the next one waiting.

A plain batch runs as long as its slowest example. Here the cost is the mean number of steps.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, PyTree, Shaped

from adrnn_jax.halting.step import Cap, Pondered, Stopping, advance, begin, running


class Answers(NamedTuple):
    output: Any
    steps: Int[Array, " examples"]
    halted: Bool[Array, " examples"]
    reason: Int[Array, " examples"]


class _Slots(NamedTuple):
    drive: PyTree
    carry: Pondered
    example: Int[Array, " slots"]  # past the last example, a slot is idle


class _Loop(NamedTuple):
    slots: _Slots
    answers: Answers


def _take(tree: Any, row: Array) -> Any:
    return jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, row, 1), tree)


def _put(tree: Any, row: Array, one: Any) -> Any:
    return jax.tree.map(lambda x, new: lax.dynamic_update_slice_in_dim(x, new, row, 0), tree, one)


def stream(
    start: Callable[[Array], tuple[PyTree, PyTree]],
    step: Callable[[PyTree, PyTree], tuple[PyTree, PyTree, Array]],
    finish: Callable[[PyTree], PyTree],
    inputs: Shaped[Array, "examples ..."],
    count: Cap,
    *,
    slots: int,
    stopping: Stopping,
) -> Answers:
    """Answer the first `count` inputs, `slots` at a time, as `act` would answer each alone.

    `start` maps inputs to (drive, state), `step` maps those to (state, output, score), and
    `finish` reads the mixed output. Rows past `count` are padding, and are never waited for.
    """

    def load(rows: Array, example: Array) -> _Slots:
        drive, state = start(rows)
        carry = begin(functools.partial(step, drive), state)
        return _Slots(drive, carry._replace(halted=example >= count), example)

    def answer(carry: Pondered) -> Answers:
        carry = carry._replace(output=finish(carry.output))
        return Answers(carry.output, carry.steps, carry.halted, carry.reason)

    def work(loop: _Loop) -> _Loop:
        busy, answers = loop

        def finished(carry: Pondered) -> Array:
            return ~running(carry, stopping.max_steps) & (busy.example < count)

        carry = lax.while_loop(
            lambda carry: ~finished(carry).any(),
            lambda carry: advance(functools.partial(step, busy.drive), carry, stopping)[0],
            busy.carry,
        )
        slot, waiting = finished(carry).argmax(), busy.example.max() + 1
        answers = _put(answers, busy.example[slot], answer(_take(carry, slot)))
        fresh = load(_take(inputs, waiting), waiting[None])
        return _Loop(_put(busy._replace(carry=carry), slot, fresh), answers)

    first = load(inputs[:slots], jnp.arange(len(inputs))[:slots])
    blank = jax.tree.map(
        lambda x: jnp.zeros((len(inputs), *x.shape[1:]), x.dtype),
        jax.eval_shape(answer, first.carry),
    )
    loop = lax.while_loop(
        lambda loop: (loop.slots.example < count).any(), work, _Loop(first, blank)
    )
    return loop.answers
