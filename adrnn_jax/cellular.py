"""Run a cellular automaton in a compiled loop, which visits only what lies next to a change.

A position holds the number of its state. What a neighbourhood becomes is asked once, when it first
occurs, and a hash table remembers the answer. A hash of 64 bits stands for a neighbourhood.
"""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, UInt16, UInt64

from adrnn_jax.compiled import Compiled

OUTSIDE = 2**16 - 1  # in place of a state, beyond the edge
MOST_ASKED = 4096  # positions with a new neighbourhood, which are collected before it is asked
FIRST_SLOTS, MOST_KNOWN = 256, 2**21

States = UInt16[np.ndarray, "*positions"]
Neighbourhoods = UInt16[np.ndarray, "*positions offsets"]


class Table(NamedTuple):
    """With open addressing. A key of 0 is a free slot."""

    keys: UInt64[np.ndarray, " slots"]
    states: UInt16[np.ndarray, " slots"]


@Compiled
def _slot(keys: np.ndarray, key: np.uint64) -> np.uint32:
    slot = np.uint32(key >> np.uint64(32) & np.uint64(len(keys) - 1))
    while keys[slot] != key and keys[slot]:
        slot = np.uint32(slot + 1 & len(keys) - 1)
    return slot


@Compiled
def _enter(table: Table, keys: np.ndarray, states: np.ndarray) -> None:
    for i in np.flatnonzero(keys):
        slot = _slot(table.keys, keys[i])
        table.keys[slot], table.states[slot] = keys[i], states[i]


def _empty(slots: int) -> Table:
    return Table(np.zeros(slots, np.uint64), np.zeros(slots, np.uint16))


class Transitions:
    """What each neighbourhood becomes, as far as `step` has been asked.

    Args:
        offsets: of the positions that make up a neighbourhood. One of them is all zeros.
        step: gives the next state at the centre of each of some neighbourhoods.
    """

    def __init__(
        self, offsets: Sequence[Sequence[int]], step: Callable[[Neighbourhoods], States]
    ) -> None:
        self.offsets, self.step, self.known = np.array(offsets), step, 0
        self.factors = np.random.default_rng(0).integers(2**64, size=len(offsets), dtype=np.uint64)
        self.table, self.lock = _empty(FIRST_SLOTS), threading.RLock()

    def learn(self, neighbourhoods: Neighbourhoods) -> None:
        distinct = {key: i for i, key in enumerate((neighbourhoods @ self.factors | 1).tolist())}
        keys, states = (
            np.array([*distinct], np.uint64),
            self.step(neighbourhoods[[*distinct.values()]]),
        )
        if self.known + len(keys) > MOST_KNOWN:  # they are asked again if they recur
            self.table, self.known = _empty(FIRST_SLOTS), 0
        self.known += len(keys)
        if 2 * self.known > len(self.table.keys):
            _enter(larger := _empty(2 << self.known.bit_length()), *self.table)
            self.table = larger
        _enter(self.table, keys, states)


class _Lists(NamedTuple):
    """Flat, and as long as all grids. The system gives them memory only as far as they fill."""

    states: np.ndarray
    listed: np.ndarray  # whether a position is waiting
    waiting: np.ndarray
    changed: np.ndarray
    other: np.ndarray  # the state that each of `changed` will have or, after its step, had
    last_change: np.ndarray  # the step, for each grid


class _Progress(NamedTuple):
    steps: int
    waiting: int
    visited: int = 0  # of those, in the step that is under way
    changes: int = 0


@Compiled
def _run(
    lists: _Lists,
    progress: _Progress,
    table: Table,
    shifts: np.ndarray,
    factors: np.ndarray,
    until: int,
) -> tuple[tuple[int, int, int, int], np.ndarray]:
    """Up to that step, to rest, or to positions whose neighbourhood is new, which it returns."""
    (states, listed, waiting, changed, other, last_change), (keys, following) = lists, table
    steps, count, visited, changes = progress
    asked, new, area = np.empty(MOST_ASKED, np.int64), 0, len(states) // len(last_change)
    # Indices are unsigned, since Numba would otherwise test each for being negative.
    while steps < until and count:
        changes = changes if visited else 0
        for i in range(visited, count):
            at, key = np.uint32(waiting[i] if steps else i), np.uint64(0)
            listed[at], state = False, states[at]
            if state != OUTSIDE:
                for j in range(len(shifts)):
                    key += factors[j] * states[np.uint32(at + shifts[j])]
                slot = _slot(keys, key | np.uint64(1))
                if not keys[slot]:
                    asked[new], new = at, new + 1
                    if new == MOST_ASKED:
                        break
                state = following[slot]
            if not new:  # with no branch on a change, which a processor could not predict
                changed[changes], other[changes] = at, state
                visited, changes = visited + 1, changes + (state != states[at])
        if new:
            break
        steps, count, visited = steps + 1, 0, 0
        for i in range(changes):
            at = changed[i]
            states[at], other[i], last_change[at // area] = other[i], states[at], steps
            for shift in shifts:
                near = np.uint32(at - shift)
                waiting[count], count, listed[near] = near, count + (not listed[near]), True
    return (steps, count, visited, changes), asked[:new]


class Run:
    """Grids of one shape, which step together.

    Attributes:
        states: of each grid, as they now are.
        last_change: for each grid, the last step that changed it.
    """

    def __init__(self, transitions: Transitions, grids: Int[np.ndarray, "grids *sides"]) -> None:
        reach, sides = abs(transitions.offsets).max(0), grids.shape[1:]
        padded = np.full((len(grids), *(sides + 2 * reach)), OUTSIDE, np.uint16)
        self.states = padded[:, *map(slice, reach, reach + sides)]
        self.states[...], self.last_change = grids, np.zeros(len(grids), np.int32)
        self._shifts = transitions.offsets @ padded.strides[1:] // padded.itemsize
        lists = (np.zeros(padded.size + 1, x) for x in (bool, np.uint32, np.uint32, np.uint16))
        self._lists = _Lists(padded.ravel(), *lists, self.last_change)  # type: ignore[call-arg]
        self._transitions, self._progress = transitions, _Progress(0, padded.size)

    def until(self, step: int) -> tuple[int, bool]:
        """Go on to this step, or to rest. Returns the steps, and whether it is at rest."""
        known, shifts = self._transitions, self._shifts
        with known.lock:
            while True:
                found = _run(self._lists, self._progress, known.table, shifts, known.factors, step)
                self._progress, asked = _Progress(*found[0]), found[1]
                if not len(asked):
                    return self._progress.steps, not self._progress.waiting
                known.learn(self._lists.states[asked[:, None] + shifts])

    def changes(self) -> tuple[States, States]:
        """The states before and after the last step, where it changed them."""
        lists, count = self._lists, self._progress.changes
        return lists.other[:count], lists.states[lists.changed[:count]]
