"""The answer to each named problem, by another algorithm than the one that makes its labels."""

import networkx as nx
import numpy as np
from scipy import ndimage

from adrnn_jax.arrays.problems.grids import FALLING, FIRST, LAMP, RISING, SECOND, WALL
from adrnn_jax.arrays.problems.rows import transitions


def graph(x):
    grid = nx.grid_2d_graph(*x.shape)
    grid.remove_nodes_from(map(tuple, np.argwhere(x == WALL).tolist()))
    return grid


def mark(x, symbol):
    ((row, column),) = np.argwhere(x == symbol).tolist()
    return row, column


def flood(x):
    regions = ndimage.label(x != WALL)[0]
    return regions == regions[mark(x, FIRST)]


def curves(x):
    """From the edge inward, each region lies across one curve from the last."""
    regions, inside = ndimage.label(np.pad(x != WALL, 1, constant_values=True))[0], 0
    seen, y = regions == 1, np.zeros(np.add(x.shape, 2), int)
    while (
        new := np.isin(
            regions, regions[ndimage.binary_dilation(seen, iterations=2) & (regions > 0)]
        )
        & ~seen
    ).any():
        inside = 1 - inside
        y[new], seen = inside, seen | new
    return y[1:-1, 1:-1]


def sand(x):
    x = x.copy()
    while (falls := (x[:-1] == FIRST) & (x[1:] == 0)).any():
        x[:-1][falls], x[1:][falls] = 0, FIRST
    return x == FIRST


def nearer_seed(x):
    first, second = (nx.shortest_path_length(graph(x), mark(x, seed)) for seed in (FIRST, SECOND))
    y = np.zeros(x.shape, int)
    for block in first | second:
        a, b = first.get(block, np.inf), second.get(block, np.inf)
        y[block] = (a <= b) + 2 * (b <= a)
    return y


def route(x):
    order = [(1, 0), (0, 1), (-1, 0), (0, -1)]
    paths = nx.all_shortest_paths(graph(x), mark(x, FIRST), mark(x, SECOND))
    best = min(paths, key=lambda path: [order.index(tuple(move)) for move in np.diff(path, axis=0)])
    y = np.zeros(x.shape, int)
    y[*np.transpose(best)] = 1
    return y


def percolation(x):
    regions = ndimage.label(x != WALL)[0]
    return bool({*regions[0]} & {*regions[-1]} - {0})


def brackets(x):
    text = "".join("()"[symbol] for symbol in x)
    while "()" in text:
        text = text.replace("()", "")
    return not text


def lamps(x):
    """A search over blocks and headings, with a heading as a complex number."""
    turned = {RISING: lambda z: -1j * z.conjugate(), FALLING: lambda z: 1j * z.conjugate()}
    symbols, beams = {complex(*at): symbol for at, symbol in np.ndenumerate(x)}, nx.DiGraph()
    beams.add_node("on")
    for at, heading in ((at, 1j**k) for at in symbols for k in range(4)):
        if symbols[at] == LAMP:
            beams.add_edge("on", (at, heading))
        if (met := symbols.get(at + heading, WALL)) != WALL:
            beams.add_edge((at, heading), (at + heading, turned.get(met, complex)(heading)))
    y = np.zeros(x.shape, int)
    for at, _ in nx.descendants(beams, "on"):
        y[int(at.real), int(at.imag)] = 1
    return y


def automaton(x):
    matrices, state = np.eye(5)[np.transpose(transitions(0))], np.eye(5)[0]
    return [(state := state @ matrices[letter]).argmax() for letter in x]


def life(x):
    for _ in range(2):
        padded, x = np.pad(x, 1), x.copy()
        for (i, j), alive in np.ndenumerate(x):
            x[i, j] = padded[i : i + 3, j : j + 3].sum() - alive in ((2, 3) if alive else (3,))
    return x


def hysteresis(x):
    regions = ndimage.label(x[..., 0] > 0.5)[0]
    return np.isin(regions, regions[x[..., 0] > 0.85])


def pores(x):
    regions = ndimage.label(np.pad(x != WALL, 1, constant_values=True))[0]
    return regions[1:-1, 1:-1, 1:-1] > 1


TRUTHS = {
    "flood": flood,
    "curves": curves,
    "sand": sand,
    "nearer_seed": nearer_seed,
    "maze": route,
    "shortest_route": route,
    "connected": lambda x: flood(x)[mark(x, SECOND)],
    "prefix_sums": np.bitwise_xor.accumulate,
    "percolation": percolation,
    "brackets": brackets,
    "lamps": lamps,
    "sort": lambda x: np.repeat(range(4), np.bincount(x, minlength=4)),
    "automaton": automaton,
    "life": life,
    "hysteresis": hysteresis,
    "pores": pores,
}
