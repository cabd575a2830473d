"""A line as it is read, with the stack that the network found beside it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from clrs_stack.animation import LINE, MOMENTS, draw_stack
from clrs_stack.pictures import BLUE, FONT, ORANGE
from clrs_stack.stack import NOOP, POP, PUSH

COLOURS = {PUSH: BLUE, POP: ORANGE, NOOP: "black"}
NAMES = {PUSH: "push", POP: "pop", NOOP: "neither"}
TEXT, STACK = 440, 220  # widths, in pixels
ROWS, FRAMES, RECALLED = 8, 9, 4  # rows of text; frames shown; tokens in the label of a frame
GAP, MOST_LETTERS = 8, 12


class Moment(NamedTuple):
    step: int
    depth: int
    pushed_at: list[int]  # the steps that pushed the top frames, the newest first


def moments(operations: Sequence[int], count: int = MOMENTS) -> Iterator[Moment]:
    shown, stack = set(np.linspace(0, len(operations) - 1, count).round().tolist()), []
    for step, operation in enumerate(operations):
        if operation == PUSH:
            stack.append(step)
        elif operation == POP and stack:
            stack.pop()
        if step in shown:
            yield Moment(step, len(stack), stack[: -FRAMES - 1 : -1])


def _places(tokens: Sequence[str], font: ImageFont.FreeTypeFont) -> np.ndarray:
    """The x and the row of each token, in lines that wrap."""
    widths, places, x, row = {x: font.getlength(x) + GAP for x in set(tokens)}, [], GAP, 0
    for token in tokens:
        x, row = (GAP, row + 1) if x + widths[token] > TEXT else (x, row)
        places.append((x, row))
        x += int(widths[token])
    return np.array(places)


def frames(
    tokens: Sequence[str], operations: Sequence[int], guesses: Sequence[str], count: int = MOMENTS
) -> list[Image.Image]:
    """`guesses` are what the head reads from the state after each token."""
    font, tokens = ImageFont.truetype(FONT, 13), [x[:MOST_LETTERS] for x in tokens]
    places, made = _places(tokens, font), []
    for step, depth, pushed_at in moments(operations, count):
        image = Image.new("RGB", (TEXT + STACK + 2 * LINE, LINE * (FRAMES + 3)), "white")
        draw, top = ImageDraw.Draw(image), places[step, 1] // ROWS * ROWS
        for i in range(*np.searchsorted(places[:, 1], [top, top + ROWS])):
            at = int(places[i, 0]), LINE * int(places[i, 1] - top + 2.5)
            if i == step:
                draw.rectangle(draw.textbbox(at, tokens[i], font), "#ffe9a8", "#ffe9a8", 3)
            draw.text(at, tokens[i], COLOURS[operations[i]] if i <= step else "#bbbbbb", font)
        said = f"step {step + 1:,}\nthe state reads as {guesses[step][:MOST_LETTERS]}"
        draw.text((GAP, 4), said, "black", font)
        for i, operation in enumerate(NAMES):
            at = GAP + 3 * LINE * i, image.height - LINE
            draw.text(at, NAMES[operation], COLOURS[operation], font)
        title = f"stack depth {depth:,}\neach frame is the state after:"
        draw.text((TEXT + LINE, 4), title, "black", font)
        labels = [" ".join(tokens[max(i - RECALLED, 0) : i])[-28:] or "nothing" for i in pushed_at]
        draw_stack(draw, labels, TEXT + LINE, image.height, STACK, font)
        made.append(image)
    return made
