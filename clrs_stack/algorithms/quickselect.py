"""Quickselect (Hoare, 1961) of the median, which ends at place n // 2, counted from 0.

Two pointers walk in from the ends to find that place, `k`. Then quicksort's partition is repeated
on the side that holds it. Every call is a last call, so nothing is pushed.
"""

from typing import Any

import numpy as np

from clrs_stack.algorithms.quicksort import PARTITION, STARTING, partition
from clrs_stack.graphs import Graph
from clrs_stack.spec import Comparison, Final, Frame, GraphClass, Pointer
from clrs_stack.stack import NOOP
from clrs_stack.traces import Algorithm, Answer, Call, Names

DONE = 4

TABLE = PARTITION | {
    "phase": GraphClass(5),
    "k": Pointer(optional=True),
    "i_to_k": Comparison("i", "k", places=True),
    "frame": Frame(()),
    "place": Final("k"),
}


def select(row: Graph) -> Call:
    values, k = np.asarray(row.values).tolist(), row.n // 2
    idle = {"swap": 0, "stack_op": NOOP}

    def call(lo: int, hi: int) -> Call:
        place = yield from partition(values, lo, hi, k=k)
        if place == k:
            yield idle | {"phase": DONE, "k": k} | dict.fromkeys(("lo", "hi", "i", "j"), k)
        else:
            yield call(lo, place - 1) if k < place else call(place + 1, hi)

    for i in range(row.n - k):
        pointers = {"lo": 0, "hi": row.n - 1, "i": i, "j": row.n - 1 - i, "k": -1}
        yield idle | {"phase": STARTING} | pointers
    yield call(0, row.n - 1)


def show(order: Answer, values: Names, place: int) -> dict[str, Any]:
    return {"median": values[order[place]] if place >= 0 else None}


def agrees_with_numpy(row: Graph, order: Answer, place: int) -> bool:
    values = np.asarray(row.values).tolist()
    return bool(show(order, values, place)["median"] == np.sort(values)[row.n // 2])


QUICKSELECT = Algorithm(select, table=TABLE, check=agrees_with_numpy, show=show)
