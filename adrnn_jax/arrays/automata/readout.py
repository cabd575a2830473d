"""Which class each state at rest stands for, as the training examples show."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int, UInt8

from adrnn_jax.supervised.examples import UNGRADED

FIRST_CHUNK = 8  # examples; a rule that is wrong mostly shows it at once
PRECISE = 0.98  # of the examples with a state have one label, if that state is to give it

Places = UInt8[np.ndarray, "examples height width"]  # of symbols; padding is one past the last
Labels = Int[np.ndarray, "examples *positions"]


class Rested(NamedTuple):
    states: Int[np.ndarray, "examples height width"]
    moving: Bool[np.ndarray, " examples"]


class Readout(NamedTuple):
    """For each pair of a symbol and a state that occurs, its class or else `UNGRADED` for any.

    Attributes:
        order: of the classes. With one label, the answer is the first that any position has.
        missed: the examples that it gets wrong, or that did not come to rest.
    """

    symbols: Int[np.ndarray, " pairs"]
    states: Int[np.ndarray, " pairs"]
    classes: Int[np.ndarray, " pairs"]
    order: list[int]
    missed: Bool[np.ndarray, " examples"]


def _by_majority(pairs: np.ndarray, labels: Labels) -> tuple[np.ndarray, list[int], np.ndarray]:
    graded, kinds = labels != UNGRADED, labels.max() + 1
    votes = np.bincount((pairs * kinds + labels)[graded], minlength=(pairs.max() + 1) * kinds)
    votes = votes.reshape(-1, kinds)
    classes = np.where(votes.any(1), votes.argmax(1), UNGRADED)
    return classes, list(range(kinds))[::-1], (graded & (classes[pairs] != labels)).any((1, 2))


def _by_witness(pairs: np.ndarray, labels: Labels) -> tuple[np.ndarray, list[int], np.ndarray]:
    """A few states are chosen, one of which shows in each example of every class but one."""
    present, kinds = np.zeros((len(pairs), pairs.max() + 1), bool), labels.max() + 1
    present[np.arange(len(pairs))[:, None, None], pairs] = True

    def otherwise(default: int) -> tuple[np.ndarray, list[int], np.ndarray]:
        classes, answers = np.full(present.shape[1], default), np.full(len(pairs), default)
        others = [label for label in range(kinds) if label != default]
        for label in reversed(others):
            precise = present[labels == label].sum(0) >= PRECISE * present.sum(0)
            classes[precise], left = UNGRADED, labels == label
            while (gains := present[left].sum(0) * precise).any():
                classes[best := gains.argmax()] = label
                answers[present[:, best]], left = label, left & ~present[:, best]
        return classes, [*others, default], answers != labels

    return min(map(otherwise, range(kinds)), key=lambda x: (x[2].sum(), np.sum(x[0] != x[1][-1])))


def read(rested: Rested, places: Places, labels: Labels) -> Readout:
    each = np.int32(rested.states) << 8 | places
    index = np.zeros(each.max() + 1, np.int32)  # as `np.unique`, with no sorting
    index[each] = 1
    codes = np.flatnonzero(index)
    index[codes] = range(len(codes))
    pairs = index[each]
    classes, order, missed = (_by_witness if labels.ndim == 1 else _by_majority)(pairs, labels)
    return Readout(codes & 255, codes >> 8, classes, order, missed | rested.moving)


def keeps_all(run: Callable[[Places], Rested], places: Places, labels: Labels) -> Rested | None:
    """The states at rest, if some readout of them is right on every example."""
    parts, done = [], 0
    while done < len(places):
        parts.append(run(places[done : (done := max(FIRST_CHUNK, 4 * done))]))
        rested = Rested(*map(np.concatenate, zip(*parts, strict=True)))
        if read(rested, places[:done], labels[:done]).missed.any():
            return None
    return rested
