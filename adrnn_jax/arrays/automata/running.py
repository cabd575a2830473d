"""An automaton's formulas as the transitions of `cellular`, whose loop then runs them.

A position's number holds its bits, its symbol and, if a formula reads that, its parity.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Bool, UInt8

from adrnn_jax.arrays.automata.formulas import HERE, Offset, Sweep, Variable, variables
from adrnn_jax.cellular import OUTSIDE, Neighbourhoods, Run, States, Transitions

MOST_BITS = 8
BITS, SYMBOL, ODD = 2**MOST_BITS - 1, MOST_BITS, 13  # a mask, and where the other two begin

Bytes = UInt8[np.ndarray, "*grids height width"]


def symbols_of(numbers: States) -> States:
    return numbers >> SYMBOL & (1 << ODD - SYMBOL) - 1


def holds(variable: Variable, numbers: States, symbols: int) -> Bool[np.ndarray, "..."]:
    """At positions with these numbers."""
    if variable.kind == "symbol":
        return np.minimum(symbols_of(numbers), symbols) == variable.number
    place = variable.number + ODD * (variable.kind == "odd")
    return (numbers >> place & 1 > 0) & (numbers != OUTSIDE)


def _moved(at: Offset, by: Offset) -> Offset:
    return at[0] + by[0], at[1] + by[1]


def _swept(sweep: Sweep, symbols: int) -> Callable[[dict[Offset, States], Offset], States]:
    """(the numbers by offset, one of those offsets) -> the number there after the sweep."""
    terms = [
        (1 << bit, (*term, (Variable(HERE, "symbol", symbol), True)))
        for bit, formula in enumerate(sweep)
        for symbol, own in enumerate(formula)
        for term in own
    ]
    read = [*variables([tuple(term for _, term in terms)]), Variable(HERE, "symbol", 0)]
    wanted = np.zeros((len(read), len(terms)), np.float32)
    for i, (_, term) in enumerate(terms):
        for variable, value in term:
            wanted[read.index(variable), i] += 2 * value - 1
    lengths, turned_on = (
        [len(term) for _, term in terms],
        np.array([bit for bit, _ in terms], np.uint16),
    )

    def swept(numbers: dict[Offset, States], at: Offset) -> States:
        true = np.stack([holds(x, numbers[_moved(at, x.offset)], symbols) for x in read], 1)
        bits = np.bitwise_or.reduce(((np.float32(2) * true - 1) @ wanted == lengths) * turned_on, 1)
        return np.where(numbers[at] == OUTSIDE, OUTSIDE, numbers[at] & ~np.uint16(BITS) | bits)

    return swept


def read_by(sweeps: Sequence[Sweep]) -> list[Variable]:
    return variables(own for sweep in sweeps for formula in sweep for own in formula)


@functools.lru_cache(8)
def _transitions(sweeps: tuple[Sweep, ...], symbols: int) -> Transitions:
    needed = [[HERE]]  # the offsets that matter before each sweep, and after the last
    for sweep in reversed(sweeps):
        moves = {HERE, *(x.offset for x in read_by([sweep]))}
        needed.insert(0, sorted({_moved(at, by) for at in needed[0] for by in moves}))
    functions = [_swept(sweep, symbols) for sweep in sweeps]

    def step(around: Neighbourhoods) -> States:
        numbers = dict(zip(needed[0], around.T, strict=True))
        for swept, offsets in zip(functions, needed[1:], strict=True):
            numbers = {at: swept(numbers, at) for at in offsets}
        return numbers[HERE]

    return Transitions(needed[0], step)


def numbered(start: Sequence[int], places: Bytes) -> States:
    """Each symbol is given as its place in `start`. One past the last is the outside."""
    numbers = [i << SYMBOL | bits for i, bits in enumerate(start)]
    return np.array([*numbers, OUTSIDE], np.uint16)[places]


def started(sweeps: tuple[Sweep, ...], start: Sequence[int], places: Bytes) -> Run:
    run = Run(_transitions(sweeps, len(start)), numbered(start, places))
    if any(x.kind == "odd" for x in read_by(sweeps)):
        run.states[:, 1::2] |= 1 << ODD
        run.states[:, :, 1::2] |= 2 << ODD
    return run
