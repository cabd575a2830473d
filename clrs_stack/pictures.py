"""Draw a search step by step, and the forest that it found."""

import io

import networkx as nx
import numpy as np
from jaxtyping import Int, UInt8
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from clrs_stack.graphs import Graph
from clrs_stack.traces import Answer

FILLS = np.array(["white", "#999999", "black"])
BLUE, ORANGE = "#0072B2", "#D55E00"
MOST_LABELS = 80
MOST_EDGES = 3000  # that are drawn

Rgb = UInt8[np.ndarray, "height width 3"]


def _axes(width: float, height: float) -> Axes:
    return Figure((width, height), dpi=120, layout="constrained").add_subplot()


def _pixels(axes: Axes) -> Rgb:
    canvas = FigureCanvasAgg(axes.figure)  # type: ignore[arg-type]
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def _links(answer: Answer) -> Int[np.ndarray, "links 2"]:
    nodes = np.arange(len(answer))
    return np.stack([answer, nodes], axis=1)[(answer >= 0) & (answer != nodes)]


def search_frame(graph: Graph, color: Int[np.ndarray, " nodes"], answer: Answer) -> Rgb:
    """The nodes on a ring in index order, with the links found so far in blue."""
    angles = 2 * np.pi * np.arange(graph.n) / graph.n
    places, axes = np.stack([np.sin(angles), np.cos(angles)], axis=1), _axes(2.5, 2.5)
    axes.add_collection(
        LineCollection(list(places[graph.edges[:MOST_EDGES]]), color="#dddddd", lw=0.4)
    )
    axes.add_collection(LineCollection(list(places[_links(answer)]), color=BLUE, lw=1))
    size = min(80, 1600 / graph.n)
    x, y = places.T
    axes.scatter(x, y, s=size, c=FILLS[color], edgecolors="black", linewidths=0.4, zorder=3)
    axes.set_axis_off()
    return _pixels(axes)


def depths(predicted: Int[np.ndarray, " steps"], true: Int[np.ndarray, " true_steps"]) -> Rgb:
    axes = _axes(5, 2.2)
    axes.plot(1 + np.arange(len(true)), true, color=ORANGE, lw=3, label="true")
    axes.plot(1 + np.arange(len(predicted)), predicted, "--", color=BLUE, label="predicted")
    axes.set(xlabel="step", ylabel="stack depth")
    axes.legend(frameon=False)
    return _pixels(axes)


def forest(answer: Answer, names: list[str]) -> bytes:
    """A PNG with each node one row below the node that it points to."""
    tree = nx.empty_graph(len(answer), nx.DiGraph)
    tree.add_edges_from(_links(answer).tolist())
    roots = [node for node in tree if not tree.in_degree(node)]
    tree.add_edges_from((-1, node) for node in [*roots, *tree])  # a wrong answer may hold cycles
    places, column, previous = np.zeros((len(answer), 2)), -1, None
    for above, node in nx.dfs_edges(tree, -1):
        column += above != previous
        places[node], previous = (column, places[above, 1] - 1 if above >= 0 else 0), node
    axes = _axes(*np.clip(np.ptp(places, axis=0) * [0.9, 0.5] + 1.5, 2, 14))
    axes.add_collection(LineCollection(list(places[_links(answer)]), color=BLUE))
    axes.scatter(places[:, 0], places[:, 1], s=4, color="black")
    if len(names) <= MOST_LABELS:
        box = {"boxstyle": "round", "facecolor": "white"}
        for (x, y), name in zip(places, names, strict=True):
            axes.text(x, y, name[:24], ha="center", va="center", size=8, bbox=box, parse_math=False)
    axes.set(xlim=(-0.7, column + 0.7), ylim=(places[:, 1].min() - 0.7, 0.7))
    axes.set_axis_off()
    packed = io.BytesIO()
    FigureCanvasAgg(axes.figure).print_png(packed)  # type: ignore[arg-type]
    return packed.getvalue()
