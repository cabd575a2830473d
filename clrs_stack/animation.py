"""A run step by step, with its stack beside it. Pillow draws it, since Matplotlib is slow."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from clrs_stack.graphs import Graph
from clrs_stack.networks.inference import SHOWN_FRAMES, Moment
from clrs_stack.pictures import BLUE, FONT, ORANGE, Label
from clrs_stack.spec import Spec

MOMENTS = 60
SIDE, LINE = 360, 24  # of the graph's picture, and of a line of text, in pixels
MOST_ON_RING = 40
FILLS = np.array([(255,) * 3, (153,) * 3, (40,) * 3, (86, 180, 233), (0, 158, 115)], np.uint8)


def _ring(
    graph: Graph, moment: Moment, names: list[str], font: ImageFont.FreeTypeFont
) -> Image.Image:
    """The nodes in index order, with the answer so far in blue and the pointers in orange."""
    margin = int(max(map(font.getlength, names))) + LINE
    image = Image.new("RGB", (SIDE + 2 * margin, SIDE + 2 * LINE), "white")
    draw, angles = ImageDraw.Draw(image), 2 * np.pi * np.arange(graph.n) / graph.n
    outward = np.stack([np.sin(angles), -np.cos(angles)], axis=1)
    places = np.array(image.size) / 2 + outward * (SIDE / 2 - LINE)
    for edge in graph.edges:
        draw.line(places[edge].ravel().tolist(), "#dddddd")
    for node in np.flatnonzero(moment.answer >= 0).tolist():
        draw.line(places[[node, moment.answer[node]]].ravel().tolist(), BLUE, 3)
    for node, (place, name) in enumerate(zip(places, names, strict=True)):
        rim = ORANGE if node in moment.pointers else BLUE if moment.answer[node] >= 0 else "black"
        fill = tuple(FILLS[moment.states[node] % len(FILLS)])
        draw.circle(place.tolist(), 8, fill, rim, 1 if rim == "black" else 3)
        anchor = "lm" if outward[node, 0] > -0.01 else "rm"
        draw.text((place + 16 * outward[node]).tolist(), name, "black", font, anchor)
    return image


def _cells(moment: Moment) -> Image.Image:
    """A large graph, with a cell in its state's colour for each node, row by row."""
    side = math.isqrt(len(moment.states) - 1) + 1
    states = np.pad(moment.states, (0, side**2 - len(moment.states))).reshape(side, side)
    return Image.fromarray(FILLS[states % len(FILLS)]).resize(
        (SIDE, SIDE), Image.Resampling.NEAREST
    )


def _bars(values: np.ndarray, moment: Moment) -> Image.Image:
    places = np.arange(SIDE) * len(values) // SIDE
    scaled = values / (abs(values).max() or 1)
    heights = 0.05 + 0.9 * (scaled - scaled.min()) / (np.ptp(scaled) or 1)
    filled = np.linspace(1, 0, SIDE)[:, None] <= heights[places]
    shades = filled * (1 + np.isin(places, moment.pointers))
    image = Image.fromarray(shades.astype(np.uint8))
    image.putpalette([*FILLS[0], *FILLS[1], *bytes.fromhex(ORANGE[1:])])
    return image


def _stack(spec: Spec, moment: Moment, label: Label) -> list[str]:
    """From the top down. The paper's network has vectors for frames, which name nothing."""
    if moment.frames.dtype.kind != "i":
        return ["…"] * len(moment.frames)
    titles = [f"{spec.pointers[i]}: " for i in spec.frame or ()] or [""] * moment.frames.shape[1]
    return [
        ", ".join(
            title + (label(x) if x >= 0 else "–") for title, x in zip(titles, row, strict=True)
        )
        for row in moment.frames[::-1].tolist()
    ]


def frames(spec: Spec, graph: Graph, moments: Sequence[Moment], label: Label) -> list[Image.Image]:
    font = ImageFont.truetype(FONT, 13)
    stacks = [_stack(spec, moment, str if spec.values else label) for moment in moments]
    wide = int(max([170, *(font.getlength(row) + 12 for rows in stacks for row in rows)]))
    made = []
    for moment, rows in zip(moments, stacks, strict=True):
        if graph.values is not None:
            left = _bars(graph.values[moment.answer] if spec.swaps else graph.values, moment)
        elif graph.n <= MOST_ON_RING:
            left = _ring(graph, moment, list(map(label, range(graph.n))), font)
        else:
            left = _cells(moment)
        x, height = left.width + LINE, max(left.height, LINE * (SHOWN_FRAMES + 3))
        image = Image.new("RGB", (x + wide + LINE, height), "white")
        image.paste(left)
        draw = ImageDraw.Draw(image)
        draw.text((x, 4), f"step {moment.step:,}\nstack depth {moment.depth:,}", "black", font)
        for i, row in enumerate(rows):
            y = height - LINE * (len(rows) - i) - 8
            draw.rectangle((x, y, x + wide, y + LINE), "white" if i else "#dcecf7", BLUE)
            draw.text((x + 6, y + LINE / 2), row, "black", font, "lm")
        made.append(image)
    return made


def gif(images: Sequence[Image.Image]) -> bytes:
    first, *rest = (image.quantize(32, Image.Quantize.FASTOCTREE) for image in images)
    packed, times = io.BytesIO(), [300] * len(rest) + [2000]
    first.save(packed, "GIF", save_all=True, append_images=rest, duration=times, loop=0)
    return packed.getvalue()
