"""Draw a graph, or a row, a grid or a volume, with a colour for each answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from jaxtyping import Float
from PIL import Image, ImageDraw

from adrnn_jax.arrays.links.layout import LinkLayout, Tables
from adrnn_jax.arrays.pictures import PALETTE, THINNEST, Coloured, middle
from adrnn_jax.vision.pictures import BLUE, Rgb

SIDE = 480  # pixels
PIVOTS = 24  # nodes, whose distances in hops place all the others
MOST_SPRINGS = 200  # nodes
FAINT, GREY = (205, 205, 205), (150, 150, 150)
RAMP = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])

Places = Float[np.ndarray, "nodes 2"]
Span = tuple[float, float]


def places(x: Any) -> Places | None:
    """Pivot MDS (Brandes and Pich, 2007), which suits any size. Springs then part a few nodes."""
    if not isinstance(x, Tables):
        return None
    count, rng = len(x.nodes), np.random.default_rng(0)
    joined = scipy.sparse.csr_array(
        (np.ones(len(x.senders)), (x.senders, x.receivers)), (count,) * 2
    )
    pivots = rng.permutation(count)[:PIVOTS]
    hops = scipy.sparse.csgraph.dijkstra(joined, False, pivots, unweighted=True).T
    squares = np.minimum(hops, 1 + hops[np.isfinite(hops)].max()) ** 2
    centred = squares - squares.mean(0) - squares.mean(1)[:, None] + squares.mean()
    found = np.linalg.svd(np.pad(centred, [(0, 0), (0, 2)]), full_matrices=False)[0]
    found = np.resize(found[:, :2], (count, 2)) + rng.normal(0, 0.1 / count, (count, 2))
    if count <= MOST_SPRINGS:
        import networkx as nx

        graph = nx.from_scipy_sparse_array(joined)
        found = np.array(
            [*nx.spring_layout(graph, pos=dict(enumerate(found)), weight=None, seed=0).values()]
        )
    return 0.04 + 0.92 * (found - found.min(0)) / np.maximum(np.ptp(found, axis=0), 1e-9)


def span(values: np.ndarray) -> Span:
    finite = values[abs(values) < 1e29]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)


def ramp(values: np.ndarray, within: Span) -> Coloured:
    """From violet to yellow. What is infinite, or is not graded, is grey."""
    shares = (np.float64(values) - within[0]) / (within[1] - within[0] or 1)
    colours = np.stack(
        [np.interp(np.nan_to_num(shares), np.linspace(0, 1, len(RAMP)), x) for x in RAMP.T], -1
    )
    return np.where((abs(values) < 1e29)[..., None], colours, GREY).astype(np.uint8)


def of_classes(places: np.ndarray) -> Coloured:
    return np.where((places < 0)[..., None], GREY, PALETTE[places % len(PALETTE)]).astype(np.uint8)


def of_input(layout: LinkLayout, x: Any) -> Coloured:
    """The first amount of each position, under any of its symbols but the commonest."""
    table = x.nodes if layout.is_graph else x
    colours = of_classes(np.zeros(table.shape[:-1], int))
    for i in [i for i, column in enumerate(layout.nodes) if not column.symbols][:1]:
        colours = ramp(table[..., i], span(table[..., i]))
    marks = (
        (i, code)
        for i, c in enumerate(layout.nodes)
        for code, share in zip(c.codes, c.shares, strict=True)
        if share < max(c.shares)
    )
    for number, (i, code) in enumerate(marks, 1):
        colours[table[..., i] == code] = PALETTE[number % len(PALETTE)]
    return colours


def drawn(
    layout: LinkLayout,
    x: Any,
    at: Places | None,
    colours: Coloured,
    *,
    of_edges: bool = False,
    pointers: np.ndarray | None = None,
) -> Rgb:
    if at is None:
        colours = (
            colours[None] if layout.axes == 1 else middle(colours) if layout.axes == 3 else colours
        )
        zoom = SIDE / max(colours.shape[:2])
        size = [max(THINNEST, int(side * (int(zoom) or zoom))) for side in colours.shape[1::-1]]
        return np.asarray(Image.fromarray(colours).resize(size, Image.Resampling.NEAREST))
    picture, points = Image.new("RGB", (2 * SIDE,) * 2, "white"), (2 * SIDE * at).tolist()
    pen, radius = ImageDraw.Draw(picture), float(np.clip(0.3 * SIDE / len(at) ** 0.5, 1, 18))
    width = max(1, round(radius / 3))
    lines = [(u, v, FAINT) for u, v in zip(x.senders, x.receivers, strict=True)]
    if of_edges:
        lines = [(u, v, tuple(c)) for (u, v, _), c in zip(lines, colours.tolist(), strict=True)]
        colours = of_input(layout, x)
    if pointers is not None:
        lines += [(u, v, BLUE) for u, v in enumerate(pointers.tolist()) if 0 <= v < len(at)]
    for u, v, colour in lines:
        pen.line([*points[u], *points[v]], colour, width if colour != FAINT else max(1, width // 3))
    for point, colour in zip(points, colours.tolist(), strict=True):
        pen.circle(point, radius, tuple(colour), (90, 90, 90) if radius > 4 else None)
    return np.asarray(picture.reduce(2))


def of_answer(layout: LinkLayout, x: Any, at: Places | None, y: np.ndarray, within: Span) -> Rgb:
    """Pointers are lines, and one label is not drawn."""
    if layout.answers == "pointers" or layout.one_label:
        return drawn(layout, x, at, of_input(layout, x), pointers=y if y.ndim else None)
    colours = of_classes(y) if layout.classes else ramp(y, within)
    return drawn(layout, x, at, colours, of_edges=layout.per == "edge")


def frames(layout: LinkLayout, x: Any, answers: Sequence[np.ndarray]) -> list[Rgb]:
    """In the colours of the last answer."""
    at = places(x)
    return [
        of_answer(layout, x, at, np.asarray(y), span(np.atleast_1d(answers[-1]))) for y in answers
    ]
