"""The report's plots, after Figures 3 to 6 of Veerabadran et al. (2023).

Series differ in marker and dash as well as in colour, which is from Okabe and Ito's palette.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter
from scipy.stats import spearmanr

from adrnn_jax.harness.report.runs import Group
from adrnn_jax.harness.store.logs import validation_sets

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vP*X<>"
DASHES = ("-", "--", "-.", ":")


def _style(i: int, **changes: Any) -> dict[str, Any]:
    own = {"color": COLOURS[i % 7], "marker": MARKERS[i % 10], "linestyle": DASHES[i % 4], "ms": 4}
    return own | changes


def _panels(count: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(
        (10 if count > 1 else 8, 3.6 * rows if count == 1 else 3 * rows),
        dpi=110,
        layout="constrained",
    )
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _plain_logs(figure: Figure) -> None:
    """The default labels of a log axis are mathematics, which is turned off."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if axis.get_scale() == "log":
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(LogFormatter())


def _legend(figure: Figure) -> None:
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    handles = {label: handle for handle, label in itertools.chain(*pairs)}
    figure.legend(handles.values(), handles, loc="outside right upper", fontsize=8, frameon=False)


def _learning(groups: Sequence[Group]) -> Figure:
    lines = [line for group in groups for line in group.runs[0].metrics[:1]]
    names = [name for name in ("loss", "accuracy") if any(name in line for line in lines)]
    figure, panels = _panels(len(names) or 1)
    for axes, name in zip(panels, names, strict=False):
        for i, group in enumerate(groups):
            for run in group.runs:
                points = [(line["step"], line[name]) for line in run.metrics if name in line]
                axes.plot(
                    *zip(*points, strict=True), **_style(i), markevery=0.2, lw=1, label=group.label
                )
        scale = "log" if name == "loss" else "linear"
        axes.set(xlabel="training step", ylabel=f"training {name}", yscale=scale)
    return figure


def _scale(group: Group, key: str) -> float:
    return 100 if group.is_share(key) else 1


def _validation(groups: Sequence[Group]) -> Figure | None:
    """A panel for each set, and a line for each run."""
    key = groups[0].metric
    curves: dict[str, dict[tuple[int, int], list]] = {}
    for i, group in enumerate(groups):
        for seed, run in enumerate(group.runs):
            for line in run.metrics:
                for name, value in validation_sets(line, key).items():
                    point = line["step"], _scale(group, key) * value
                    curves.setdefault(name, {}).setdefault((i, seed), []).append(point)
    if not curves:
        return None
    figure, panels = _panels(len(curves))
    for axes, (name, runs) in zip(panels, curves.items(), strict=True):
        for (i, _), points in runs.items():
            axes.plot(*zip(*points, strict=True), **_style(i), lw=1, label=groups[i].label)
        axes.set(xlabel="training step", ylabel=groups[0].title(key))
        axes.set_title(name, fontsize=9)
    return figure


def _by_test_set(groups: Sequence[Group], metric: str, label: str, scale: float) -> Figure | None:
    """A line through the means, and a faint mark for each seed."""
    if not (groups := [group for group in groups if group.tests]):
        return None
    figure, (axes,) = _panels(1)
    names = list(dict.fromkeys(name for group in groups for name in group.tests))
    for i, group in enumerate(groups):
        places = [
            names.index(name) + 0.3 * (i / len(groups) - 0.5) * (len(groups) > 1)
            for name in group.tests
        ]
        values = scale * np.array([[seed[metric] for seed in row] for row in group.tests.values()])
        axes.plot(places, values, **_style(i, linestyle="", alpha=0.4))
        axes.plot(places, values.mean(1), **_style(i), label=group.label)
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right", fontsize=8)
    axes.set(xlabel="test set", ylabel=label)
    return figure


def _having(groups: Sequence[Group], part: str) -> list[Group]:
    return [g for g in groups if any(part in s for s in g.runs[0].results["studies"].values())]


def _by_own_metric(groups: Sequence[Group]) -> Figure | None:
    first, key = groups[0], groups[0].metric
    if key == "accuracy" or any(group.metric != key for group in groups):
        return None
    return _by_test_set(groups, key, first.title(key), _scale(first, key))


def _thresholds(groups: Sequence[Group]) -> Figure | None:
    if not (groups := _having(groups, "thresholds")):
        return None
    figure, panels = _panels(len(groups))
    for axes, group in zip(panels, groups, strict=True):
        key = group.metric
        for i, (name, study) in enumerate(group.runs[0].results["studies"].items()):
            curve = study["thresholds"]
            steps = [point["mean_steps"] for point in curve]
            scores = [_scale(group, key) * point.get(key, np.nan) for point in curve]
            axes.plot(steps, scores, **_style(i), label=name)
        values = ", ".join(f"{point['threshold']:g}" for point in curve)
        axes.set(xlabel="mean halting step", ylabel=group.title(key))
        axes.set_title(f"{group.label}\nthresholds {values}", fontsize=9)
    return figure


def _fixed_steps(groups: Sequence[Group]) -> Figure | None:
    if not (groups := _having(groups, "fixed")):
        return None
    figure, panels = _panels(len(groups))
    for axes, group in zip(panels, groups, strict=True):
        for i, (name, study) in enumerate(group.runs[0].results["studies"].items()):
            if not (fixed := study.get("fixed")):
                continue
            accuracy = 100 * np.array(fixed["accuracy"])
            axes.plot(fixed["steps"], accuracy, **_style(i), markevery=0.15, label=name)
            axes.axhline(
                100 * fixed["halting"]["accuracy"], color=COLOURS[i % 7], lw=0.8, ls=DASHES[i % 4]
            )
        axes.set(xlabel="fixed number of steps", ylabel="right (%)", xscale="log", ylim=(-3, 103))
        axes.set_title(group.label, fontsize=9)
    return figure


def _steps_by_difficulty(groups: Sequence[Group]) -> Figure | None:
    if not (groups := _having(groups, "steps")):
        return None
    figure, panels = _panels(len(groups))
    for axes, group in zip(panels, groups, strict=True):
        studies = group.runs[0].results["studies"]
        for i, (name, study) in enumerate(studies.items()):
            marks = _style(i, linestyle="", alpha=0.5, ms=3)
            axes.plot(study["difficulty"], study["steps"], **marks, label=name)
        pooled = [
            np.concatenate([s[key] for s in studies.values()]) for key in ("difficulty", "steps")
        ]
        varied = all(np.ptp(values) for values in pooled)
        rank = f"\nrank correlation {spearmanr(*pooled).statistic:.2f}" if varied else ""
        axes.set(xlabel=group.task.difficulty, ylabel="halting step")
        axes.set_ylim(0, 1.05 * max(pooled[1]))
        axes.set_title(group.label + rank, fontsize=9)
    return figure


PLOTS: dict[str, Callable[[Sequence[Group]], Figure | None]] = {
    "Learning curves": _learning,
    "Validation during the run": _validation,
    "Halting steps by difficulty": lambda g: _by_test_set(g, "mean_steps", "mean halting step", 1),
    "Accuracy after fixed steps; level lines are with halting (first seed)": _fixed_steps,
    "Accuracy against mean steps, as the threshold moves (first seed, a few examples)": _thresholds,
    "Halting step of each example (first seed)": _steps_by_difficulty,
    "Accuracy, and its spread over seeds": lambda g: _by_test_set(g, "accuracy", "right (%)", 100),
    "The task's own score, and its spread over seeds": _by_own_metric,
}


def _pixels(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


def draw_all(groups: Sequence[Group]) -> list[tuple[str, np.ndarray]]:
    """Titles and pixels."""

    def each() -> Iterator[tuple[str, np.ndarray]]:
        for title, plot in PLOTS.items():
            if figure := plot(groups):
                _plain_logs(figure)
                _legend(figure)
                yield title, _pixels(figure)

    # A dollar sign in a user's name is text.
    with mpl.rc_context({"text.parse_math": False}):
        return list(each())
