"""Draw the forest that a search found, and the depth of its stack."""

import functools
import io
import itertools
import logging
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import networkx as nx
import numpy as np
from jaxtyping import Int, UInt8
from matplotlib.ft2font import FT2Font

from clrs_stack.traces import Answer, Names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

log = logging.getLogger("adrnn")
BLUE, ORANGE = "#0072B2", "#D55E00"
FONT = str(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
LONGEST_LABEL = 32
MOST_LABELS = 80
MOST_DRAWN = 5000  # nodes of a forest

Rgb = UInt8[np.ndarray, "height width 3"]
Label = Callable[[int], str]


def labeller(names: Names) -> Label:
    """A node's name if it can be drawn whole, or else its number, with one warning."""
    font = FT2Font(FONT)

    def drawable(letter: str) -> bool:  # a script from right to left would come out backwards
        backwards = unicodedata.bidirectional(letter) in ("R", "AL")
        return letter.isprintable() and not backwards and font.get_char_index(ord(letter)) > 0

    @functools.cache
    def warn() -> None:
        log.warning("some names cannot be drawn whole; pictures number them, from #1, in order")

    def label(node: int) -> str:
        if len(name := str(names[node])) <= LONGEST_LABEL and all(map(drawable, name)):
            return name
        warn()
        return f"#{node + 1}"

    return label


def _axes(width: float, height: float) -> "Axes":
    # These load slowly, and an animation needs none of them.
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure((width, height), dpi=120, layout="constrained")
    return FigureCanvasAgg(figure).figure.add_subplot()


def _pixels(axes: "Axes") -> Rgb:
    canvas: Any = axes.figure.canvas
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def _links(answer: Answer) -> Int[np.ndarray, "links 2"]:
    nodes = np.arange(len(answer))
    return np.stack([answer, nodes], axis=1)[(answer >= 0) & (answer != nodes)]


def depths(predicted: Mapping[int, int], true: Sequence[int]) -> Rgb:
    axes = _axes(5, 2.2)
    axes.plot(1 + np.arange(len(true)), true, color=ORANGE, lw=3, label="true")
    axes.plot(list(predicted), list(predicted.values()), "--", color=BLUE, label="predicted")
    axes.set(xlabel="step", ylabel="stack depth")
    axes.legend(frameon=False)
    return _pixels(axes)


def forest(answer: Answer, label: Label) -> bytes:
    """A PNG with each node one row below the node that it points to, or of a large one's start."""
    tree = nx.empty_graph(len(answer), nx.DiGraph)
    tree.add_edges_from(_links(answer).tolist())
    roots = np.flatnonzero((answer < 0) | (answer == np.arange(len(answer)))).tolist()
    places: dict[int, tuple[int, int]] = {}
    column, previous = -1, None
    for root in [*roots, *tree]:  # a wrong answer may hold cycles
        steps = [] if root in places else itertools.chain([(-1, root)], nx.dfs_edges(tree, root))
        for above, node in itertools.islice(steps, MOST_DRAWN - len(places)):
            if node not in places:
                column += above != previous
                places[node], previous = (column, places[above][1] - 1 if above >= 0 else 0), node
        if len(places) == MOST_DRAWN:
            break
    points = np.array(list(places.values()))
    labels = list(map(label, places)) if len(answer) <= MOST_LABELS else []
    pitch = max([0.9, *(0.11 * len(text) + 0.2 for text in labels)])  # inches, so that none overlap
    size = (np.ptp(points, axis=0) + 1.4) * [pitch, 0.5]
    axes = _axes(*np.clip(size, 2, 250 if labels else 14))
    links = [(places[answer[node]], xy) for node, xy in places.items() if answer[node] in places]
    axes.add_collection(matplotlib.collections.LineCollection(links, color=BLUE))
    axes.scatter(points[:, 0], points[:, 1], s=4, color="black")
    box = {"boxstyle": "round", "facecolor": "white"}
    for (x, y), text in zip(points, labels, strict=False):
        axes.text(x, y, text, ha="center", va="center", size=8, bbox=box, parse_math=False)
    axes.set(xlim=(-0.7, column + 0.7), ylim=(points[:, 1].min() - 0.7, 0.7))
    if len(places) < len(answer):
        axes.set_title(f"the first {len(places):,} of {len(answer):,} nodes")
    axes.set_axis_off()
    packed = io.BytesIO()
    axes.figure.canvas.print_png(packed)  # type: ignore[attr-defined]
    return packed.getvalue()
