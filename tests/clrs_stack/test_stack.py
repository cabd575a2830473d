import re

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_array_equal

from clrs_stack import NOOP, POP, PUSH, Stack


def test_it_behaves_as_python_lists_and_reports_overflow():
    rng, apply = np.random.default_rng(0), jax.jit(Stack.apply)
    stack, lists, lost = (
        Stack.empty(jnp.zeros((16, 2)), 6, batch_dims=1),
        [[] for _ in range(16)],
        [False] * 16,
    )
    for _ in range(60):
        operations, frames = rng.integers(0, 3, 16), rng.random((16, 2), np.float32)
        stack = apply(stack, operations, frames)
        for i, items in enumerate(lists):
            if operations[i] == PUSH:
                lost[i] |= len(items) == 6
                items[len(items) : 6] = [frames[i]][: 6 - len(items)]
            elif operations[i] == POP and items:
                items.pop()
        assert_array_equal(stack.top(), [items[-1] if items else [0, 0] for items in lists])
        assert (stack.depth.tolist(), stack.overflowed.tolist()) == (list(map(len, lists)), lost)
    assert 0 < sum(lost) < 16


def test_the_gradient_reaches_the_frame_that_is_read_and_no_other():
    def read(frames):
        stack = Stack.empty(jnp.zeros(()), 3)
        for operation, frame in zip([POP, PUSH, PUSH, NOOP, POP], frames, strict=True):
            stack = stack.apply(operation, frame)
        return 3 * stack.top()

    assert_array_equal(jax.jit(jax.grad(read))(jnp.ones(5)), [0, 3, 0, 0, 0])


def test_a_loop_that_reads_the_top_and_pushes_something_else_copies_no_frames():
    """A copy at each step makes the loop quadratic."""

    def tops(operations, frames):
        empty = Stack.empty(jnp.zeros((2, 3)), capacity=98, batch_dims=1)
        return jax.lax.scan(lambda x, y: (x.apply(*y), x.top()), empty, (operations, frames))[1]

    arguments = np.zeros((50, 2), np.int32), np.zeros((50, 2, 3), np.float32)
    with jax.default_device(jax.devices("cpu")[0]):
        loops = jax.jit(tops).lower(*arguments).compile().as_text().partition("\nENTRY")[0]
    assert "f32[2,99,3]" in loops and not re.search(r"f32\[2,99,3]\S* copy\(", loops)
