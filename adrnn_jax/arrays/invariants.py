"""What a training set bears out of its rule: its symmetries, and whether it conserves symbols.

Both are necessary conditions, and no proof. They choose what is tried first, and validation judges.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float, Int

from adrnn_jax.arrays.layout import Layout
from adrnn_jax.supervised.examples import UNGRADED, Example

MOST_RENAMED = 8  # symbols or classes; with more, only the positions are mirrored
MOST_KINDS = 200  # of a position, by its symbol and its class; a volume's window must fit 64 bits
MOST_WORK = 2**24  # windows, over all tests; each test counts as 4,096 at least
DEVIATIONS = 3.0  # by which the counts of the windows may differ from those of their images
UNMATCHED = 24  # times that a window is seen, in three examples or more, and its image never

Table = Int[np.ndarray, " values"]


class Symmetry(NamedTuple):
    """A reflection, with the symbols and classes that trade places under it.

    Attributes:
        axes: none, one to flip, or two to exchange.
        symbols: what each of the layout's symbols becomes, by its place among them.
        classes: the same for the classes.
    """

    axes: Sequence[int]
    symbols: Sequence[int]
    classes: Sequence[int]

    def moved(self, x: np.ndarray, batch_axes: int = 0) -> np.ndarray:
        axes = [batch_axes + axis for axis in self.axes]
        return x.swapaxes(*axes) if len(axes) == 2 else np.flip(x, tuple(axes))

    def words(self, layout: Layout) -> str:
        moves = ["", "flipping axis {}", "exchanging axes {} and {}"]
        said = [moves[len(self.axes)].format(*self.axes)] if self.axes else []
        tables = {
            "symbols": (self.symbols, layout.symbols),
            "classes": (self.classes, layout.classes),
        }
        for kind, (table, names) in tables.items():
            pairs = [(names[i], names[j]) for i, j in enumerate(table) if names and i < j]
            said += [f"swapping the {kind} {a} and {b}" for a, b in pairs]
        return ", with ".join(said)

    def __call__(self, layout: Layout, example: Example) -> Example:
        x, y = self.moved(example.x), np.asarray(example.y)
        if x.shape != example.x.shape:  # an oblong would no longer fit its batch
            return example
        if layout.symbols:
            symbols = np.array(layout.symbols, x.dtype)
            x = symbols[list(self.symbols)][np.searchsorted(symbols, x)]
        y = np.array([*self.classes, UNGRADED], y.dtype)[y if layout.one_label else self.moved(y)]
        return example._replace(x=x, y=y)


def reflections(axes: int) -> list[tuple[int, ...]]:
    """Those that generate every rotation and reflection of a lattice."""
    return [x for count in (1, 2) for x in itertools.combinations(range(axes), count)]


def _renamings(count: int) -> Iterator[list[int]]:
    """None, then one swap of two values, then two swaps."""
    pairs = list(itertools.combinations(range(count), 2)) if count <= MOST_RENAMED else []
    for swaps in itertools.chain(*(itertools.combinations(pairs, n) for n in range(3))):
        if len(set(sum(swaps, ()))) == 2 * len(swaps):
            table = dict(swaps) | {b: a for a, b in swaps}
            yield [table.get(i, i) for i in range(count)]


def _symbols(layout: Layout, x: np.ndarray) -> np.ndarray:
    """As places among the layout's. A float counts by whether its first channel is high."""
    if layout.symbols:
        return np.searchsorted(layout.symbols, x)
    return (x[..., 0] > layout.mean[0]).astype(int)


class _Windows:
    """How often each example has each window of 2 positions a side, answers and edge included."""

    def __init__(self, kinds: Sequence[np.ndarray], outside: int) -> None:
        shape, square = (2,) * kinds[0].ndim, all(len(set(x.shape)) == 1 for x in kinds)
        self.powers = np.uint64(outside + 1) ** np.arange(np.prod(shape), dtype=np.uint64)
        # An oblong has more edge one way, which says nothing of its rule.
        padded = (
            np.pad(x, int(square or min(x.shape) < 2), constant_values=outside) for x in kinds
        )
        codes = [self._codes(np.lib.stride_tricks.sliding_window_view(x, shape)) for x in padded]
        self.codes, columns = np.unique(np.concatenate(codes), return_inverse=True)
        digits = self.codes[:, None] // self.powers % np.uint64(outside + 1)
        self.windows = digits.astype(int).reshape(-1, *shape)
        rows = np.repeat(np.arange(len(codes)), list(map(len, codes)))
        size = len(codes), len(self.codes) + 1  # the last column is for a window that is not seen
        self.counts = scipy.sparse.csc_array((np.ones(len(rows)), (rows, columns)), size)

    def _codes(self, windows: np.ndarray) -> np.ndarray:
        return windows.reshape(-1, len(self.powers)).astype(np.uint64) @ self.powers

    def bear_out(self, symmetry: Symmetry, renamed: Table) -> bool:
        """Half of the examples show how the counts differ, and the others test that difference."""
        images = self._codes(renamed[symmetry.moved(self.windows, 1)])
        seen, own = np.isin(images, self.codes), self.counts[:, :-1]
        if (~seen & (own.sum(0) >= UNMATCHED) & ((own > 0).sum(0) > 2)).any():
            return False
        excess = own - self.counts[:, np.where(seen, np.searchsorted(self.codes, images), -1)]
        showing, testing = excess[::2], excess[1::2]
        along = testing @ (showing.sum(0) / (1 + (showing**2).sum(0)))
        return bool(along.sum() <= DEVIATIONS * np.linalg.norm(along))


def symmetries(layout: Layout, examples: Sequence[Example]) -> list[Symmetry]:
    """Those under which small windows of input and answer keep their frequencies.

    Each reflection takes the fewest swaps that do, and each swap of symbols the fewest of classes.
    """
    symbols, classes = len(layout.symbols or "01"), len(layout.classes)
    places = np.arange(symbols * (classes + 1)).reshape(symbols, -1)  # the last is for UNGRADED
    if places.size > MOST_KINDS:
        return []
    kinds = [places[_symbols(layout, one.x), one.y] for one in examples]
    windows = _Windows(kinds, places.size)
    totals = np.bincount(np.concatenate(kinds, None), minlength=places.size)

    tests = iter(range(max(16, MOST_WORK // max(len(windows.codes), 2**12))))

    def first(axes: tuple[int, ...], tables: Sequence[list[int]]) -> Iterator[Symmetry]:
        for table, answers in itertools.product(tables, class_tables):
            renamed = places[table][:, [*answers, classes]].ravel()
            if (totals[renamed] > 2 * totals + UNMATCHED).any():  # a quick first check
                continue
            if next(tests, None) is None:
                return
            symmetry = Symmetry(axes, table, answers)
            if windows.bear_out(symmetry, np.append(renamed, places.size)):
                yield symmetry
                return

    tables = list(_renamings(symbols)) if layout.symbols else [[0, 1]]
    class_tables = list(_renamings(classes))
    found = [first(axes, tables) for axes in reflections(layout.axes)]
    return list(itertools.chain(*found, *(first((), [table]) for table in tables[1:])))


def varied(layout: Layout, example: Example, rng: np.random.Generator) -> Example:
    """Under a random product of the layout's symmetries."""
    for symmetry in layout.symmetries:
        example = Symmetry(*symmetry)(layout, example) if rng.random() < 0.5 else example
    return example


def is_isotropic(layout: Layout) -> bool:
    """Whether every reflection holds with no swap."""
    plain = [
        tuple(axes)
        for axes, symbols, classes in layout.symmetries
        if list(symbols) == sorted(symbols) and list(classes) == sorted(classes)
    ]
    return plain == reflections(layout.axes)


def conserves(layout: Layout, examples: Sequence[Example]) -> bool:
    """Whether the count of each class in an answer is linear in the counts of the symbols."""
    if not layout.symbols or layout.one_label:
        return False

    def counts(arrays: Iterator[np.ndarray], values: int) -> Float[np.ndarray, "examples values"]:
        return np.array([np.bincount(x.ravel(), minlength=values) for x in arrays], float)

    given = counts((_symbols(layout, one.x) for one in examples), len(layout.symbols))
    wanted = counts((one.y - UNGRADED for one in examples), len(layout.classes) + 1)
    fitted = given @ np.linalg.lstsq(given, wanted)[0]
    return len(examples) > len(layout.symbols) and np.allclose(fitted, wanted, atol=1e-6)
