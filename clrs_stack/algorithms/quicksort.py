"""Quicksort (Hoare, 1962), of the places from `lo` to `hi`.

A pointer moves one place at a time, so `i` and `j` find the middle by walking towards each other.
Its value is the pivot, and waits at `lo`. Both scans stop at a value equal to it. So sorted,
reversed and repeated values all split evenly. The last call on a range is a loop.
"""

from collections.abc import Generator
from typing import Any

import numpy as np

from clrs_stack.graphs import Graph
from clrs_stack.spec import Comparison, Frame, GraphClass, Operation, Pointer, Swapped, Values
from clrs_stack.stack import NOOP, POP, PUSH
from clrs_stack.traces import Algorithm, Answer, Call, Names

STARTING, HALVING, SCANNING, PLACED = range(4)

PARTITION = {
    "values": Values(),
    "phase": GraphClass(4),
    "swap": GraphClass(2),
    "lo": Pointer(),
    "hi": Pointer(),
    "i": Pointer(),
    "j": Pointer(),
    "stack_op": Operation(),
    "i_to_pivot": Comparison("i", "lo"),
    "j_to_pivot": Comparison("j", "lo"),
    "order": Swapped("i", "j", when=("swap", 1)),
}
TABLE = PARTITION | {"frame": Frame(("i", "hi"))}


def partition(values: list[float], lo: int, hi: int, **hints: int) -> Generator[dict, None, int]:
    """Returns the pivot's place. The first snapshot has the given hints, and the others no push."""

    def snapshot(phase: int, i: int, j: int, swap: bool = False) -> dict:
        if swap:
            values[i], values[j] = values[j], values[i]
        pointers = {"lo": lo, "hi": hi, "i": i, "j": j}
        return hints | {"phase": phase, "swap": int(swap), "stack_op": NOOP} | pointers

    i, j = lo, hi
    yield snapshot(HALVING, i, j) | hints
    if lo == hi:
        yield snapshot(PLACED, lo, lo)
        return lo
    while j - i > 1:
        yield snapshot(HALVING, i := i + 1, j := j - 1)
    yield snapshot(HALVING, i, lo, swap=True)
    yield snapshot(SCANNING, i := lo + 1, j := hi)
    while i < j:
        if values[i] < values[lo]:
            i += 1
        elif values[j] > values[lo]:
            j -= 1
        else:
            yield snapshot(SCANNING, i, j, swap=True)
            i, j = i + 1, max(i + 1, j - 1)
        yield snapshot(SCANNING, i, j)
    yield snapshot(PLACED, place := i - (values[i] >= values[lo]), lo, swap=True)
    return place


def sort(row: Graph) -> Call:
    values = np.asarray(row.values).tolist()

    def call(lo: int, hi: int, op: int) -> Call:
        place = yield from partition(values, lo, hi, stack_op=op)
        if lo < place < hi:
            yield call(lo, place - 1, PUSH)
            yield call(place + 1, hi, POP)
        elif lo < hi:
            yield call(lo + (place == lo), hi - (place == hi), NOOP)

    return call(0, row.n - 1, NOOP)


def show(order: Answer, values: Names) -> dict[str, Any]:
    return {"sorted": [values[i] for i in order]}


def agrees_with_numpy(row: Graph, order: Answer) -> bool:
    return np.array_equal(np.asarray(row.values)[order], np.sort(np.asarray(row.values)))


QUICKSORT = Algorithm(sort, table=TABLE, check=agrees_with_numpy, show=show)
