"""From a network to an automaton: harden it, prune its bits and their inputs, and list the rest."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Self

import numpy as np
from flax import nnx
from jaxtyping import Bool

from adrnn_jax.arrays.automata import hardening
from adrnn_jax.arrays.automata.formulas import (
    HERE,
    PLACES,
    Formula,
    Sum,
    Variable,
    given,
    variables,
)
from adrnn_jax.arrays.automata.hardening import Hardened, distinct
from adrnn_jax.arrays.automata.minimising import Rows, listing, minimised
from adrnn_jax.arrays.automata.readout import Labels, Places, Readout, Rested, keeps_all, read
from adrnn_jax.arrays.automata.rule import Automaton
from adrnn_jax.arrays.automata.running import MOST_BITS, Run, holds
from adrnn_jax.arrays.layout import Layout
from adrnn_jax.supervised.examples import Example
from adrnn_jax.supervised.network import Network

FOR_BITS = 160  # examples, on which the network is tried without each bit
SURVIVING = 0.8  # of those must be right with a state of bits
MOST_INPUTS = 16  # of one bit at one symbol, whose every assignment is then listed
PATCHES = 512  # in one call of the network


@dataclasses.dataclass(frozen=True)
class Gate:
    """One bit of a hardened network, at one symbol. It sees each other variable as a constant.

    Attributes:
        window: the shape of a neighbourhood.
        inputs: the variables that it still reads.
        on: those of the others that it sees as true.
    """

    network: Hardened
    window: tuple[int, ...]
    symbol: int
    bit: int
    inputs: tuple[Variable, ...]
    on: tuple[Variable, ...] = ()

    def cut(self, variable: Variable, value: bool) -> Self:
        inputs = tuple(x for x in self.inputs if x != variable)
        return dataclasses.replace(self, inputs=inputs, on=self.on + (variable,) * value)

    def __call__(self, rows: Rows) -> Bool[np.ndarray, " rows"]:
        """The bit's next value, as the network gives it."""
        (places, states), middle = np.zeros((2, len(rows), *self.window), np.uint8), self.middle
        places[:, *middle] = self.symbol
        columns = dict(zip(self.inputs, rows.T, strict=True)) | dict.fromkeys(self.on, np.True_)
        for (offset, kind, number), true in columns.items():
            at = slice(None), *(middle + offset)
            if kind == "bit":
                states[at] |= np.uint8(true) << number
            else:
                places[at] = np.maximum(places[at], true * np.uint8(number))
        step, bits = functools.partial(hardening.step, self.network), self.network.kept.nonzero()[0]
        found = hardening.in_batches(
            step, PATCHES, places, hardening.unpacked(self.network, states)
        )
        return np.concatenate([x[:, *middle, bits[self.bit]] for x in found])

    @property
    def middle(self) -> np.ndarray:
        return np.array(self.window) // 2

    def possible(self, rows: Rows) -> Bool[np.ndarray, " rows"]:
        """A position has one symbol, and one beyond the edge has no bit on."""
        outside, possible = len(self.network.decoder), np.ones(len(rows), bool)
        for i, one in enumerate(self.inputs):
            for j, other in enumerate(self.inputs):
                exclusive = other.kind == "symbol" or one.number == outside
                if i != j and one.offset == other.offset and one.kind == "symbol" and exclusive:
                    possible &= ~(rows[:, i] & rows[:, j])
        return possible

    def formula(self) -> Sum:
        """It equals the gate on every assignment that can occur."""
        if (count := len(self.inputs)) > MOST_INPUTS:
            raise ValueError(f"a bit of its rule reads {count} values; {MOST_INPUTS} is the limit")
        rows = (rows := listing(count))[self.possible(rows)]
        return minimised(self.inputs, rows, self(rows))


def _narrowed(gate: Gate, seen: Rows) -> Gate:
    """Without each input that makes no difference in a neighbourhood that was seen."""
    seen = np.column_stack([seen, gate(seen)])  # the last column is what it must give
    for variable in gate.inputs:
        rows = distinct(np.delete(seen, gate.inputs.index(variable), 1))
        for smaller in gate.cut(variable, False), gate.cut(variable, True):
            chunks = np.array_split(rows, -(-len(rows) // PATCHES))
            if all((smaller(x[:, :-1]) == x[:, -1]).all() for x in chunks):
                gate, seen = smaller, rows
                break
    return gate


def _gates(network: Hardened, cap: int, places: Places, axes: int) -> list[Gate]:
    diagonals = any(getattr(x, "diagonals", False) for _, x in nnx.iter_modules(network.model))
    offsets = [x for x in PLACES if (diagonals or not all(x)) and (axes == 2 or not x[0])]
    window = np.zeros((2 * axes - 1, 3), bool)
    middle, symbols, bits = np.array(window.shape) // 2, len(network.decoder), network.kept.sum()
    window[*(middle + offsets).T] = True
    # The first are cut first, so a formula prefers near to far, and bits to symbols.
    inputs = [Variable(x, "symbol", 1 + i) for x in offsets[:0:-1] for i in range(symbols)]
    inputs += [Variable(x, "bit", i) for x in offsets[::-1] for i in range(bits)]
    seen = hardening.neighbourhoods(network, cap, places, window)
    rows = np.stack([holds(x, *(y[:, *(middle + x.offset)] for y in seen)) for x in inputs], 1)
    return [
        _narrowed(
            Gate(network, window.shape, i, bit, tuple(inputs)), rows[seen[0][:, *middle] == i]
        )
        for bit in range(bits)
        for i in range(symbols)
    ]


def _by_bit(sums: Sequence[Sum], symbols: int) -> tuple[Formula, ...]:
    return tuple(tuple(sums[i : i + symbols]) for i in range(0, len(sums), symbols))


def _rested(sums: Sequence[Sum], symbols: int, cap: int, places: Places) -> Rested:
    """The examples run as one tall grid, with the outside between them."""
    tall = np.pad(places, [(0, 0), (0, 1), (0, 0)], constant_values=symbols)
    run = Run(_by_bit(sums, symbols), symbols, tall.reshape(-1, tall.shape[2]))
    run.until(cap - 1)
    before = run.states.copy().reshape(tall.shape)
    run.until(cap)
    return Rested(before[:, :-1], (run.states.reshape(tall.shape) != before).any((1, 2)))


def _simplified(gates: list[Gate], cap: int, places: Places, labels: Labels) -> list[Gate]:
    """Without each input that makes no difference to an answer."""
    gates, sums = list(gates), [gate.formula() for gate in gates]
    symbols = len(gates[0].network.decoder)
    right = ~read(_rested(sums, symbols, cap, places), places, labels).missed
    places, labels = places[right], labels[right]
    for i, gate in enumerate(gates):
        for variable, value in ((x, value) for x in gate.inputs for value in (False, True)):
            if variable in gates[i].inputs:
                tried = [*sums[:i], given(sums[i], variable, value), *sums[i + 1 :]]
                run = functools.partial(_rested, tried, symbols, cap)
                if variable not in variables([sums[i]]) or keeps_all(run, places, labels):
                    sums, gates[i] = tried, gates[i].cut(variable, value)
    return gates


def wired(model: Network, layout: Layout, cap: int, places: Places, labels: Labels) -> list[Gate]:
    """The hardened network, bit by bit and then symbol by symbol."""
    network = hardening.hardened(model, len(layout.symbols or ()))
    x, y = places[:FOR_BITS], labels[:FOR_BITS]
    right = ~read(hardening.rested(network, cap, x), x, y).missed
    if right.mean() < SURVIVING:
        raise ValueError(
            f"with a state of bits, it is right on only {right.mean():.0%} of training"
        )
    network = hardening.pruned(network, cap, x[right], y[right])
    if (bits := network.kept.sum()) > MOST_BITS:
        raise ValueError(f"its rule needs {bits} bits, and {MOST_BITS} is the limit")
    return (
        _simplified(_gates(network, cap, places, layout.axes), cap, places, labels) if bits else []
    )


def _answer(readout: Readout, rank: int, symbol: int, bits: int) -> Sum:
    """A state may be taken for any class if an earlier one claims it, or if it never occurred."""
    own = (readout.symbols == symbol) & np.isin(readout.classes, readout.order[rank:])
    inputs = [Variable(HERE, "bit", i) for i in range(bits)]
    rows = listing(bits)[readout.states[own]]
    return minimised(inputs, rows, readout.classes[own] == readout.order[rank])


def stacked(layout: Layout, examples: Sequence[Example]) -> tuple[Places, Labels]:
    symbols, shape = layout.symbols or (), (len(examples), -1, examples[0].x.shape[-1])
    places = [
        np.where((aids or {}).get("mask", True), np.searchsorted(symbols, x), len(symbols))
        for x, aids in ((one.x, one.aids) for one in examples)
    ]
    labels, one_label = np.array([one.y for one in examples], int), layout.one_label
    return np.array(places, np.uint8).reshape(shape), labels.reshape(-1 if one_label else shape)


def extract(model: Network, layout: Layout, cap: int, examples: Sequence[Example]) -> Automaton:
    """A ValueError says why there is none."""
    places, labels = stacked(layout, examples)
    gates = wired(model, layout, cap, places, labels)
    symbols, sums = range(len(layout.symbols or ())), [gate.formula() for gate in gates]
    bits = _by_bit(sums, len(symbols))
    readout = read(_rested(sums, len(symbols), cap, places), places, labels)
    ranks = range(len(readout.order) - 1)
    return Automaton(
        tuple(layout.symbols or ()),
        tuple(layout.classes[i] for i in readout.order),
        layout.axes,
        layout.one_label,
        bits,
        tuple(tuple(_answer(readout, i, x, len(bits)) for x in symbols) for i in ranks),
        tuple(tuple(readout.states[readout.symbols == x].tolist()) for x in symbols),
    )
