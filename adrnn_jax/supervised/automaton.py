"""The driver "automaton", for a local cell with few states on inputs of few symbols or colours.

Such a cell is a cellular automaton. So it runs once on each neighbourhood that occurs, and the loop
of `cellular` does the rest.
"""

import collections
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from adrnn_jax import cellular
from adrnn_jax.base.slices import run_in_slices
from adrnn_jax.cells.base import Cell, declared
from adrnn_jax.cells.rounded import Rounded
from adrnn_jax.cellular import MOST_KNOWN, OUTSIDE, Neighbourhoods, Run, States
from adrnn_jax.halting.rules.base import HaltingRule
from adrnn_jax.halting.rules.rest import Rest
from adrnn_jax.halting.step import Pondered, Reason, Stopping, advance, begin, running
from adrnn_jax.halting.stream import Answers
from adrnn_jax.layers.stencils import Offsets
from adrnn_jax.supervised.network import Network

MOST_STATES, MOST_TABLES = OUTSIDE, 4
FEW, MANY = 8, 64  # new neighbourhoods in one call. Along a corridor, they come a few at a time
PALETTE = 16  # colours are padded to a multiple of this, so that one program serves
DECODED = 2**14  # positions at once
FIRST_SLICE = 256  # steps
COST = 25  # of a new neighbourhood, in steps of one position under another driver
FREE = 2**16  # new neighbourhoods, which cost as much as to compile another driver
RGB = (256,) * 3

Rows = Float[Any, "*positions values"]  # a position's encoded input, and then its state


class TooVaried(Exception):
    """The table has outgrown its room, or a state is not finite, so another driver is needed."""


def cell_sides(model: Network, x: np.ndarray) -> tuple[int, ...]:
    """Of the cell's positions, for one input."""
    return jax.eval_shape(Network.encode, model, x[None]).shape[1:-1]


def stencil(model: Network, x: np.ndarray) -> Offsets:
    """What a step reads, at the cell's positions. Nothing, if this driver cannot run the input."""
    rule, cell = model.layer, model.layer.cell
    whole = x.dtype == np.uint8 or (x.dtype.kind in "iu" and x.ndim == model.step_limit.axes)
    few_states = whole and isinstance(cell, Rounded) and declared(model.stem, "by_colour")
    if not (few_states and declared(rule, "pooling")) or rule.per_position:
        return ()
    offsets, radius, sides = cell.stencil, cell.radius, cell_sides(model, x)
    if not offsets and radius and cell.pointwise_drive:
        offsets = tuple(itertools.product(range(-radius, radius + 1), repeat=2))
    offsets = tuple(at for at in offsets or () if not any(np.equal(sides, 1) * at))  # of a row
    return offsets if offsets and all(sides > 2 * np.abs(offsets).max(0)) else ()


class _Described(NamedTuple):
    """Some states, each with the input of its position."""

    rows: Rows
    outputs: Rows
    features: Rows  # whose maxima the rule scores


def _described(rule: HaltingRule, h0: Array, state: PyTree, at: tuple) -> _Described:
    leaves = [x[at].reshape(len(at[0]), -1) for x in (h0, *jax.tree.leaves(state))]
    output, pooling = rule.cell.output(state), declared(rule, "pooling")()
    rows = jnp.concatenate(leaves, -1, dtype=jnp.float32)
    return _Described(rows, output[at], pooling.features(output)[at])


@jax.jit
def _first(model: Network, palette: Array) -> tuple[_Described, Pondered]:
    """Each colour is an example of one position. The carry is that of the first."""
    h0, rule = model.encode(palette), model.layer
    at = (np.arange(len(h0)),) + (0,) * (h0.ndim - 2)
    drive, state = rule.begin(h0[:1])
    carry = begin(functools.partial(rule.step, drive), state)
    return _described(rule, h0, rule.cell.initial_state(h0), at), carry


@functools.lru_cache(16)
def _stepper(structure: Any) -> Callable[[list[Array], Rows, Array], _Described]:
    """It takes a network as its leaves, since to flatten one takes longer than the step."""

    @jax.jit
    def step(leaves: list[Array], windows: Rows, centres: Array) -> _Described:
        model = jax.tree.unflatten(structure, leaves)
        cell, h0 = model.layer.cell, windows[..., : model.stem.features].astype(model.dtype)
        like, parts = jax.tree.flatten(cell.initial_state(h0))
        ends = np.cumsum([x.size // math.prod(h0.shape[:-1]) for x in (h0, *like)])
        values = zip(jnp.split(windows, ends, -1)[1:], like, strict=False)
        old = jax.tree.unflatten(parts, [x.reshape(y.shape).astype(y.dtype) for x, y in values])
        new = jax.tree.map(lambda x, was: x.astype(was.dtype), cell(old, cell.drive(h0)), old)
        return _described(model.layer, h0, new, (np.arange(len(h0)), *centres.T))

    return step


class Table:
    """The states of one network that have occurred, and what each neighbourhood of them becomes."""

    def __init__(self, offsets: Offsets, step: Callable[[Rows, Any], _Described]) -> None:
        self.transitions, self._step = cellular.Transitions(offsets, self._next), step
        self.numbers: dict[bytes, int] = {}
        moves = np.array(offsets, np.int32)
        self._own, self._reach = ~moves.any(1), abs(moves).max(0)
        self._along_axes = np.sign(moves) * (np.count_nonzero(moves, 1) == 1)[:, None]
        # By its centre, the neighbour at each place of a window. What comes round is out of reach.
        self._sources = np.zeros((*(span := 2 * self._reach + 1), span.prod()), int)
        for centre in np.ndindex(*span):
            places = np.ravel_multi_index(tuple((centre + moves).T), span, mode="wrap")
            self._sources[centre][places] = range(len(moves))
        self.room = FREE  # for neighbourhoods: as many as cost what the runs would have without it
        self.gave_up = 0  # the most positions of an input on which it did not pay

    def numbered(self, found: _Described) -> States:
        numbers, found = self.numbers, _Described(*map(np.asarray, found))
        if len(numbers) + len(found.rows) > MOST_STATES or not np.isfinite(found.rows).all():
            raise TooVaried
        if not numbers:
            self.states = _Described(*(np.empty((MOST_STATES, x.shape[1]), x.dtype) for x in found))
        before = len(numbers)
        places = [numbers.setdefault(row.tobytes(), len(numbers)) for row in found.rows]
        if len(numbers) > before:
            for known, new in zip(self.states, found, strict=True):
                known[places] = new
        return np.array(places, np.uint16)

    def _next(self, around: Neighbourhoods) -> States:
        if self.transitions.known + (count := len(around)) > min(self.room, MOST_KNOWN):
            raise TooVaried
        size, found = FEW if count <= FEW else MANY, []
        for start in range(0, count, size):
            batch = around.take(np.arange(start, start + size), 0, mode="clip")
            found.append(self._step(*self._windows(batch)))
        numbers = [self.numbered(x) for x in found]
        return np.concatenate(numbers)[:count]

    def _windows(self, around: Neighbourhoods) -> tuple[Rows, Int[np.ndarray, "batch axes"]]:
        """And the centre of each, which is moved so that the picture's edge is the window's."""
        outside = around == OUTSIDE
        centres = self._reach + outside @ self._along_axes
        numbers = np.where(outside, around[:, self._own], around)
        windows = numbers[np.arange(len(around))[:, None], self._sources[*centres.T]]
        return self.states.rows.take(windows.reshape(-1, *2 * self._reach + 1), 0), centres


_tables: collections.OrderedDict[tuple, Table] = collections.OrderedDict()


def table_of(model: Network, x: np.ndarray) -> Table:
    """The last few are kept, since validation comes to the same weights again and again."""
    (leaves, structure), offsets = jax.tree.flatten(model), stencil(model, x)
    weights = (leaf for leaf in leaves if not jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key))
    key = structure, offsets, *(np.asarray(leaf).tobytes() for leaf in weights)
    if not (table := _tables.get(key)):
        table = _tables[key] = Table(offsets, functools.partial(_stepper(structure), leaves))
    if len(_tables) > MOST_TABLES:
        _tables.popitem(last=False)
    return table


def started(model: Network, inputs: np.ndarray, table: Table) -> tuple[Run, Pondered]:
    """A run on inputs of one shape, and the carry of any one of them before the first step."""
    axes = model.step_limit.axes
    pixels = inputs.reshape(math.prod(inputs.shape[: 1 + axes]), -1)
    codes = np.ravel_multi_index(tuple(pixels.T), RGB) if inputs.ndim > 1 + axes else pixels[:, 0]
    used, first = np.unique(codes, return_index=True)
    palette = pixels[np.resize(first, len(first) + -len(first) % PALETTE)]
    found, carry = _first(model, palette.reshape(-1, *(1,) * axes, *inputs.shape[1 + axes :]))
    sides = (*inputs.shape[1 : 1 + axes], 1)[: table.transitions.offsets.shape[1]]
    with table.transitions.lock:
        grids = table.numbered(found)[used.searchsorted(codes)]
        table.room += grids.size * sum(sides) // COST  # a run takes about so many steps
    return Run(table.transitions, grids.reshape(-1, *sides)), carry


def rests_exactly(model: Network) -> bool:
    """Whether it halts at the first step that changes nothing, which needs no scores."""
    rule: Any = model.layer
    shows_all = isinstance(rule.cell, Rounded) and type(rule.cell.cell).output is Cell.output
    return type(rule) is Rest and (rule.tolerance, rule.patience) == (0, 1) and shows_all


@jax.jit
def _decoded(model: Network, outputs: Array) -> Array:
    return model.decode(outputs)


def to_rest(model: Network, inputs: np.ndarray, cap: int) -> list[Answers]:
    """For a network that `rests_exactly`. It gives up once another driver would have been done."""
    table, area = table_of(model, inputs[0]), inputs[0].size
    if area <= table.gave_up:
        raise TooVaried
    run, _ = started(model, inputs, table)
    try:
        run_in_slices(run.until, lambda: None, cap, 0, length=FIRST_SLICE)
    except TooVaried:
        table.gave_up = area
        raise
    size = max(1, DECODED // area)
    batches = (
        run.states.take(range(i, i + size), 0, mode="clip") for i in range(0, len(inputs), size)
    )
    logits = np.concatenate([_decoded(model, table.states.outputs[x]) for x in batches])
    halted = run.last_change < cap
    reasons = np.where(halted, Reason.HALTED, Reason.CAP).astype(np.int32)
    return list(map(Answers, logits, run.last_change + halted, halted, reasons))


class Scored:
    """One input's run, under any rule that declares its `pooling`."""

    def __init__(self, model: Network, x: np.ndarray, stopping: Stopping) -> None:
        self.model, self.table = model, table_of(model, x)
        self._run, first = started(model, x[None], self.table)
        self.grid, self.stopping, self.steps, self.running = self._run.states[0], stopping, 0, True
        self._counts = np.bincount(self.grid.ravel(), minlength=MOST_STATES)
        self._mix = np.zeros((*self.grid.shape, first.output.shape[-1]), first.output.dtype)
        self._carry = jax.device_get(first._replace(output=(), state=()))
        leaves, structure = jax.tree.flatten(first.state.memory)
        self._memory, scorer = _frozen(leaves), jax.jit(declared(model.layer, "pooling")().score)

        @functools.lru_cache(MOST_STATES)  # the same few come again and again
        def score(peaks: bytes, change: float, memory: tuple) -> tuple[np.ndarray, tuple]:
            features = np.frombuffer(peaks, self.table.states.features.dtype)[None]
            before = jax.tree.unflatten(structure, _thawed(memory, leaves))
            score, after = scorer(features, np.full(1, change, np.float32), before)
            return np.asarray(score), _frozen(jax.tree.leaves(after))

        self._score = score
        self._advance = jax.jit(lambda carry, x: advance(lambda _: ((), (), x), carry, stopping))

    def _step(self) -> np.ndarray:
        """Returns its score."""
        (_, outputs, features), counts = self.table.states, self._counts
        peaks = features.take(counts[: len(self.table.numbers)].nonzero()[0], 0).max(0)
        self._run.until(self.steps + 1)
        old, new = self._run.changes()
        np.add.at(counts, new, 1)
        np.add.at(counts, old, -1)
        if len(new) > MOST_STATES:  # their outputs would take too much memory
            old, new = np.divmod(np.unique(np.uint32(old) * MOST_STATES + new), MOST_STATES)
        change = float(abs(outputs.take(new, 0) - outputs.take(old, 0)).max(initial=0))
        score, self._memory = self._score(peaks.tobytes(), change, self._memory)
        self.steps += 1
        return score

    def run(self, until: int) -> tuple[int, bool]:
        """As `run_to_end`, but pausing after step `until`."""
        stopping = self.stopping
        while self.running and self.steps < until:
            score, enough = self._step(), self._carry.mass[0] >= stopping.threshold
            # A score of zero changes nothing but the count of steps, unless the run must end.
            if score[0] or enough or self.steps == stopping.max_steps:
                before = self._carry._replace(steps=np.int32([self.steps - 1]))  # type: ignore[arg-type]
                self._carry, history = jax.device_get(self._advance(before, score))
                self.running = bool(running(self._carry, stopping.max_steps)[0])
                if weight := history.weight[0]:
                    outputs = self.table.states.outputs[: len(self.table.numbers)]
                    self._mix += (weight * outputs)[self.grid]
        return self.steps, not self.running

    def result(self) -> Pondered:
        """Once the run is over. It has no state, which would be as large as all the rest."""
        return self._carry._replace(output=self._mix[None])


def _frozen(leaves: list[Any]) -> tuple[bytes, ...]:
    return tuple(np.asarray(x).tobytes() for x in leaves)


def _thawed(frozen: tuple[bytes, ...], like: list[Any]) -> list[np.ndarray]:
    return [np.frombuffer(x, y.dtype).reshape(y.shape) for x, y in zip(frozen, like, strict=True)]
