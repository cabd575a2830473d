"""The driver "tiles", for a local cell on one large picture, computes only what can change.

If a step reads no further than a radius, a position can change only if one within that radius
changed in the step before. So the picture is cut into tiles, and a step visits a list of the tiles
near a change, from which it makes the next list. While that list is long, steps are dense.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PyTree

from adrnn_jax.halting.step import Cap, Pondered, Stopping, advance, running

SIDE = 4  # of a tile, in positions
CHUNK = 4  # tiles that are computed at once
DENSE_SHARE = 0.15  # of the tiles; with their margins, more would cost as much as the picture

Ids = Int[Array, " tiles"]  # counted row by row; one past the last names none
Scores = Float[Array, " batch"]
Positions = tuple[Int[Array, "tiles rows 1"], Int[Array, "tiles 1 columns"]]


class Pooling(NamedTuple):
    """A rule whose score reads the picture only through maxima over its positions.

    A rule declares one in a method `pooling`, which like a cell's `radius` is not inherited.

    Attributes:
        features: of the output, at each position.
        score: (their maxima before a step, the output's largest change in it, the rule's memory)
            -> the step's score, and the next memory.
    """

    features: Callable[[Array], Array]
    score: Callable[[Float[Array, "batch features"], Scores, PyTree], tuple[Scores, PyTree]]


class Local(NamedTuple):
    """A cell that reads no further than `radius`, and its rule. Each leaf is a map."""

    step: Callable[[PyTree, PyTree], PyTree]
    output: Callable[[PyTree], Array]
    radius: int
    pooling: Pooling


class Tiled(NamedTuple):
    """The loop's carry, for a batch of one."""

    carry: Pondered
    waiting: Ids  # the tiles that the next step may change
    length: Int[Array, ""]  # how many there are, which may be more than fit the list
    peaks: Float[Array, "rows columns features"]  # of each tile
    row_peaks: Float[Array, "rows features"]  # so that no step scans every tile
    memory: PyTree  # of the rule


class _Grid(NamedTuple):
    height: int
    width: int
    side: int

    @classmethod
    def of(cls, cell: Local, state: PyTree) -> "_Grid":
        height, width = jax.tree.leaves(state)[0].shape[1:3]
        return cls(height, width, max(SIDE, cell.radius))

    @property
    def shape(self) -> tuple[int, int]:
        return -(-self.height // self.side), -(-self.width // self.side)

    @property
    def tiles(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def capacity(self) -> int:
        return CHUNK * (1 + int(DENSE_SHARE * self.tiles) // CHUNK)

    def maxima(self, x: Float[Array, "height width features"], margin: int = 0) -> Array:
        """Over each tile and the margin around it.

        With `reduce_window` in its place, JAX 0.10.2 gives wrong peaks of a tall map on a CPU.
        """
        for tiles in self.shape:
            length = tiles * self.side
            padding = [(margin, margin + length - len(x)), (0, 0), (0, 0)]
            x = jnp.pad(x, padding, constant_values=-np.inf)
            rows = (x[i : i + length : self.side] for i in range(self.side + 2 * margin))
            x = functools.reduce(jnp.maximum, rows).swapaxes(0, 1)
        return x

    def positions(self, ids: Ids, margin: int = 0) -> Positions:
        """Of each tile and its margin, moved inside the picture so that an edge stays an edge."""

        def along(tile: Array, length: int) -> Array:
            span = min(self.side + 2 * margin, length)
            if not margin:  # a ragged tile repeats its last row
                return jnp.minimum(tile[:, None] * self.side + jnp.arange(span), length - 1)
            return (tile[:, None] * self.side - margin).clip(0, length - span) + jnp.arange(span)

        rows, columns = map(along, jnp.divmod(ids, self.shape[1]), (self.height, self.width))
        return rows[:, :, None], columns[:, None, :]

    def near(self, ids: Ids, changed: Bool[Array, "tiles rows columns"], radius: int) -> Ids:
        """Each tile's 3 × 3 neighbours, or none where no change lies within their reach."""

        def bands(length: int) -> np.ndarray:
            at = np.arange(length)
            return np.stack([at < radius, at >= 0, at >= self.side - radius])

        down, along = map(bands, changed.shape[1:])
        touched = (changed[:, None, None] & down[:, None, :, None] & along[:, None, :]).any((3, 4))
        row, column = jnp.divmod(ids[:, None, None], self.shape[1])
        row, column = row + np.arange(-1, 2)[:, None], column + np.arange(-1, 2)
        inside = (row >= 0) & (row < self.shape[0]) & (column >= 0) & (column < self.shape[1])
        return jnp.where(touched & inside, row * self.shape[1] + column, self.tiles).ravel()


def _changed(new: PyTree, old: PyTree) -> Bool[Array, "batch height width"]:
    differs = jax.tree.map(lambda a, b: (a != b).any(tuple(range(3, a.ndim))), new, old)
    return jax.tree.reduce(jnp.logical_or, differs)


def _largest_change(cell: Local, new: PyTree, old: PyTree) -> Float[Array, ""]:
    return jnp.float32(abs(cell.output(new) - cell.output(old)).max())


def _like(new: PyTree, old: PyTree) -> PyTree:
    return jax.tree.map(lambda a, b: a.astype(b.dtype), new, old)


def _peaks(cell: Local, grid: _Grid, state: PyTree) -> tuple[Array, Array]:
    peaks = grid.maxima(cell.pooling.features(cell.output(state))[0])
    return peaks, peaks.max(1)


def begin_tiled(cell: Local, carry: Pondered, memory: PyTree) -> Tiled:
    grid = _Grid.of(cell, carry.state)
    waiting, everything = jnp.zeros(grid.capacity, jnp.int32), jnp.int32(grid.capacity + 1)
    return Tiled(carry, waiting, everything, *_peaks(cell, grid, carry.state), memory)


def _account(
    cell: Local, tiled: Tiled, state: PyTree, change: Array, stopping: Stopping
) -> tuple[Pondered, PyTree]:
    """`advance` to this state. The mix is touched only by a step that has any weight."""
    score, memory = cell.pooling.score(tiled.row_peaks.max(0)[None], change[None], tiled.memory)
    old = tiled.carry
    carry, history = advance(lambda _: ((), (), score), old._replace(output=(), state=()), stopping)

    def add(turn: Array, mix: Array) -> Array:
        # Unless the product depends on the turn, XLA hoists it, and every step pays for it.
        return mix + history.weight[0] * (turn == 0) * cell.output(state)

    # A loop of one turn or none, since a cond would copy the mix.
    mix = lax.fori_loop(0, jnp.int32(history.weight[0] != 0), add, old.output)
    return carry._replace(output=mix, state=state), memory


def _dense_step(cell: Local, drive: PyTree, tiled: Tiled, stopping: Stopping) -> Tiled:
    old, grid = tiled.carry.state, _Grid.of(cell, tiled.carry.state)
    state = _like(cell.step(old, drive), old)
    near = grid.maxima(jnp.float32(_changed(state, old)[0, ..., None]), cell.radius).ravel() > 0
    (waiting,) = jnp.nonzero(near, size=grid.capacity)
    lists = jnp.int32(waiting), near.sum(dtype=jnp.int32)
    carry, memory = _account(cell, tiled, state, _largest_change(cell, state, old), stopping)
    return Tiled(carry, *lists, *_peaks(cell, grid, state), memory)


class _Scratch(NamedTuple):
    """What a sparse step has computed and not yet written, by chunk. It is made once."""

    state: PyTree
    ids: Int[Array, "chunks tiles"]
    near: Int[Array, "chunks neighbours"]
    change: Float[Array, " chunks"]


class _Loop(NamedTuple):
    tiled: Tiled
    listed: Int[Array, " tiles"]  # each tile's latest place in a list
    scratch: _Scratch


def _compute(cell: Local, drive: PyTree, tiled: Tiled, chunk: Array) -> _Scratch:
    state, grid = tiled.carry.state, _Grid.of(cell, tiled.carry.state)
    # The last chunk repeats a tile, which does no harm.
    ids = tiled.waiting[jnp.minimum(chunk * CHUNK + jnp.arange(CHUNK), tiled.length - 1)]
    (y, x), window = grid.positions(ids), grid.positions(ids, cell.radius)
    old, given = jax.tree.map(lambda maps: maps[0, *window], (state, drive))
    inner = jnp.arange(CHUNK)[:, None, None], y - window[0][:, :1], x - window[1][..., :1]
    new, old = jax.tree.map(lambda maps: maps[inner], (_like(cell.step(old, given), old), old))
    near = grid.near(ids, _changed(new, old), cell.radius)
    return _Scratch(new, ids, near, _largest_change(cell, new, old))


def _write(cell: Local, chunk: Array, loop: _Loop) -> _Loop:
    """Write one chunk, and list its neighbours."""
    (carry, waiting, count, peaks, row_peaks, memory), listed = loop.tiled, loop.listed
    done = jax.tree.map(lambda x: x[chunk], loop.scratch)
    grid = _Grid.of(cell, carry.state)
    at, (rows, columns) = grid.positions(done.ids), jnp.divmod(done.ids, grid.shape[1])
    state = jax.tree.map(lambda maps, new: maps.at[0, *at].set(new), carry.state, done.state)
    peaks = peaks.at[rows, columns].set(cell.pooling.features(cell.output(done.state)).max((1, 2)))

    # A place that this list has not reached, or that holds another tile, is from an older list.
    place, near = listed.at[done.near].get(mode="clip"), done.near
    known = (place < count) & (waiting.at[place].get(mode="clip") == near)
    repeated = jnp.tril(near[:, None] == near, -1).any(1)
    new = (near < grid.tiles) & ~known & ~repeated
    place = jnp.where(new, count + new.cumsum(dtype=jnp.int32) - 1, grid.tiles + grid.capacity)
    waiting = waiting.at[place].set(near, mode="drop")
    listed = listed.at[jnp.where(new, near, grid.tiles)].set(place, mode="drop")
    lists = waiting, count + new.sum(dtype=jnp.int32)
    row_peaks = row_peaks.at[rows].set(peaks[rows].max(1))
    tiled = Tiled(carry._replace(state=state), *lists, peaks, row_peaks, memory)
    return _Loop(tiled, listed, loop.scratch)


def _sparse_step(cell: Local, drive: PyTree, loop: _Loop, stopping: Stopping) -> _Loop:
    def compute(chunk: Array, scratch: _Scratch) -> _Scratch:
        done = _compute(cell, drive, loop.tiled, chunk)
        return jax.tree.map(lambda x, new: x.at[chunk].set(new), scratch, done)

    # Every tile is computed from the old state before any is written.
    chunks = (loop.tiled.length + CHUNK - 1) // CHUNK
    scratch = lax.fori_loop(0, chunks, compute, loop.scratch)
    unlisted = _Loop(loop.tiled._replace(length=jnp.int32(0)), loop.listed, scratch)
    after = lax.fori_loop(0, chunks, functools.partial(_write, cell), unlisted)
    change = lax.fori_loop(
        0, chunks, lambda i, x: jnp.maximum(x, scratch.change[i]), jnp.float32(0)
    )
    carry, memory = _account(cell, loop.tiled, after.tiled.carry.state, change, stopping)
    return after._replace(tiled=after.tiled._replace(carry=carry, memory=memory))


def run_tiled(cell: Local, drive: PyTree, tiled: Tiled, stopping: Stopping, until: Cap) -> Tiled:
    """As `run_to_end`, but pausing after step `until`."""
    grid = _Grid.of(cell, tiled.carry.state)

    def going(tiled: Tiled) -> Array:
        return running(tiled.carry, jnp.minimum(stopping.max_steps, until))[0]

    def dense_then_sparse(loop: _Loop) -> _Loop:
        tiled = lax.while_loop(
            lambda tiled: going(tiled) & (tiled.length > grid.capacity),
            lambda tiled: _dense_step(cell, drive, tiled, stopping),
            loop.tiled,
        )
        return lax.while_loop(
            lambda loop: going(loop.tiled) & (loop.tiled.length <= grid.capacity),
            lambda loop: _sparse_step(cell, drive, loop, stopping),
            loop._replace(tiled=tiled),
        )

    one = jax.eval_shape(lambda: _compute(cell, drive, tiled, jnp.int32(0)))
    scratch = jax.tree.map(lambda x: jnp.zeros((grid.capacity // CHUNK, *x.shape), x.dtype), one)
    first = _Loop(tiled, jnp.zeros(grid.tiles, jnp.int32), scratch)
    return lax.while_loop(lambda loop: going(loop.tiled), dense_then_sparse, first).tiled
