"""Run an automaton in a compiled loop, which visits only what lies next to a change."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int, UInt8, UInt64

from adrnn_jax.arrays.automata.formulas import HERE, Formula, Variable, variables
from adrnn_jax.compiled import Compiled

MOST_BITS, MOST_VARIABLES = 8, 64  # a state is a byte, and a neighbourhood a word

Bytes = UInt8[np.ndarray, "height width"]


class Tables(NamedTuple):
    """Formulas as arrays. A neighbourhood is a word, with a bit for each variable.

    Attributes:
        offsets: of the positions that are read.
        words: what each of those adds to the word, by its symbol and its state.
        starts: where each symbol's terms begin.
        terms: the variables that each reads, their values, and the bit that it turns on.
    """

    offsets: Int[np.ndarray, "places 2"]
    words: UInt64[np.ndarray, "places symbols 256"]
    starts: Int[np.ndarray, " symbols"]
    terms: UInt64[np.ndarray, "terms 3"]


def holds(variable: Variable, symbols: np.ndarray, states: np.ndarray) -> Bool[np.ndarray, "..."]:
    """At positions with these symbols and states."""
    if variable.kind == "bit":
        return states >> variable.number & 1 > 0
    return symbols == variable.number


@functools.lru_cache(8)
def tables(formulas: tuple[Formula, ...], symbols: int) -> Tables:
    read = variables(terms for formula in formulas for terms in formula)
    if len(read) > MOST_VARIABLES:
        raise ValueError(f"its rule reads {len(read)} values, and {MOST_VARIABLES} is the limit")
    offsets = sorted({HERE, *(variable.offset for variable in read)})
    words, flags = np.zeros((len(offsets), symbols + 1, 2**MOST_BITS), np.uint64), {}
    for place, variable in enumerate(read):
        flags[variable] = 1 << place
        true = holds(variable, *np.indices(words.shape[1:]))
        words[offsets.index(variable.offset), true] |= np.uint64(flags[variable])
    terms = [
        [
            (sum(flags[x] for x, _ in term), sum(flags[x] * on for x, on in term), 1 << bit)
            for bit, formula in enumerate(formulas)
            for term in formula[symbol]
        ]
        for symbol in range(symbols)
    ]
    starts = np.cumsum([0, *map(len, terms), 0])
    flat = np.array([row for rows in terms for row in rows], np.uint64).reshape(-1, 3)
    return Tables(np.array(offsets), words, starts, flat)


@Compiled
def _run(
    symbols: np.ndarray, states: np.ndarray, shifts: np.ndarray, table: Tables, cap: int
) -> tuple[int, bool]:
    """On flat arrays, in place. Returns the steps, and whether the last one changed nothing."""
    _, words, starts, terms = table
    following, visited = states.copy(), np.zeros(len(states), np.bool_)
    waiting, changed = np.empty(len(states), np.int32), np.empty(len(states), np.int32)
    count = len(states)
    for step in range(cap):
        changes = 0
        for i in range(count):
            at = waiting[i] if step else i
            first, last = starts[symbols[at]], starts[symbols[at] + 1]
            if first == last:  # all its bits stay off, as they do beyond the edge
                continue
            word, state, visited[at] = np.uint64(0), np.uint64(0), False
            for j in range(len(shifts)):
                word |= words[j, symbols[at + shifts[j]], states[at + shifts[j]]]
            for j in range(first, last):
                state |= terms[j, 2] * np.uint64(word & terms[j, 0] == terms[j, 1])
            if state != states[at]:
                following[at], changed[changes], changes = state, at, changes + 1
        if not changes:
            return step + 1, True
        count = 0
        for at in changed[:changes]:
            states[at] = following[at]
            for shift in shifts:
                if not visited[at - shift]:
                    visited[at - shift], waiting[count], count = True, at - shift, count + 1
    return cap, False


class Run:
    """An automaton on one grid of symbols, each as its place among so many."""

    def __init__(self, formulas: Sequence[Formula], symbols: int, grid: Bytes) -> None:
        self._tables = tables(tuple(formulas), symbols)
        self._symbols = np.pad(grid, 1, constant_values=symbols)
        self._states = np.zeros_like(self._symbols)
        self.states, self.steps, self.at_rest = self._states[1:-1, 1:-1], 0, False

    def until(self, step: int) -> tuple[int, bool]:
        """Go on to this step, or to rest."""
        if not self.at_rest:
            shifts = self._tables.offsets @ [self._symbols.shape[1], 1]
            flat = self._symbols.ravel(), self._states.ravel()
            steps, self.at_rest = _run(*flat, shifts, self._tables, step - self.steps)
            self.steps += steps
        return self.steps, self.at_rest
