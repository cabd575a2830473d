"""Each bit of a hardened network, at each symbol, as a Boolean function of its neighbourhood."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from adrnn_jax.arrays.automata import hardening
from adrnn_jax.arrays.automata.formulas import HERE, PLACES, Offset, Sum, Variable, variables
from adrnn_jax.arrays.automata.hardening import Hardened
from adrnn_jax.arrays.automata.minimising import Rows, listing, minimised
from adrnn_jax.arrays.automata.readout import Places
from adrnn_jax.arrays.automata.running import BITS, SYMBOL, holds, numbered, symbols_of
from adrnn_jax.cellular import Neighbourhoods, Run, States, Transitions

MOST_INPUTS = 12  # of one bit at one symbol, whose every assignment is then listed
MOST_SEEN = 2**18  # neighbourhoods; a network that meets more is far from any short rule
PATCHES = 256  # in one call of the network

Values = Bool[np.ndarray, " rows"]


def _distinct(rows: Rows) -> Rows:
    """As `np.unique` over the first axis, which is slow. A hash of 64 bits stands for a row."""
    factors = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64)
    return rows[np.unique(rows @ factors, return_index=True)[1]]


def possible(inputs: Sequence[Variable], rows: Rows, symbols: int) -> Values:
    """A position has one symbol, and one beyond the edge has no bit on."""
    fine = np.ones(len(rows), bool)
    for i, one in enumerate(inputs):
        for j, other in enumerate(inputs):
            exclusive = other.kind == "symbol" or one.number == symbols
            if i != j and one.offset == other.offset and one.kind == "symbol" and exclusive:
                fine &= ~(rows[:, i] & rows[:, j])
    return fine


class Gate(NamedTuple):
    """One bit at one symbol.

    Attributes:
        network: gives the bit's next value, from all `inputs`.
        inputs: all that it could read.
        seen: their values in each neighbourhood that occurred, those with the fewest true first.
        values: what the network gave there.
        weakest: the inputs again, with those that matter least first.
    """

    network: Callable[[Rows], Values]
    inputs: list[Variable]
    seen: Rows
    values: Values
    weakest: list[Variable]

    def draft(self) -> Sum:
        """It equals the network where that was seen, with no input that is not needed there."""
        kept, rows = list(self.inputs), np.c_[self.seen, self.values]
        for variable in self.weakest:
            fewer = _distinct(np.delete(rows, kept.index(variable), 1))
            if len(_distinct(fewer[:, :-1])) == len(fewer):
                rows = fewer
                kept.remove(variable)
        return minimised(kept, rows[:, :-1], rows[:, -1])

    def pruned(self, terms: Sum, rows: Rows) -> Values:
        """The network on these values of a sum's variables, which are all that it still reads.

        It takes its other inputs from one of the nearest neighbourhoods that were seen: if there
        is one, from one with which it gives what the sum does.
        """
        read, wanted = variables([terms]), np.zeros(len(rows), bool)
        for term in terms:
            wanted |= np.all([rows[:, read.index(x)] == on for x, on in term], 0)
        columns, found = list(map(self.inputs.index, read)), ~wanted
        for value in set(wanted) & set(self.values):
            seen = self.seen[self.values == value]
            for i in np.flatnonzero(wanted == value):
                distances = (seen[:, columns] != rows[i]).sum(1)
                whole = seen[distances.argsort(kind="stable")[:PATCHES]]
                whole[:, columns] = rows[i]
                found[i] = value == (value in self.network(whole))
        return found

    def listed(self, terms: Sum, symbols: int) -> Sum:
        """It equals the network, `pruned` to a sum's variables, on all that can occur."""
        if (count := len(read := variables([terms]))) > MOST_INPUTS:
            raise ValueError(f"a bit of its rule reads {count} values; {MOST_INPUTS} is the limit")
        rows = (rows := listing(count))[possible(read, rows, symbols)]
        return minimised(read, rows, self.pruned(terms, rows))


def _stepped(network: Hardened, offsets: np.ndarray, around: Neighbourhoods) -> States:
    """The bits that follow, at the middle of a patch for each neighbourhood."""
    middle, symbols = abs(offsets).max(0), len(network.decoder)
    patches = np.zeros((len(around), *2 * middle + 1), np.uint16)
    patches[:, *(middle + offsets).T] = around
    places = np.minimum(symbols_of(patches), symbols).astype(np.uint8)
    bits = hardening.unpacked(network, patches & BITS) & (places < symbols)[..., None]
    found = hardening.in_batches(functools.partial(hardening.step, network), PATCHES, places, bits)
    return hardening.packed(network, np.concatenate([x[:, *middle] for x in found])).astype(
        np.uint16
    )


def _occurring(network: Hardened, offsets: np.ndarray, cap: int, places: Places) -> Neighbourhoods:
    """The first offset is the position's own."""
    seen: list[Neighbourhoods] = []

    def step(around: Neighbourhoods) -> States:
        seen.append(around)
        if sum(map(len, seen)) > MOST_SEEN:
            raise ValueError(f"it meets over {MOST_SEEN:,} neighbourhoods, so it has no short rule")
        return around[:, 0] & ~np.uint16(BITS) | _stepped(network, offsets, around)

    Run(Transitions(offsets.tolist(), step), numbered((0,) * len(network.decoder), places)).until(
        cap
    )
    return np.concatenate(seen)


def _written(
    inputs: Sequence[Variable], near: list[Offset], symbol: int, rows: Rows
) -> Neighbourhoods:
    """Those in which the inputs have these values."""
    symbols, states = np.zeros((2, len(near), len(rows)), np.uint16)
    symbols[near.index(HERE)] = symbol
    for (offset, kind, number), true in zip(inputs, rows.T.astype(np.uint16), strict=True):
        at = near.index(offset)
        if kind == "bit":
            states[at] |= true << number
        else:
            symbols[at] = np.maximum(symbols[at], true * number)
    return (symbols << SYMBOL | states).T


def _of_symbol(
    step: Callable[[Rows], States], inputs: list[Variable], seen: Rows, bits: int
) -> list[Gate]:
    if not len(seen):
        raise ValueError("one of its symbols is too rare in training")
    seen = seen[seen.sum(1).argsort(kind="stable")]
    states, few = step(seen), np.s_[:: 1 + len(seen) // PATCHES]
    flips = np.array([step(seen[few] ^ x) ^ states[few] for x in np.eye(len(inputs), dtype=bool)])

    def gate(mask: int) -> Gate:
        weakest = [inputs[i] for i in np.count_nonzero(flips & mask, 1).argsort(kind="stable")]
        return Gate(lambda rows: step(rows) & mask > 0, inputs, seen, states & mask > 0, weakest)

    return [gate(1 << bit) for bit in range(bits)]


def gates(network: Hardened, cap: int, places: Places, axes: int) -> list[Gate]:
    """Bit by bit, and then symbol by symbol."""
    diagonals = any(all(x) for x in network.model.layer.cell.stencil or ())
    near = [x for x in PLACES if (diagonals or not all(x)) and (axes == 2 or not x[0])]
    offsets, symbols, bits = np.array(near), len(network.decoder), network.kept.sum()
    # Of two that matter alike the first goes first, so a formula prefers near to far, and bits.
    inputs = [Variable(x, "symbol", 1 + i) for x in near[:0:-1] for i in range(symbols)]
    inputs += [Variable(x, "bit", i) for x in near[::-1] for i in range(bits)]
    around = _occurring(network, offsets, cap, places)
    seen = np.stack([holds(x, around[:, near.index(x.offset)], symbols) for x in inputs], 1)

    def step(symbol: int, rows: Rows) -> States:
        return _stepped(network, offsets, _written(inputs, near, symbol, rows))

    own = symbols_of(around[:, 0])
    found = [
        _of_symbol(functools.partial(step, i), inputs, seen[own == i], bits) for i in range(symbols)
    ]
    return [gate for of_bit in zip(*found, strict=True) for gate in of_bit]
