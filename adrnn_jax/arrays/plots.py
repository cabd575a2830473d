"""Matplotlib figures of inputs, answers and hidden states, in the colours of `pictures`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from adrnn_jax.arrays.layout import Layout
from adrnn_jax.arrays.pictures import Coloured, Input, coloured, levels, middle, shaded
from adrnn_jax.supervised.examples import UNGRADED
from adrnn_jax.supervised.plots import Figure

Classes = Int[np.ndarray, "*positions"]  # as indices into `layout.classes`; one label has no axes
Marked = Bool[np.ndarray, "*positions"]
Key = dict[str, tuple[int, int, int] | Coloured]  # the colours of a legend, by name

RED, GREY, WHITE, BLACK = (215, 25, 40), (150, 150, 150), (255, 255, 255), (0, 0, 0)
WIDTH = 10  # inches
LONGEST = {1: 512, 2: 128}  # side of a row and of a grid at which a position can still be seen
MOST_CHANNELS, MOST_IN_LEGEND, MOST_RINGS, MOST_STEPS = 3, 16, 12, 8


class Panel(NamedTuple):
    name: str
    pixels: Coloured
    notable: Marked | None = None  # ringed, if they are so few and small as to be missed


def _inputs(layout: Layout, x: Input) -> list[Panel]:
    """Floats have a panel for each of their first channels."""
    if layout.symbols:
        symbols, counts = np.unique(x, return_counts=True)
        return [Panel("input", coloured(layout, x), np.isin(x, symbols[counts <= 2]))]
    shades, count = np.moveaxis(shaded(levels(layout, x)), -2, 0), x.shape[-1]
    names = [f"input {i + 1} of {count}" for i in range(count)] if count > 1 else ["input"]
    return list(map(Panel, names[:MOST_CHANNELS], shades))


def _classes(layout: Layout, name: str, y: Classes) -> Panel:
    pixels = coloured(layout, np.take(layout.classes, y))
    pixels[y == UNGRADED] = GREY
    return Panel(name, pixels)


def _in_red(name: str, marked: Marked) -> Panel:
    return Panel(name, np.where(marked[..., None], RED, WHITE).astype(np.uint8), marked)


def _spread(count: int, most: int) -> Int[np.ndarray, " chosen"]:
    """Indices at even intervals, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _legend(figure: Figure, layout: Layout, classes: bool, more: Key) -> None:
    numbers = np.unique([*(layout.symbols or ()), *(layout.classes if classes else ())])
    key: Key = {
        **({} if layout.symbols else {"low input": BLACK, "high input": WHITE}),
        **{str(n): coloured(layout, n) for n in numbers[_spread(len(numbers), MOST_IN_LEGEND)]},
        **more,
    }
    patches = [Patch(fc=np.divide(x, 255), ec="0.4", lw=0.5, label=name) for name, x in key.items()]
    columns = min(len(key), int(figure.get_figwidth()))
    figure.legend(handles=patches, loc="outside upper right", ncols=columns, frameon=False)


def _show(axes: Axes, panels: Sequence[Panel], corner: Sequence[int] = (0, 0)) -> None:
    """One grid, or rows one under another. `corner` is the index of the first position."""
    rows = panels[0].pixels.ndim == 2
    pixels = np.stack([panel.pixels for panel in panels]) if rows else panels[0].pixels
    (height, width), top, left = pixels.shape[:2], 0 if rows else corner[0], corner[-1]
    extent = left - 0.5, left + width - 0.5, top + height - 0.5, top - 0.5
    axes.imshow(pixels, interpolation="none", extent=extent, aspect="auto" if rows else "equal")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    axes.tick_params(labelsize=8)
    axes.spines[:].set(color="0.7", zorder=0)  # or the frame would hide the outermost positions
    if rows:
        axes.set_yticks(range(height), [panel.name for panel in panels], fontsize=9)
        axes.hlines(np.arange(1, height) - 0.5, *extent[:2], "white", lw=3)
    else:
        axes.set_title(panels[0].name, fontsize=9)
    for row, (_, colours, notable) in enumerate(panels):
        small = max(height, width) > LONGEST[2 - rows] / 3
        if small and notable is not None and 0 < notable.sum() <= MOST_RINGS:
            y, x = np.nonzero(np.atleast_2d(notable))
            rings = {"fc": "none", "ec": colours[notable] / 255, "lw": 1.5, "clip_on": False}
            axes.scatter(x + left, y + top + row, 90, **rings)


def _example(
    place: SubFigure, title: str, panels: Sequence[Panel], corner: Sequence[int] = (0, 0)
) -> None:
    place.suptitle(title, fontsize=10, fontweight="bold")
    if panels[0].pixels.ndim == 2:
        _show(place.add_subplot(xlabel="position"), panels, corner)
        return
    row = place.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, panel in zip(row, panels, strict=True):
        _show(axes, [panel], corner)
        axes.set_xlabel("column", fontsize=8)
    row[0].set_ylabel("row", fontsize=8)


def _aspect(grid: Panel) -> float:
    return float(np.clip(grid.pixels.shape[0] / grid.pixels.shape[1], 0.3, 2))


def _places(examples: int, panels: Sequence[Panel]) -> tuple[Figure, list[SubFigure]]:
    """Room for examples with panels like these. Lone grids stand side by side."""
    if panels[0].pixels.ndim == 2:
        columns, width, height = 1, float(WIDTH), 0.9 + 0.25 * len(panels)
    else:
        columns = min(examples, 4) if len(panels) == 1 else 1
        width = min(WIDTH, 3.4 * (across := columns * len(panels)))
        # With room to spare, since the layout cuts off the labels of square axes that just fit.
        height = 1.2 + 0.9 * _aspect(panels[0]) * width / across
    rows = -(-examples // columns)
    figure = Figure((width, rows * height + 0.4), layout="constrained")
    return figure, list(figure.subfigures(rows, columns, squeeze=False).flat)


def _window(wrong: Marked, sides: Sequence[int]) -> tuple[slice, ...]:
    """As much of an example as can be seen, around its first wrong position."""
    most = LONGEST[len(sides)]
    first = np.unravel_index(wrong.argmax(), sides)
    starts = np.maximum(np.minimum(np.subtract(first, most // 2), np.subtract(sides, most)), 0)
    return tuple(slice(start, start + most) for start in starts.tolist())


def compare(
    layout: Layout, xs: Sequence[Input], truths: Sequence[Classes], answers: Sequence[Classes]
) -> Figure:
    """Draw each example's input, truth, answer and wrong positions. A large one is cropped."""
    if layout.axes == 3:
        return compare(
            layout._replace(axes=2), *(list(map(middle, x)) for x in (xs, truths, answers))
        )
    examples = []
    more: Key = {}
    for number, (x, truth, answer) in enumerate(zip(xs, truths, answers, strict=True), 1):
        sides, graded = x.shape[: layout.axes], truth != UNGRADED
        wrong = np.asarray(graded & (truth != answer))
        window = _window(wrong, sides)
        panels = _inputs(layout, x[window])
        if layout.one_label:
            outcome = f"truth {layout.classes[int(truth)]}, answer {layout.classes[int(answer)]}"
            outcome = f"{'wrong' if wrong else 'right'}\n{outcome}"
        else:
            outcome = f"{wrong.sum():,} of {graded.sum():,} positions wrong"
            errors = _in_red("wrong", wrong[window])
            errors.pixels[~graded[window]] = GREY
            pairs = ("truth", truth), ("answer", answer)
            panels += [*(_classes(layout, name, y[window]) for name, y in pairs), errors]
            more["wrong"] = RED
            if not graded.all():
                more["not graded"] = GREY
        if max(sides) > LONGEST[layout.axes]:
            outcome += f" (cropped from {' × '.join(map(str, sides))})"
        examples.append((f"Example {number}: {outcome}", panels, [part.start for part in window]))
    figure, places = _places(len(examples), panels)
    for place, example in zip(places, examples, strict=False):
        _example(place, *example)
    _legend(figure, layout, not layout.one_label, more)
    return figure


def plot_answer(layout: Layout, x: Input, answer: Classes, doubt: Marked) -> Figure:
    """Draw one input, its answer and, if there are any, the positions in doubt."""
    if layout.axes == 3:
        return plot_answer(layout._replace(axes=2), middle(x), middle(answer), middle(doubt))
    panels, doubt = _inputs(layout, x), np.asarray(doubt)
    more: Key = {}
    if layout.one_label:
        title = f"The answer is {layout.classes[int(answer)]}" + ", in doubt" * bool(doubt.any())
    else:
        title = f"The answer, with {doubt.sum():,} of {answer.size:,} positions in doubt"
        title = title if doubt.any() else "The answer"
        panels.append(_classes(layout, "answer", answer))
    if doubt.ndim and doubt.any():
        panels.append(_in_red("in doubt", doubt))
        more["in doubt"] = RED
    figure, (place,) = _places(1, panels)
    _example(place, title, panels)
    _legend(figure, layout, not layout.one_label, more)
    return figure


def plot_states(
    layout: Layout,
    x: Input,
    steps: Sequence[int],
    states: Float[np.ndarray, "steps *positions channels"],
) -> Figure:
    """Draw the input, and under it each hidden channel that is not constant, on its own scale.

    A grid's channel is a row of up to eight steps. A row's is a diagram of space and time.
    """
    if layout.axes == 3:
        return plot_states(layout._replace(axes=2), middle(x), steps, middle(states.swapaxes(0, 1)))
    channels = {i: c for i, c in enumerate(np.moveaxis(states, -1, 0)) if (c != c.flat[0]).any()}
    inputs, shown = _inputs(layout, x), _spread(len(steps), MOST_STEPS)
    labels = [str(steps[i]) for i in shown]
    if layout.axes == 1:
        columns, top, height = min(max(len(channels), 1), 3), 0.25 * len(inputs), 2.0
    else:
        columns, top, height = 1, 2.0, 0.1 + _aspect(inputs[0]) * min(2, 0.85 * WIDTH / len(shown))
    heights = [top, *[height] * -(-len(channels) // columns)]
    figure = Figure((WIDTH, sum(heights) + 1.5), layout="constrained")
    title = "The hidden channels, step by step" if channels else "Every hidden channel is constant"
    figure.suptitle(title, x=0.01, ha="left", fontsize=10, fontweight="bold")
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    if layout.axes == 1:  # over each column, so that the positions line up
        for column in range(columns):
            _show(figure.add_subplot(grid[0, column]), inputs)
    else:
        row = grid[0].subgridspec(1, len(inputs))
        for column, panel in enumerate(inputs):
            _show(figure.add_subplot(row[column]), [panel])
    for place, (number, values) in enumerate(channels.items(), columns):
        axes = figure.add_subplot(grid[place])
        if layout.axes == 1:
            image = axes.imshow(values, interpolation="none", aspect="auto")
            axes.set_yticks(shown, labels)
            axes.set(xlabel="position", ylabel="step")
            axes.set_title(f"channel {number}", fontsize=9)
        else:  # as one image, since a hundred axes take seconds to lay out
            width, gap = x.shape[1], 1 + x.shape[1] // 20
            spaced = np.pad(values[shown], [(0, 0), (0, 0), (0, gap)], constant_values=np.nan)
            image = axes.imshow(np.hstack(list(spaced))[:, :-gap], interpolation="none")
            axes.set(yticks=[], ylabel=f"channel {number}", frame_on=False)
            middles = (width + gap) * np.arange(len(shown)) + (width - 1) / 2
            axes.set_xticks(middles, [f"step {label}" for label in labels])
            axes.tick_params(length=0, labelbottom=False, labeltop=place == 1)
        axes.tick_params(labelsize=8)
        bar = axes.inset_axes((1.01, 0.05, 0.012 * columns, 0.9))
        figure.colorbar(image, bar).ax.tick_params(labelsize=7)
    _legend(figure, layout, False, {})
    return figure
