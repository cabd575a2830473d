"""Take from a rule's formulas each bit, input and term that no training answer needs."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from adrnn_jax.arrays.automata.formulas import PLACES, Sum, Sweep, Variable, given, variables
from adrnn_jax.arrays.automata.readout import Labels, Places, Rested, keeps_all, read
from adrnn_jax.arrays.automata.running import BITS, started

TRIED = 96  # examples, at first, on which each cut is tried
ADDED = 8  # of the others, if they show that a cut went too far
ROUNDS = 2

Sums = tuple[Sum, ...]  # bit by bit, and then symbol by symbol
Works = Callable[[Sums], bool]


def as_sweep(sums: Sequence[Sum], symbols: int) -> Sweep:
    return tuple(tuple(sums[i : i + symbols]) for i in range(0, len(sums), symbols))


def rested(sweeps: tuple[Sweep, ...], start: Sequence[int], cap: int, places: Places) -> Rested:
    (run := started(sweeps, start, places)).until(cap)
    return Rested(run.states & BITS * (places < len(start)), run.last_change == cap)


def _without_bit(symbols: int, bit: int, sums: Sums, works: Works) -> Sums:
    off = [() if i // symbols == bit else terms for i, terms in enumerate(sums)]
    for offset in PLACES:
        off = [given(terms, Variable(offset, "bit", bit), False) for terms in off]
    return tuple(off) if works(tuple(off)) else sums


def _shortened(place: int, sums: Sums, works: Works) -> Sums:
    """One sum without what it can do without: first its rarest variables, and then its terms."""
    terms, read = sums[place], [x for term in sums[place] for x, _ in term]

    def tried(shorter: Sum) -> Sum:
        fine = shorter != terms and works((*sums[:place], shorter, *sums[place + 1 :]))
        return shorter if fine else terms

    for variable in sorted(variables([terms]), key=read.count):
        for value in False, True:
            terms = tried(given(terms, variable, value))
    for term in terms[::-1]:
        terms = tried(tuple(x for x in terms if x != term))
    return (*sums[:place], terms, *sums[place + 1 :])


def simplified(sums: Sums, symbols: int, cap: int, places: Places, labels: Labels) -> Sums:
    """Cuts are tried on a few examples. One that any other refutes is made again with that one."""

    def run(sums: Sums, places: Places) -> Rested:
        return rested((as_sweep(sums, symbols),), (0,) * symbols, cap, places)

    def missed(sums: Sums) -> list[int]:
        return np.flatnonzero(read(run(sums, places), places, labels).missed).tolist()

    def works(sums: Sums) -> bool:
        return bool(keeps_all(functools.partial(run, sums), places[few], labels[few]))

    lost = missed(sums)
    places, labels = np.delete(places, lost, 0), np.delete(labels, lost, 0)
    few = list(range(len(places))[:TRIED])
    bits = [functools.partial(_without_bit, symbols, i) for i in range(len(sums) // symbols)]
    each = [functools.partial(_shortened, i) for i in range(len(sums))]
    for cut in (bits + each) * ROUNDS + bits:
        while (shorter := cut(sums, works)) != sums:
            if not (wrong := missed(shorter)):
                sums = shorter
            if not (new := sorted(set(wrong) - set(few))):
                break
            few = new[:ADDED] + few
    return sums
