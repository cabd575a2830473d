"""Answering lines of any length, a batch of like lengths at a time."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from clrs_stack.lines.network import Network
from clrs_stack.lines.vocabulary import Vocabulary, Words

BATCH_TOKENS, MOST_ROWS, LEAST_WIDTH = 2**14, 32, 32
SPARE_WORDS = 16  # an answer may have this many words more than twice its line


class Answer(NamedTuple):
    words: Words
    steps: int
    halted: bool
    reason: str
    confidence: float  # the chance that the network gives to the whole answer


@jax.jit(static_argnames="zero_stack")
def likeliest(
    model: Network, tokens: Int[Array, "batch length"], **options: bool
) -> tuple[Int[Array, "batch length"], Float[Array, "batch length"]]:
    """After each token: the likeliest class, and the logarithm of its chance."""
    logits = model(tokens, **options)
    return logits.argmax(-1), jax.nn.log_softmax(logits).max(-1)


def width_for(steps: int) -> int:
    """A power of two, so that few shapes are compiled."""
    return max(LEAST_WIDTH, 1 << (steps - 1).bit_length())


def answer(
    model: Network,
    vocabulary: Vocabulary,
    lines: Sequence[Words],
    max_steps: int | None = None,
    **options: bool,
) -> list[Answer]:
    """A step reads one token, or asks for one more word."""

    def cap(index: int) -> int:
        length = len(lines[index])
        own = length + vocabulary.several * (2 * length + SPARE_WORDS)
        return own if max_steps is None else min(own, max_steps)

    def read_off(index: int, classes: np.ndarray, chances: np.ndarray) -> Answer:
        first, last = len(lines[index]) - 1, cap(index)
        if last <= first:
            return Answer((), last, False, "cap", 0.0)
        words, halted = vocabulary.decode(classes[first:last].tolist())
        steps = first + len(words) + vocabulary.several * halted
        if np.isnan(confidence := np.exp(chances[first:steps].sum())):
            return Answer((), steps, False, "nan", 0.0)
        return Answer(words, steps, halted, "halted" if halted else "cap", float(confidence))

    answers: dict[int, Answer] = {}
    order = sorted(range(len(lines)), key=cap)
    for width, group in itertools.groupby(order, lambda index: width_for(cap(index))):
        alike, rows = list(group), int(np.clip(BATCH_TOKENS // width, 1, MOST_ROWS))
        for start in range(0, len(alike), rows):
            chosen = alike[start : start + rows]
            padded = [lines[i][:width] for i in chosen] + [()] * (rows - len(chosen))
            found = jax.device_get(likeliest(model, vocabulary.encode(padded, width), **options))
            answers |= {i: read_off(i, *row) for i, *row in zip(chosen, *found, strict=False)}
    return [answers[index] for index in range(len(lines))]
