"""The loop that generates many tokens. A sequence goes on to its next as soon as one has halted.

With `decode` in a scan, a batch waits for its slowest token at every place. Here each sequence has
its own place and step, so the cost is the mean number of steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PyTree

from adrnn_jax.halting.cache import Cache, CachedStep, Places, reading, written
from adrnn_jax.halting.layout import select
from adrnn_jax.halting.step import Pondered, Stopping, advance, running
from adrnn_jax.halting.stream import Answers

Token = Float[Array, "batch 1 _features"]
# (a carry, a token's output) -> (the next carry, the next token's input, what to keep of this one)
Feed = Callable[[PyTree, Token], tuple[PyTree, Token, PyTree]]


class _Loop(NamedTuple):
    token: Pondered
    cache: Cache  # whose `filled` leaves that token out
    fed: PyTree
    answers: Answers
    done: Int[Array, " batch"]


def run_generating(
    step: CachedStep,
    entry: Callable[[PyTree], PyTree],
    start: Callable[[Token, Places], Pondered],
    feed: Feed,
    fed: PyTree,
    h0: Token,
    cache: Cache,
    stopping: Stopping,
    count: int,
) -> tuple[Answers, Cache]:
    """So many tokens of each sequence. `start` gives the carry of one that has taken no step."""
    rows, levels = jnp.arange(len(h0)), jnp.arange(cache.max_steps)

    def answer(token: Pondered, kept: PyTree) -> Answers:
        return jax.tree.map(
            lambda x: x[:, 0], Answers(kept, token.steps, token.halted, token.reason)
        )

    def entered(cache: Cache, token: Pondered, steps: Array, wanted: Array) -> Cache:
        slots = jnp.where(wanted, cache.filled, cache.length)[:, None]
        return written(cache, steps, slots, entry(token.state))

    def think(loop: _Loop) -> _Loop:
        token, cache, fed, answers, done = loop
        read = reading(step, cache, token.steps[:, 0], cache.filled[:, None])
        token, _ = advance(read, token, stopping)
        over = ~running(token, stopping.max_steps)[:, 0] & (done < count)
        # The steps that a token does not take get a copy of its last entry.
        steps = token.steps + jnp.where(over[:, None] | (levels == 0), levels, cache.max_steps)
        cache = entered(cache, token, steps, done < count)._replace(filled=cache.filled + over)

        after, h0, kept = feed(fed, token.output.astype(dtype))
        at = rows, jnp.where(over, done, count)
        answers = jax.tree.map(
            lambda x, new: x.at[at].set(new, mode="drop"), answers, answer(token, kept)
        )
        goes_on = over & (done + 1 < count)
        token, fed = select(goes_on, (start(h0, cache.filled[:, None]), after), (token, fed))
        return _Loop(token, entered(cache, token, token.steps, goes_on), fed, answers, done + over)

    first, dtype = start(h0, cache.filled[:, None]), h0.dtype
    one = jax.eval_shape(lambda: answer(first, feed(fed, first.output.astype(dtype))[2]))
    blank = jax.tree.map(lambda x: jnp.zeros((len(x), count, *x.shape[1:]), x.dtype), one)
    cache = entered(cache, first, first.steps, rows >= 0)
    loop = _Loop(first, cache, fed, blank, jnp.zeros_like(rows))
    loop = lax.while_loop(lambda loop: (loop.done < count).any(), think, loop)
    return loop.answers, loop.cache
