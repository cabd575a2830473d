"""The figures of `arrays.plots`, for graphs and for numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import Patch

from adrnn_jax.arrays.links import pictures
from adrnn_jax.arrays.links.layout import LinkLayout
from adrnn_jax.arrays.links.pictures import GREY, Places, Span
from adrnn_jax.arrays.plots import MOST_STEPS, RED, WHITE, WIDTH
from adrnn_jax.supervised.plots import Figure
from adrnn_jax.vision.pictures import BLUE, Rgb

Row = tuple[str, dict[str, Rgb], Span | None]  # a title, pictures by name, and the numbers' range


def _figure(rows: Sequence[Row], key: dict[str, Any]) -> Figure:
    columns, (height, width, _) = len(rows[0][1]), next(iter(rows[0][1].values())).shape
    side = min(3.4, WIDTH / columns)
    figure = Figure(
        (side * columns, 0.5 + len(rows) * (0.6 + side * height / width)), layout="constrained"
    )
    places = figure.subfigures(len(rows), squeeze=False).flat
    for place, (title, panels, within) in zip(places, rows, strict=True):
        place.suptitle(title, fontsize=10, fontweight="bold")
        row = place.subplots(1, columns, squeeze=False)[0]
        for axes, (name, pixels) in zip(row, panels.items(), strict=True):
            axes.imshow(pixels)
            axes.set_title(name, fontsize=9)
            axes.set(xticks=[], yticks=[])
        if within:
            colours = LinearSegmentedColormap.from_list("ramp", pictures.RAMP / 255)
            place.colorbar(ScalarMappable(Normalize(*within), colours), ax=row, shrink=0.8)
    patches = [Patch(fc=np.divide(x, 255), ec="0.4", lw=0.5, label=name) for name, x in key.items()]
    figure.legend(handles=patches, loc="outside upper right", ncols=6, frameon=False)
    return figure


def _key(layout: LinkLayout, red: str) -> dict[str, Any]:
    colours = pictures.of_classes(np.arange(len(layout.classes)))
    classes = {} if layout.one_label else dict(zip(map(str, layout.classes), colours, strict=True))
    own = {
        "classes": classes,
        "numbers": {"infinite, or not graded": GREY},
        "pointers": {"pointer": BLUE},
    }
    return own[layout.answers] | {red: RED}  # type: ignore[operator]


def _in_red(layout: LinkLayout, x: Any, at: Places | None, marked: np.ndarray) -> Rgb:
    marked = marked if marked.ndim else np.full(x.shape, marked)
    colours = np.where(marked[..., None], RED, WHITE).astype(np.uint8)
    return pictures.drawn(layout, x, at, colours, of_edges=layout.per == "edge")


def _row(
    layout: LinkLayout, x: Any, title: str, answers: dict[str, Any], red: dict[str, Any]
) -> Row:
    at, within = pictures.places(x), pictures.span(np.atleast_1d(next(iter(answers.values()))))
    panels = {"input": pictures.drawn(layout, x, at, pictures.of_input(layout, x))}
    if layout.one_label:
        title += "".join(f"; {name} {layout.classes[y]}" for name, y in answers.items())
    else:
        panels |= {
            name: pictures.of_answer(layout, x, at, y, within) for name, y in answers.items()
        }
    panels |= {name: _in_red(layout, x, at, np.asarray(marked)) for name, marked in red.items()}
    return title, panels, within if layout.answers == "numbers" else None


def compare(layout: LinkLayout, xs: Sequence, truths: Sequence, answers: Sequence) -> Figure:
    rows = []
    for number, (x, truth, answer) in enumerate(zip(xs, truths, answers, strict=True), 1):
        wrong = layout.graded(truth) & ~layout.right(answer, truth)
        title = f"Example {number}: {np.sum(wrong):,} of {np.size(wrong):,} wrong"
        rows.append(_row(layout, x, title, {"truth": truth, "answer": answer}, {"wrong": wrong}))
    return _figure(rows, _key(layout, "wrong"))


def plot_answer(layout: LinkLayout, x: Any, answer: np.ndarray, doubt: np.ndarray) -> Figure:
    red = {"in doubt": doubt} if doubt.any() else {}
    return _figure(
        [_row(layout, x, "The answer", {"answer": answer}, red)], _key(layout, "in doubt")
    )


def plot_states(layout: LinkLayout, x: Any, steps: Sequence[int], states: np.ndarray) -> Figure:
    at, rows = pictures.places(x), []
    shown = np.unique(np.linspace(0, len(steps) - 1, MOST_STEPS).round().astype(int))
    for number, values in enumerate(np.moveaxis(states, -1, 0)):
        if (values != values.flat[0]).any() or (not rows and number == states.shape[-1] - 1):
            colours = pictures.ramp(values, within := pictures.span(values))
            if layout.axes == 1 and at is None:
                panels = {"positions across, and steps down": colours}
            else:
                panels = {
                    f"step {steps[i]}": pictures.drawn(layout, x, at, colours[i]) for i in shown
                }
            rows.append((f"channel {number}", panels, within))
    return _figure(rows, {"infinite": GREY})
