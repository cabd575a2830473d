"""The driver "automaton", for a local cell with few states on a large picture of few colours.

Such a cell is a cellular automaton. So a position holds only the number of its state, the cell runs
once on each neighbourhood that occurs, and a table remembers what it gave. As with tiles, a step
visits only what lies near a change. The loop is on the host, since the table grows as it goes.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int, PyTree

from adrnn_jax.halting.step import Pondered, Stopping, advance, running
from adrnn_jax.halting.tiles import Local

MOST_STATES, MOST_NEIGHBOURHOODS = 4096, 2**21
BATCH = 8  # of new neighbourhoods, which come a few at a time
BLOCK = 2**16  # positions that are looked up at once
OUTSIDE = -1

Numbers = Int[np.ndarray, "..."]  # of states


class TooVaried(Exception):
    """The table has outgrown its room, so this cell needs another driver."""


class Transitions:
    """The states that have occurred, each with its colour, and what each neighbourhood becomes.

    `drive` and `start` are of a picture with one row, and a position for each colour. A row of
    `states` has the colour, a flag for the position that is asked for, and then the state.
    """

    def __init__(self, cell: Local, drive: PyTree, start: PyTree) -> None:
        self.span = 2 * cell.radius + 1
        self._key = np.dtype((np.void, 2 * self.span**2))
        self.table: dict[bytes, int] = {}
        self.numbers: dict[tuple[float, bytes], int] = {}
        unravel = ravel_pytree(jax.tree.map(lambda x: x[0, 0, 0], start))[1]
        as_rows = jax.vmap(lambda state: ravel_pytree(state)[0])
        first = np.asarray(as_rows(jax.tree.map(lambda x: x[0, 0], start)))
        as_maps = jax.vmap(jax.vmap(jax.vmap(lambda row: unravel(row.astype(first.dtype)))))

        @jax.jit
        def step(windows: Float[Array, "batch span span values"]) -> Array:
            """One array, since each that a call is given costs as much as its work."""
            old, colours = as_maps(windows[..., 2:]), jnp.int32(windows[..., 0])
            new = cell.step(old, jax.tree.map(lambda x: x[0, 0, colours], drive))
            asked = windows[..., 1].reshape(BATCH, -1).argmax(1)
            at = jnp.arange(BATCH), *jnp.divmod(asked, self.span)
            return as_rows(jax.tree.map(lambda x, was: x[at].astype(was.dtype), new, old))

        @jax.jit
        def describe(state: Array) -> tuple[Array, Array]:
            output = cell.output(as_maps(state[None, None, None]))
            return output[0, 0, 0], cell.pooling.features(output)[0, 0, 0]

        self._step, self._describe = step, describe
        self.states = np.zeros((MOST_STATES, 2 + first.shape[1]), np.result_type(first, np.float32))
        self.outputs, self.features = (
            np.zeros((MOST_STATES, *x.shape), x.dtype) for x in describe(self.states[0, 2:])
        )
        for colour, state in enumerate(first):  # so that a colour's number is its first state's
            self._number(colour, state)

    def _number(self, colour: float, state: np.ndarray) -> int:
        if (key := (colour, state.tobytes())) not in self.numbers:
            if (new := len(self.numbers)) == MOST_STATES:
                raise TooVaried
            self.numbers[key], self.states[new] = new, (colour, 0, *state)
            self.outputs[new], self.features[new] = self._describe(self.states[new, 2:])
        return self.numbers[key]

    def _learn(self, keys: list[bytes]) -> None:
        centre, padded = self.span // 2, b"".join((keys * BATCH)[:BATCH])
        numbers = np.frombuffer(padded, np.int16).reshape(BATCH, self.span, self.span)
        windows = self.states[numbers]
        colours, windows[:, centre, centre, 1] = windows[:, centre, centre, 0].tolist(), 1
        # Rolled, so that the picture's edge is the window's. What comes round is out of reach.
        for i in np.flatnonzero((numbers[:, 0, 0] == OUTSIDE) | (numbers[:, -1, -1] == OUTSIDE)):
            outside = np.stack([numbers[i, :, centre], numbers[i, centre]]) == OUTSIDE
            shift = outside[:, centre:].sum(1) - outside[:, :centre].sum(1)
            windows[i] = np.roll(windows[i], shift, (0, 1))
        states = np.asarray(self._step(windows))
        self.table.update(zip(keys, map(self._number, colours, states), strict=False))

    def __call__(self, neighbourhoods: Int[np.ndarray, "positions span*span"]) -> Numbers:
        keys: Any = neighbourhoods.view(self._key).ravel().tolist()
        try:
            return np.fromiter(map(self.table.__getitem__, keys), np.int16, len(keys))
        except KeyError:
            new = sorted(set(keys).difference(self.table))
        if len(self.table) + len(new) > MOST_NEIGHBOURHOODS:
            raise TooVaried
        for first in range(0, len(new), BATCH):
            self._learn(new[first : first + BATCH])
        return self(neighbourhoods)


class Automaton:
    """One picture's run. No side of `colours` is shorter than a neighbourhood's.

    Args:
        first: the carry before any step, as `begin` gives it for a batch of one.
        memory: of the rule.
    """

    def __init__(
        self,
        cell: Local,
        transitions: Transitions,
        colours: Int[np.ndarray, "height width"],
        first: Pondered,
        memory: PyTree,
        stopping: Stopping,
    ) -> None:
        self.transitions, self.stopping, radius = transitions, stopping, cell.radius
        padded = np.pad(colours.astype(np.int16), radius, constant_values=OUTSIDE)
        self.grid, self._flat = padded[radius:-radius, radius:-radius], padded.ravel()
        reach = np.arange(-radius, radius + 1)
        self._offsets = (reach[:, None] * padded.shape[1] + reach).ravel()
        self._waiting = np.flatnonzero(self._flat != OUTSIDE)
        self._counts = np.bincount(colours.ravel(), minlength=MOST_STATES)
        self._mix = np.zeros((*colours.shape, *first.output.shape[3:]), first.output.dtype)
        self._carry = jax.device_get(first._replace(output=(), state=()))
        self.steps, self.running = 0, True
        leaves, structure = jax.tree.flatten(memory)
        self._memory = _frozen(leaves)

        @functools.lru_cache(MOST_STATES)  # the same few come again and again
        def score(peaks: bytes, change: float, memory: tuple) -> tuple[np.ndarray, tuple]:
            given = (
                np.frombuffer(peaks, transitions.features.dtype)[None],
                np.full(1, change, np.float32),
            )
            before = jax.tree.unflatten(structure, _thawed(memory, leaves))
            score, after = scorer(*given, before)
            return np.asarray(score), _frozen(jax.tree.leaves(after))

        self._score, scorer = score, jax.jit(cell.pooling.score)
        self._advance = jax.jit(lambda carry, x: advance(lambda _: ((), (), x), carry, stopping))

    def _step(self) -> float:
        """Of the cell. Returns the largest change of its output."""
        at, flat, outputs = self._waiting, self._flat, self.transitions.outputs
        blocks = (at[i : i + BLOCK, None] + self._offsets for i in range(0, len(at) or 1, BLOCK))
        new = np.concatenate([self.transitions(flat.take(block)) for block in blocks])
        changed = new != flat[at]
        at, new, old = at[changed], new[changed], flat[at[changed]]
        flat[at] = new
        known = len(self.transitions.numbers)
        self._counts[:known] += np.bincount(new, minlength=known) - np.bincount(
            old, minlength=known
        )
        if len(at) > BLOCK:  # the lists below would take too much memory
            self._waiting = np.flatnonzero(flat != OUTSIDE)
            new, old = np.divmod(np.unique(new * np.int32(MOST_STATES) + old), MOST_STATES)
        else:
            near = np.sort(at[:, None] + self._offsets, None)
            wanted = flat[near] != OUTSIDE
            wanted[1:] &= near[1:] != near[:-1]
            self._waiting = near[wanted]
        return float(abs(outputs.take(new, 0) - outputs.take(old, 0)).max(initial=0))

    def run(self, until: int) -> None:
        """As `run_to_end`, but pausing after step `until`."""
        transitions, stopping = self.transitions, self.stopping
        while self.running and self.steps < until:
            present = self._counts[: len(transitions.numbers)].nonzero()[0]
            peaks = transitions.features.take(present, 0).max(0).tobytes()
            score, self._memory = self._score(peaks, self._step(), self._memory)
            self.steps += 1
            # A score of zero changes nothing but the count of steps, unless the run must end.
            if (
                score[0]
                or self._carry.mass[0] >= stopping.threshold
                or self.steps == stopping.max_steps
            ):
                before = self._carry._replace(steps=np.int32([self.steps - 1]))  # type: ignore[arg-type]
                self._carry, history = jax.device_get(self._advance(before, score))
                self.running = bool(running(self._carry, stopping.max_steps)[0])
                if weight := history.weight[0]:
                    self._mix += (weight * transitions.outputs)[self.grid]

    @property
    def carry(self) -> Pondered:
        """Once the run is over. It has no state, which would be as large as all the rest."""
        return self._carry._replace(output=self._mix[None])


def _frozen(leaves: list[Any]) -> tuple[bytes, ...]:
    return tuple(np.asarray(x).tobytes() for x in leaves)


def _thawed(frozen: tuple[bytes, ...], like: list[Any]) -> list[np.ndarray]:
    return [np.frombuffer(x, y.dtype).reshape(y.shape) for x, y in zip(frozen, like, strict=True)]
