"""A run step by step, with its stack beside it. Pillow draws it, since Matplotlib is slow."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from clrs_stack.graphs import Graph
from clrs_stack.networks.inference import SHOWN_FRAMES, Moment
from clrs_stack.pictures import BLUE, FONT, ORANGE, Label
from clrs_stack.spec import Spec, apart

MOMENTS, MILLISECONDS = 60, 300  # frames, and how long each is shown
SIDE, LINE = 360, 24  # of the graph's picture, and of a line of text, in pixels
RADIUS, HEAD = 8, 12  # of a node, and the length of an arrow's head
EDGE = "#bbbbbb"
MOST_ON_RING = 40
FILLS = np.array([(255,) * 3, (153,) * 3, (40,) * 3, (86, 180, 233), (0, 158, 115)], np.uint8)


def _arrow(
    draw: ImageDraw.ImageDraw, ends: np.ndarray, colour: str, width: int, headed: bool
) -> None:
    draw.line(ends.ravel().tolist(), colour, width)
    if headed and (length := np.linalg.norm(along := ends[1] - ends[0])):
        along = along / length
        tip, across = ends[1] - RADIUS * along, along[::-1] * [1, -1] * HEAD / 3
        corners = tip, tip - HEAD * along + across, tip - HEAD * along - across
        draw.polygon(np.ravel(corners).tolist(), colour)


def _ring(
    graph: Graph, moment: Moment, names: list[str], font: ImageFont.FreeTypeFont
) -> Image.Image:
    """The nodes in index order, with the answer so far in blue and the pointers in orange."""
    margin = int(max(map(font.getlength, names))) + LINE
    image = Image.new("RGB", (SIDE + 2 * margin, SIDE + 2 * LINE), "white")
    draw, angles = ImageDraw.Draw(image), 2 * np.pi * np.arange(graph.n) / graph.n
    outward = np.stack([np.sin(angles), -np.cos(angles)], axis=1)
    places = np.array(image.size) / 2 + outward * (SIDE / 2 - LINE)
    answer = moment.written[0] if moment.written else np.full(graph.n, -1)
    edges = set(map(tuple, graph.edges.tolist()))
    directed = any((b, a) not in edges for a, b in edges)
    for edge in graph.edges:
        _arrow(draw, places[edge], EDGE, 1, directed)
    for node in np.flatnonzero(answer >= 0).tolist():
        # A head always shows an edge of the graph, and so never which way the answer points.
        for a, b in itertools.permutations((node, int(answer[node]))):
            _arrow(draw, places[[a, b]], BLUE, 3, directed and (a, b) in edges)
    for node, (place, name) in enumerate(zip(places, names, strict=True)):
        named = node in moment.snapshot.pointers
        rim = ORANGE if named else BLUE if answer[node] >= 0 else "black"
        _disc(draw, place.tolist(), moment.snapshot.states[node], rim)
        anchor = "lm" if outward[node, 0] > -0.01 else "rm"
        draw.text((place + 2 * RADIUS * outward[node]).tolist(), name, "black", font, anchor)
    return image


def _disc(draw: ImageDraw.ImageDraw, centre: Sequence[float], state: int, rim: str) -> None:
    draw.circle(centre, RADIUS, tuple(FILLS[state % len(FILLS)]), rim, 1 if rim == "black" else 3)


def _cells(moment: Moment) -> Image.Image:
    """A large graph, with a cell in its state's colour for each node, row by row."""
    states = moment.snapshot.states
    side = math.isqrt(len(states) - 1) + 1
    states = np.pad(states, (0, side**2 - len(states))).reshape(side, side)
    return Image.fromarray(FILLS[states % len(FILLS)]).resize(
        (SIDE, SIDE), Image.Resampling.NEAREST
    )


def _bars(values: np.ndarray, moment: Moment) -> Image.Image:
    places = np.arange(SIDE) * len(values) // SIDE
    scaled = values / (abs(values).max() or 1)
    heights = 0.05 + 0.9 * (scaled - scaled.min()) / (np.ptp(scaled) or 1)
    filled = np.linspace(1, 0, SIDE)[:, None] <= heights[places]
    shades = filled * (1 + np.isin(places, moment.snapshot.pointers))
    image = Image.fromarray(shades.astype(np.uint8))
    image.putpalette([*FILLS[0], *FILLS[1], *bytes.fromhex(ORANGE[1:])])
    return image


def _stack(spec: Spec, moment: Moment, label: Label) -> list[str]:
    """From the top down. The paper's network has vectors for frames, which name nothing."""
    if moment.frames.dtype.kind != "i":
        return ["…"] * len(moment.frames)
    classes = [(name, spec.graph_classes[name]) for name in spec.frame_classes]
    slots = moment.frames.shape[1] - len(classes)
    titles = [f"{spec.pointers[i]}: " for i in spec.frame or ()] or [""] * slots

    def words(frame: list[int]) -> Iterator[str]:
        for title, node in zip(titles, frame[:slots], strict=True):
            yield title + (label(node) if node >= 0 else "–")
        for (name, row), x in zip(classes, frame[slots:], strict=True):
            yield f"{name}: {row.names[x] if row.names else x}"

    return [", ".join(words(frame)) for frame in moment.frames[::-1].tolist()]


def _meanings(spec: Spec, graph: Graph) -> Iterator[tuple[int, str, str]]:
    """For the key: each disc's state, its rim, and what it means."""
    if graph.values is None and spec.states > 1:
        for fill in range(min(spec.states, len(FILLS))):
            alike = (apart(spec.node_classes, x) for x in range(fill, spec.states, len(FILLS)))
            yield fill, "black", " or ".join(_in_words(spec, classes) for classes in alike)[:80]
    if graph.values is not None or graph.n <= MOST_ON_RING:
        yield 0, ORANGE, "named by a pointer"
    if graph.values is None and graph.n <= MOST_ON_RING and spec.written:
        yield 0, BLUE, f"written to {spec.written[0].name}"


def _in_words(spec: Spec, classes: dict[str, int]) -> str:
    pairs = ((name, spec.node_classes[name].names, x) for name, x in classes.items())
    return ", ".join(names[x] if names else f"{name} {x}" for name, names, x in pairs)


def _key(spec: Spec, graph: Graph, width: int, font: ImageFont.FreeTypeFont) -> Image.Image:
    entries, x, y = [], 0.0, 0
    for state, rim, text in _meanings(spec, graph):
        wide = font.getlength(text) + 2 * LINE
        x, y = (0, y + LINE) if x and x + wide > width else (x, y)
        entries.append((x + LINE / 2, y + LINE, state, rim, text))
        x += wide
    image = Image.new("RGB", (width, y + 2 * LINE), "white")
    draw = ImageDraw.Draw(image)
    for x, y, state, rim, text in entries:
        _disc(draw, (x, y), state, rim)
        draw.text((x + 2 * RADIUS, y), text, "black", font, "lm")
    return image


def draw_stack(
    draw: ImageDraw.ImageDraw,
    rows: Sequence[str],
    x: int,
    bottom: int,
    width: int,
    font: ImageFont.FreeTypeFont,
) -> None:
    """A box for each frame, from the top down."""
    for i, row in enumerate(rows):
        y = bottom - LINE * (len(rows) - i) - 8
        draw.rectangle((x, y, x + width, y + LINE), "white" if i else "#dcecf7", BLUE)
        draw.text((x + 6, y + LINE / 2), row, "black", font, "lm")


def frames(spec: Spec, graph: Graph, moments: Sequence[Moment], label: Label) -> list[Image.Image]:
    font = ImageFont.truetype(FONT, 13)
    stacks = [_stack(spec, moment, str if spec.values else label) for moment in moments]
    wide = int(max([170, *(font.getlength(row) + 12 for rows in stacks for row in rows)]))
    made: list[Image.Image] = []
    for moment, rows in zip(moments, stacks, strict=True):
        if graph.values is not None:
            left = _bars(graph.values[moment.written[0]] if spec.swaps else graph.values, moment)
        elif graph.n <= MOST_ON_RING:
            left = _ring(graph, moment, list(map(label, range(graph.n))), font)
        else:
            left = _cells(moment)
        x, height = left.width + LINE, max(left.height, LINE * (SHOWN_FRAMES + 3))
        if not made:
            key = _key(spec, graph, x + wide + LINE, font)
        image = Image.new("RGB", (key.width, height + key.height), "white")
        image.paste(left)
        image.paste(key, (0, height))
        draw = ImageDraw.Draw(image)
        draw.text((x, 4), f"step {moment.step:,}\nstack depth {moment.depth:,}", "black", font)
        draw_stack(draw, rows, x, height, wide, font)
        made.append(image)
    return made
