"""Named problems on rows."""

import functools
import itertools

import numpy as np

from adrnn_jax.arrays.problems.grids import Pair, Symbols

OPENING, CLOSING = range(2)
STATES, LETTERS = 5, 3  # of `automaton`


def prefix_sums(rng: np.random.Generator, size: int) -> Pair:
    """The sum of the bits so far, modulo 2. No window of bounded width decides it."""
    bits = (rng.random(size) < rng.uniform(0.1, 0.9)).astype(np.int8)
    return bits, (bits.cumsum() % 2).astype(np.int8)


def _depths(x: Symbols) -> Symbols:
    return np.where(x == OPENING, 1, -1).cumsum()


def brackets(rng: np.random.Generator, size: int) -> Pair:
    """Are the brackets balanced? A row of odd length never is.

    Counting them fails, since half of the changed rows have two swapped, and not one turned. A
    count that stops at the depths of training fails on a long row.
    """
    x = rng.permutation(np.arange(size, dtype=np.int8) % 2)
    x = np.roll(x, -1 - _depths(x).argmin())
    if rng.random() < 0.5:
        if rng.random() < 0.5 or size % 2:
            x[rng.integers(size)] ^= 1
        else:
            first = rng.choice(np.flatnonzero(np.roll(_depths(x), 1) == 0))
            last = first + rng.choice(np.flatnonzero(x[first:] == CLOSING))
            x[first], x[last] = x[last], x[first]
    depths = _depths(x)
    return x, np.asarray(int(depths.min() == depths[-1] == 0))


def sort(rng: np.random.Generator, size: int) -> Pair:
    """A row of four kinds of digit, in order.

    A guess from the position fails, since the share of each digit varies, and so does a count that
    stops at the length of training.
    """
    x = rng.choice(4, size, p=rng.dirichlet([2] * 4)).astype(np.int8)
    return x, np.sort(x)


@functools.cache
def transitions(seed: int) -> list[list[int]]:
    """A random table of the next state, by state and letter, in which every state leads to all."""
    rng = np.random.default_rng(seed)
    while True:
        table = rng.integers(STATES, size=(STATES, LETTERS))
        leads = np.eye(STATES) + np.eye(STATES)[table].sum(1)
        if np.linalg.matrix_power(leads, STATES).all():
            return table.tolist()


def automaton(rng: np.random.Generator, size: int, seed: int = 0) -> Pair:
    """The state after each letter, of the finite automaton that `seed` draws. It starts in 0.

    A few letters mostly decide the state. Reading only those fails where a row keeps to letters
    that leave two states apart.
    """
    table = transitions(seed)
    x = rng.choice(LETTERS, size, p=rng.dirichlet([1] * LETTERS)).astype(np.int8)
    states = itertools.accumulate(x.tolist(), lambda state, letter: table[state][letter], initial=0)
    return x, np.array(list(states)[1:], np.int8)
