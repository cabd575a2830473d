"""From a network to an automaton: harden it, prune its bits and their inputs, and list the rest."""

from collections.abc import Sequence

import numpy as np
from ml_collections import ConfigDict

from adrnn_jax.arrays.automata import exchanges, hardening
from adrnn_jax.arrays.automata.formulas import (
    HERE,
    Sum,
    Sweep,
    Variable,
    given,
    variables,
)
from adrnn_jax.arrays.automata.gates import gates
from adrnn_jax.arrays.automata.minimising import listing, minimised
from adrnn_jax.arrays.automata.readout import Labels, Places, Readout, read
from adrnn_jax.arrays.automata.rule import Automaton
from adrnn_jax.arrays.automata.running import MOST_BITS
from adrnn_jax.arrays.automata.simplifying import as_sweep, rested, simplified
from adrnn_jax.arrays.layout import Layout
from adrnn_jax.cells.exchange import ExchangeCell
from adrnn_jax.supervised.examples import Example
from adrnn_jax.supervised.network import Network

HARDENING = (
    "state.spacing=1 train.steps=300 train.curriculum.0.unroll=32 optimizer.learning_rate=0.005 "
    "optimizer.weight_decay=0 objective.halting_warm_up=0 objective.soft_pooling=1 "
    "objective.noise=0 objective.delay_weight=0.05"
)
MOST_SYMBOLS = 16  # and classes
FOR_BITS = 160  # examples, on which the network is tried without each bit
FOR_GATES = 1024  # examples, whose neighbourhoods are noted


def hardenings(config: ConfigDict, layout: Layout) -> Sequence[str]:
    """A ValueError says if no model of this kind has a rule."""
    moves, layers = config.cell.name == "exchange", config.stem.layers or ()
    needs = {
        f"rows or grids of up to {MOST_SYMBOLS} symbols and classes": type(layout) is Layout
        and 0 < len(layout.symbols or ()) <= MOST_SYMBOLS
        and len(layout.classes) <= MOST_SYMBOLS
        and layout.axes < 3,
        "the cell latch, relaxation or exchange": moves
        or config.cell.name in ("latch", "relaxation"),
        "a stem of kernel size 1": all(row[1] == 1 for row in layers),
        "no stem before an exchange": not (moves and layers),
    }
    if lacking := [what for what, holds in needs.items() if not holds]:
        raise ValueError(f"only a model with {lacking[0]} has a rule; use the model itself")
    return () if moves else (HARDENING,) * 2


def _renumbered(sweep: Sweep) -> Sweep:
    """Without the bits that are never on, or that have the formula of another."""
    kept = list(dict.fromkeys(filter(any, sweep)))

    def renamed(terms: Sum) -> Sum:
        names = {x: x for x in variables([terms])}
        for x in (x for x in names if x.kind == "bit"):
            if any(formula := sweep[x.number]):
                names[x] = x._replace(number=kept.index(formula))
            else:
                terms = given(terms, x, False)
        return tuple(dict.fromkeys(tuple(sorted({(names[x], on) for x, on in y})) for y in terms))

    return tuple(tuple(map(renamed, formula)) for formula in kept)


def _sweep(model: Network, layout: Layout, cap: int, places: Places, labels: Labels) -> Sweep:
    network = hardening.hardened(model, symbols := len(layout.symbols or ()))
    network = hardening.pruned(network, cap, places[:FOR_BITS], labels[:FOR_BITS])
    if (bits := network.kept.sum()) > MOST_BITS:
        raise ValueError(f"its rule needs {bits} bits, and {MOST_BITS} is the limit")
    found = gates(network, cap, places[:FOR_GATES], layout.axes)
    drafts = simplified(tuple(gate.draft() for gate in found), symbols, cap, places, labels)
    needed = as_sweep(drafts, symbols)
    sums = [
        gate.listed(draft, symbols) if any(needed[i // symbols]) else ()
        for i, (gate, draft) in enumerate(zip(found, drafts, strict=True))
    ]
    return _renumbered(as_sweep(sums, symbols))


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
    symbols, cell = range(len(layout.symbols or ())), model.layer.cell
    if isinstance(cell := getattr(cell, "cell", cell), ExchangeCell):
        start, sweeps = tuple(symbols), exchanges.sweeps(cell, len(symbols), layout.axes)
    else:
        start, sweeps = (0,) * len(symbols), (_sweep(model, layout, cap, places, labels),)
    readout = read(rested(sweeps, start, cap, places), places, labels)
    ranks = range(len(readout.order) - 1)
    return Automaton(
        tuple(layout.symbols or ()),
        tuple(layout.classes[i] for i in readout.order),
        layout.axes,
        layout.one_label,
        start,
        sweeps,
        tuple(tuple(_answer(readout, i, x, len(sweeps[0])) for x in symbols) for i in ranks),
        tuple(tuple(readout.states[readout.symbols == x].tolist()) for x in symbols),
    )
