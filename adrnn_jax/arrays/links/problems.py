"""Named problems on graphs, and with numbers for answers. SciPy makes the labels.

Each is a function `(rng, size) -> (x, y)`. The graphs are those of SALSA-CLRS (Minder et al.,
2023): training has connected Erdős–Rényi graphs, and `family` chooses others for a test.
"""

import functools
import heapq
import math
from collections.abc import Callable

import numpy as np
import scipy
from jaxtyping import Float, Int

from adrnn_jax.arrays.graphs import Graph, from_ends
from adrnn_jax.arrays.problems import PROBLEMS, Named
from adrnn_jax.arrays.problems.grids import drawn, from_block, terrain

Pairs = Int[np.ndarray, "2 edges"]
Family = Callable[[np.random.Generator, int], Pairs]
Rng = np.random.Generator

SLOWNESS = 1.0, 1.7, 3.1  # of each kind of road, which the inputs do not show


def _matrix(size: int, pairs: Pairs, costs: np.ndarray | None = None) -> "scipy.sparse.csr_array":
    values = np.ones(pairs.shape[1]) if costs is None else np.float64(costs)
    return scipy.sparse.csr_array((values, tuple(pairs)), (size, size))


def _connected(draw: Callable[[], Pairs], size: int) -> Pairs:
    while scipy.sparse.csgraph.connected_components(_matrix(size, pairs := draw()), False)[0] > 1:
        pass
    return pairs


def erdos_renyi(rng: Rng, size: int) -> Pairs:
    every, chance = np.array(np.triu_indices(size, 1)), rng.uniform(1, 2) * math.log(size) / size
    return _connected(lambda: every[:, rng.random(every.shape[1]) < chance], size)


def watts_strogatz(rng: Rng, size: int) -> Pairs:
    import networkx as nx

    options = min(size - 1, rng.choice([4, 6, 8])), rng.uniform(0.05, 0.2)
    return np.array(nx.connected_watts_strogatz_graph(size, *options, seed=rng).edges).T


def delaunay(rng: Rng, size: int) -> Pairs:
    corners = scipy.spatial.Delaunay(rng.random((size, 2))).simplices
    sides = np.sort([corners, np.roll(corners, 1, 1)], 0).reshape(2, -1)
    return np.unique(sides, axis=1)


def weights(rng: Rng, pairs: Pairs) -> Float[np.ndarray, " edges"]:
    return np.sqrt(rng.random((2, pairs.shape[1])).prod(0) + 0.001).astype(np.float32)


def _thinned(rng: Rng, pairs: Pairs, size: int) -> Pairs:
    """To between 0.8 and 2 edges for each node, so that some nodes are cut off."""
    return pairs[:, rng.random(pairs.shape[1]) < rng.uniform(0.8, 2) * size / pairs.shape[1]]


def marked(rng: Rng, size: int, pairs: Pairs, **edges: np.ndarray) -> Graph:
    """A directed graph with one source."""
    return from_ends({"source": np.arange(size) == rng.integers(size)}, edges, pairs, range(size))


def from_source(graph: Graph, costs: np.ndarray | None) -> Float[np.ndarray, " nodes"]:
    matrix = _matrix(len(graph.names), np.array([graph.senders, graph.receivers]), costs)
    return scipy.sparse.csgraph.dijkstra(matrix, indices=graph.nodes["source"].argmax())


def _parents(graph: Graph, costs: np.ndarray | None) -> Int[np.ndarray, " nodes"]:
    """On a shortest path from the source. Of several, the first."""
    far, (senders, receivers) = from_source(graph, costs), graph[2:4]
    tight = far[senders] + (1 if costs is None else costs) == far[receivers]
    parents = np.where(far == 0, np.arange(len(far)), len(far))
    np.minimum.at(parents, receivers[tight], senders[tight])
    return parents


def bfs(rng: Rng, size: int, family: Family = erdos_renyi) -> tuple:
    """Each node's parent in a breadth-first search. A search that ignores ties fails on most."""
    graph = marked(rng, size, family(rng, size)).both_ways()
    return graph, _parents(graph, None)


def dijkstra(rng: Rng, size: int, family: Family = erdos_renyi) -> tuple:
    """Each node's parent on a shortest path. The least cost for each hop fails on near ties."""
    graph = marked(rng, size, pairs := family(rng, size), weight=weights(rng, pairs)).both_ways()
    return graph, _parents(graph, graph.edges["weight"])


def prim(rng: Rng, size: int, family: Family = erdos_renyi) -> tuple:
    """Each node's parent in the minimum spanning tree, which is rooted at the source."""
    graph = marked(rng, size, pairs := family(rng, size), weight=weights(rng, pairs))
    tree = scipy.sparse.csgraph.minimum_spanning_tree(_matrix(size, pairs, graph.edges["weight"]))
    root = graph.nodes["source"].argmax()
    parents = scipy.sparse.csgraph.breadth_first_order(tree, root, False)[1]
    return graph.both_ways(), np.where(parents < 0, root, parents)


def distances(rng: Rng, size: int, family: Family = erdos_renyi) -> tuple:
    """From the source. A large number in place of infinity fails on a large graph."""
    pairs = _thinned(rng, family(rng, size), size)
    graph = marked(rng, size, pairs, weight=weights(rng, pairs)).both_ways()
    return graph, from_source(graph, graph.edges["weight"])


def travel_times(rng: Rng, size: int, family: Family = erdos_renyi) -> tuple:
    """From the source, where a road takes its length times a factor for its kind."""
    pairs = family(rng, size)
    kinds = rng.choice(len(SLOWNESS), len(pairs.T))
    graph = marked(rng, size, pairs, length=weights(rng, pairs), kind=kinds).both_ways()
    return graph, from_source(graph, graph.edges["length"] * np.take(SLOWNESS, graph.edges["kind"]))


def reachability(rng: Rng, size: int, family: Family = erdos_renyi) -> tuple:
    """Which nodes can be reached from the source, along one-way edges?"""
    pairs = family(rng, size)
    graph = marked(rng, size, _thinned(rng, np.hstack([pairs, pairs[::-1]]), size))
    return graph, np.isfinite(from_source(graph, None)).astype(np.int8)


def two_colouring(rng: Rng, size: int, family: Family = erdos_renyi) -> tuple:
    """In a connected bipartite graph, which nodes are not on the source's side?"""
    pairs = family(rng, size)
    tree = scipy.sparse.csgraph.minimum_spanning_tree(_matrix(size, pairs, weights(rng, pairs)))
    side = scipy.sparse.csgraph.dijkstra(tree, False, 0, unweighted=True) % 2
    graph = marked(rng, size, pairs[:, side[pairs[0]] != side[pairs[1]]]).both_ways()
    return graph, (from_source(graph, None) % 2).astype(np.int8)


def filled(heights: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, "rows columns"]:
    """The level of water that drains over the border, by a priority flood (Barnes et al., 2014)."""
    land, width = np.pad(heights, 1, constant_values=np.nan), heights.shape[1] + 2
    border = ~np.isnan(land) & scipy.ndimage.binary_dilation(np.isnan(land))
    ground, level = land.ravel().tolist(), np.where(border, land, np.inf).ravel().tolist()
    queue = sorted((level[i], i) for i in np.flatnonzero(border).tolist())
    while queue:
        water, i = heapq.heappop(queue)
        for j in (i - width, i + width, i - 1, i + 1):
            if level[j] == math.inf and not math.isnan(ground[j]):
                level[j] = max(water, ground[j])
                heapq.heappush(queue, (level[j], j))
    return np.reshape(level, land.shape)[1:-1, 1:-1]


def water(rng: Rng, size: int) -> tuple:
    """To which level does water fill a terrain? A large one has higher hills and wider lakes."""
    waves = np.hypot(*np.meshgrid(np.fft.fftfreq(size), np.fft.rfftfreq(size), indexing="ij"))
    spectrum = np.fft.rfft2(rng.normal(size=(size, size))) / np.where(waves, waves, np.inf) ** 1.5
    heights = np.asarray(
        rng.uniform(200, 2000) + rng.uniform(1, 6) * np.fft.irfft2(spectrum, (size, size)),
        np.float32,
    )
    return heights, filled(heights)


def round_walls(rng: Rng, size: int) -> tuple:
    """How far is each block from the seed? Walls, and what they cut off, are infinitely far."""
    grid = terrain(rng, size)
    seed = tuple(rng.choice(np.argwhere(grid)).tolist())
    far = from_block(grid, seed)
    return drawn(grid, seed), np.where(far < 0, np.inf, far)


_on_graphs = functools.partial(
    Named, trained=16, tested=1600, smaller=(4, 7, 11, 13), examples=2000
)
NAMED: dict[str, Named] = PROBLEMS | {
    "bfs": _on_graphs(bfs, answers="pointers"),
    "dijkstra": _on_graphs(dijkstra, answers="pointers"),
    "prim": _on_graphs(prim, answers="pointers"),
    "distances": _on_graphs(distances),
    "travel_times": _on_graphs(travel_times),
    "reachability": _on_graphs(reachability),
    "two_colouring": _on_graphs(two_colouring),
    "water": Named(water, 16, 512, examples=2000),
    "round_walls": Named(round_walls, 16, 128, examples=2000),
}
