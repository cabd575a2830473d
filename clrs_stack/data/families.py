"""Families of graphs and of rows of numbers, each a pure function of (seed, index)."""

import math
from collections import ChainMap
from collections.abc import Callable
from typing import Any

import numpy as np

from clrs_stack.graphs import Edges, Graph, both_ways

Rng = np.random.Generator

# Independent streams. BATCH is for what a whole batch shares.
TRAIN, TEST, BATCH, VALIDATION, CLASSES = range(5)


def _random(rng: Rng, n: int, p: float) -> Edges:
    return np.argwhere(rng.random((n, n)) < p)


def _below(parents: object) -> Edges:
    """The tree in which node i + 1 hangs from `parents[i]`."""
    above = np.asarray(parents, int)
    return np.stack([above, np.arange(len(above)) + 1], axis=1)


def _binary_tree(rng: Rng, n: int) -> Edges:
    return _below(np.repeat(np.arange(n), 1 + (rng.random(n) < 0.3))[: n - 1])


def _paper_mix(rng: Rng, n: int, p: float) -> Edges:
    return _binary_tree(rng, n) if rng.random() < 0.15 else _random(rng, n, p)


def _caterpillar(rng: Rng, n: int) -> Edges:
    spine = (n + 1) // 2
    return both_ways(_below([*range(spine - 1), *rng.integers(0, spine, n - spine)]))


def _grid(rng: Rng, n: int) -> Edges:
    width = math.isqrt(n)
    across = [(i - 1, i) for i in range(n) if i % width]
    down = [(i - width, i) for i in range(width, n)]
    return both_ways(np.array(across + down, int).reshape(-1, 2))


def _forest(rng: Rng, n: int) -> Edges:
    tree = _below(rng.integers(np.maximum(np.arange(n - 1) - 4, 0), np.arange(n - 1) + 1))
    return both_ways(tree[rng.random(n - 1) < 0.9])


def _tree(rng: Rng, n: int) -> Edges:
    return _below(rng.integers(np.maximum(np.arange(n - 1) - 8, 0), np.arange(n - 1) + 1))


def _loops(rng: Rng, n: int) -> Edges:
    """A deep tree, in which some nodes lead back to a near ancestor."""
    tree = _tree(rng, n)
    parents, tails = np.append(0, tree[:, 0]), np.flatnonzero(rng.random(n) < rng.uniform(0.1, 0.6))
    heads = tails
    for _ in range(4):
        heads = np.where(rng.random(len(heads)) < 0.7, parents[heads], heads)
    return np.concatenate([tree, np.stack([tails, heads], axis=1)])


def _bushy(rng: Rng, n: int) -> Edges:
    """A shallow tree, whose inner nodes have from 2 to 4 children."""
    return _below(np.repeat(np.arange(n), rng.integers(2, 5, n))[: n - 1])


def _bipartite(rng: Rng, n: int) -> Edges:
    """Random edges between the even nodes and the odd ones."""
    pairs = rng.integers(0, n, (round(n * rng.uniform(2, 6)), 2))
    return pairs[pairs.sum(1) % 2 == 1]


def _nearly_bipartite(rng: Rng, n: int) -> Edges:
    """One more edge at random, which half the time lies within a side."""
    return np.concatenate([_bipartite(rng, n), rng.integers(0, n, (1, 2))])


def _nearly_sorted(rng: Rng, n: int) -> np.ndarray:
    return np.arange(n) + rng.normal(0, 2, n)


FAMILIES: dict[str, Callable[[Rng, int], Edges]] = {
    "paper_train": lambda rng, n: _paper_mix(rng, n, rng.integers(1, 10) / 10),
    "paper": lambda rng, n: _paper_mix(rng, n, 0.3),
    "path": lambda rng, n: both_ways(_below(range(n - 1))),
    "caterpillar": _caterpillar,
    "grid": _grid,
    "sparse": lambda rng, n: rng.integers(0, n, (round(n * rng.uniform(1, 3)), 2)),
    "forest": _forest,
    "acyclic": lambda rng, n: np.argwhere(np.triu(rng.random((n, n)) < rng.uniform(2, 8) / n, 1)),
    "chain": lambda rng, n: _below(range(n - 1)),
    "tree": _tree,
    "ring": lambda rng, n: np.stack([np.arange(n), np.roll(np.arange(n), -1)], axis=1),
    "loops": _loops,
    "bushy": _bushy,
    "binary": _binary_tree,
    "recursive": lambda rng, n: _below(rng.integers(0, np.arange(n - 1) + 1)),
    "bipartite": _bipartite,
    "nearly_bipartite": _nearly_bipartite,
}
ROWS: dict[str, Callable[[Rng, int], np.ndarray]] = {
    "random": lambda rng, n: rng.normal(size=n),
    "sorted": lambda rng, n: np.sort(rng.integers(0, 4 * n, n)),
    "reversed": lambda rng, n: -np.sort(rng.integers(0, 4 * n, n)),
    "repeated": lambda rng, n: rng.integers(0, rng.integers(1, 6), n),
    "nearly_sorted": _nearly_sorted,
    # The middle is the greatest or the least, so the first pivots are the worst.
    "organ_pipe": lambda rng, n: rng.choice([-1, 1]) * abs(np.arange(n) - n / 2 + rng.random(n)),
}
EVERY_FAMILY: ChainMap[str, Any] = ChainMap(ROWS, FAMILIES)


def sample(seed: tuple[int, ...], index: int, family: str, n: int) -> Graph:
    """Input number `index` of a family. A graph has its nodes in random order."""
    rng = np.random.default_rng([*seed, index])
    if family in ROWS:
        return Graph.row(ROWS[family](rng, n))
    return Graph.of(n, rng.permutation(n)[FAMILIES[family](rng, n)])


# name: (seed, graphs, nodes)
CLRS30 = {"train": (1, 1000, 16), "validation": (2, 32, 16), "test": (3, 32, 64)}


def clrs30(split: str) -> list[Graph]:
    """The DFS graphs of the CLRS-30 benchmark (Veličković et al., 2022), drawn again."""
    seed, count, n = CLRS30[split]
    rng = np.random.RandomState(seed)
    densities = (rng.choice((0.5,)) for _ in range(count))
    return [Graph.of(n, np.argwhere(rng.binomial(1, p, (n, n)))) for p in densities]
