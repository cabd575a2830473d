"""The report's plots, after Figures 3 to 6 of Veerabadran et al. (2023).

Each is left out where it would show no more than the table does. Series differ in marker and dash
as well as in colour, which is from Okabe and Ito's palette.
"""

import io
import itertools
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator
from scipy.stats import spearmanr

from adrnn_jax.harness.report.runs import Group
from adrnn_jax.harness.store.logs import validation_sets

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vP*X<>"
DASHES = ("-", "--", "-.", ":")
LOOK: Any = {
    "text.parse_math": False,  # a dollar sign in a user's name is text
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
}

Style = dict[str, Any]
Study = dict[str, Any]  # of one test set, in a group's first run
Studies = list[tuple[int, str, Study]]  # with the number of the set's style, and its name


def _style(i: int, **changes: Any) -> Style:
    own = {"color": COLOURS[i % 7], "marker": MARKERS[i % 10], "linestyle": DASHES[i % 4], "ms": 4}
    return own | changes


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(3, count)
    rows = -(-count // columns)
    figure = Figure((10 if count > 1 else 7, 2.8 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _scale(group: Group, key: str) -> float:
    return 100 if group.is_share(key) else 1


def _logs(groups: Sequence[Group]) -> Iterator[tuple[Style, list[dict[str, float]]]]:
    """Of one group, the log of every attempt. Of several, that of each run's kept attempt."""
    if len(groups) > 1:
        for i, group in enumerate(groups):
            style = _style(i, lw=1.2, label=group.label)
            yield from ((style, x.metrics) for run in group.runs for x in run.attempts if x.kept)
        return
    runs = groups[0].runs
    attempts = [(run, attempt) for run in runs for attempt in run.attempts]
    for i, (run, attempt) in enumerate(attempts):
        restarted = len(run.attempts) > 1
        marked = restarted and attempt.kept
        words = [f"seed {run.config.seed}"] * (len(runs) > 1) + [attempt.label] * restarted
        label = ", ".join(words) + " (kept)" * marked
        yield _style(i, lw=1.2 + 1.3 * marked, zorder=3 - marked, label=label), attempt.metrics


def _validation(groups: Sequence[Group]) -> Figure | None:
    """A panel for each set and score. The second moves while no whole example is right yet."""
    first = groups[0]
    curves: dict[tuple[str, str], list[tuple[Style, dict]]] = {}
    for style, lines in _logs(groups):
        found: dict[tuple[str, str], dict] = {}
        for line, key in itertools.product(lines, (first.metric, first.task.tie_breaker)):
            for name, value in validation_sets(line, key).items():
                found.setdefault((name, key), {})[line["step"]] = _scale(first, key) * value
        for panel, points in found.items():
            curves.setdefault(panel, []).append((style, points))
    if not (curves := {x: own for x, own in curves.items() if any(len(y) > 1 for _, y in own)}):
        return None
    figure, panels = _panels(len(curves))
    for axes, ((name, key), own) in zip(panels, curves.items(), strict=True):
        for style, points in own:
            axes.plot(list(points), list(points.values()), **style)
        axes.set(title=name, xlabel="training step", ylabel=first.title(key))
        if key == "accuracy" or (first.is_share(key) and not axes.dataLim.height):
            axes.set_ylim(-3, 103)
    return figure


def _learning(groups: Sequence[Group]) -> Figure | None:
    logs = [(style, lines) for style, lines in _logs(groups) if len(lines) > 1]
    lines = [line for _, own in logs for line in own]
    if not (keys := [k for k in ("loss", "accuracy") if len({x[k] for x in lines if k in x}) > 1]):
        return None
    figure, panels = _panels(len(keys))
    for axes, key in zip(panels, keys, strict=True):
        for style, own in logs:
            values = [line.get(key, np.nan) * (1 if key == "loss" else 100) for line in own]
            axes.plot([line["step"] for line in own], values, **style, markevery=0.2)
        axes.set(xlabel="training step", ylabel=key + " (%)" * (key != "loss"))
        if key == "loss" and axes.dataLim.ymax > 10 * axes.dataLim.ymin > 0:
            axes.set_yscale("log")
    return figure


def _seeds(groups: Sequence[Group]) -> Figure | None:
    key = groups[0].metric
    groups = [group for group in groups if group.metric == key]
    scores = [{x: [seed[key] for seed in row] for x, row in g.tests.items()} for g in groups]
    if not any(np.ptp(row) for own in scores for row in own.values()):
        return None
    figure, (axes,) = _panels(1)
    names = list(dict.fromkeys(itertools.chain(*scores)))
    for i, (group, own) in enumerate(zip(groups, scores, strict=True)):
        shift, scale = 0.4 * ((i + 0.5) / len(groups) - 0.5), _scale(group, key)
        points = [(names.index(name) + shift, scale * x) for name in own for x in own[name]]
        style = _style(i, linestyle="", alpha=0.6, ms=6, label=group.label)
        axes.plot(*zip(*points, strict=True), **style)
    axes.set_xticks(range(len(names)), names, rotation=20, ha="right")
    axes.set(xlabel="test set", ylabel=groups[0].title(key), xlim=(-0.5, len(names) - 0.5))
    return figure


def _by_group(
    varies: Callable[[Group, Study], bool], plot: Callable[[Axes, Group, Studies], None]
) -> Callable[[Sequence[Group]], Figure | None]:
    """A plot with a panel for each group in which the study of some test set `varies`."""

    def panels(groups: Sequence[Group]) -> Figure | None:
        pairs = [(group, group.runs[0].results["studies"]) for group in groups]
        if not (pairs := [(g, own) for g, own in pairs if any(varies(g, x) for x in own.values())]):
            return None
        figure, row = _panels(len(pairs))
        names = list(dict.fromkeys(name for _, own in pairs for name in own))  # for one legend
        for axes, (group, own) in zip(row, pairs, strict=True):
            plot(axes, group, [(names.index(name), name, study) for name, study in own.items()])
            if len(groups) > 1:
                axes.set_title(f"{textwrap.fill(group.label, 40)}\n{axes.get_title()}".strip())
        return figure

    return panels


def _halting_steps(axes: Axes, group: Group, studies: Studies) -> None:
    difficulty, steps = (
        np.concatenate([x[key] for *_, x in studies]) for key in ("difficulty", "steps")
    )
    if not any(np.ptp(study["difficulty"]) for *_, study in studies):
        bins = np.linspace(min(steps) - 0.5, max(steps) + 0.5, min(int(np.ptp(steps)) + 2, 30))
        colours, names = [COLOURS[i % 7] for i, *_ in studies], [name for _, name, _ in studies]
        each = [study["steps"] for *_, study in studies]
        axes.hist(each, bins.tolist(), rwidth=0.9, color=colours, label=names)
        axes.set(xlabel="halting step", ylabel="examples")
        return
    for i, name, study in studies:
        points = np.unique([study["difficulty"], study["steps"]], axis=1)  # for a smaller page
        axes.plot(*points, **_style(i, linestyle="", alpha=0.6), label=name)
    axes.set(xlabel=group.task.difficulty, ylabel="halting step", ylim=(0, 1.05 * max(steps)))
    axes.set_title(f"rank correlation {spearmanr(difficulty, steps).statistic:.2f}")


def _fixed_steps(axes: Axes, _: Group, studies: Studies) -> None:
    for i, name, study in studies:
        if fixed := study.get("fixed"):
            accuracy = 100 * np.array(fixed["accuracy"])
            axes.plot(fixed["steps"], accuracy, **_style(i), markevery=0.15, label=name)
            axes.axhline(100 * fixed["halting"]["accuracy"], **_style(i, marker="", lw=0.7))
    axes.set(xlabel="fixed number of steps", ylabel="accuracy (%)", xscale="log", ylim=(-3, 103))


def _threshold_matters(group: Group, study: Study) -> bool:
    curve = study.get("thresholds", ())
    return len({x["mean_steps"] for x in curve}) > 1 and any(x.get(group.metric) for x in curve)


def _thresholds(axes: Axes, group: Group, studies: Studies) -> None:
    key = group.metric
    for i, name, study in studies:
        curve = study["thresholds"]
        scores = [_scale(group, key) * point.get(key, np.nan) for point in curve]
        axes.plot([point["mean_steps"] for point in curve], scores, **_style(i), label=name)
    axes.set(xlabel="mean halting step", ylabel=group.title(key))
    axes.set_title("thresholds " + ", ".join(f"{point['threshold']:g}" for point in curve))
    if key == "accuracy":
        axes.set_ylim(-3, 103)


# By title: a note for the reader, and the plot.
PLOTS: dict[str, tuple[str, Callable[[Sequence[Group]], Figure | None]]] = {
    "The spread over seeds": ("Each mark is one seed.", _seeds),
    "Validation during the run": ("On examples that were not trained on.", _validation),
    "Learning curves": ("On the training batches.", _learning),
    "When each example halted": (
        "On the test sets.",
        _by_group(lambda _, study: len(set(study["steps"])) > 1, _halting_steps),
    ),
    "Accuracy after a fixed number of steps": (
        "On a few examples of each set. The thin level lines are their accuracy with halting.",
        _by_group(lambda _, x: len(set(x.get("fixed", {}).get("accuracy", ()))) > 1, _fixed_steps),
    ),
    "The score against the steps, as the threshold moves": (
        "On a few examples of each set. Each mark is one halting threshold.",
        _by_group(_threshold_matters, _thresholds),
    ),
}


def _finish(figure: Figure) -> None:
    """Plain numbers on the axes, since mathematics is turned off, and one legend underneath."""
    for axes in figure.axes:
        axes.grid(axis="y", color="0.92")
        axes.set_axisbelow(True)
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() == "log":
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter(LogFormatter())
            elif isinstance(locator := axis.get_major_locator(), MaxNLocator):
                locator.set_params(integer=True)  # wherever two whole numbers are in view
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    width = 14 * int(figure.get_figwidth())  # in letters
    if handles := {textwrap.fill(label, width): x for x, label in itertools.chain(*pairs)}:
        columns = max(1, width // (10 + max(map(len, handles))))
        place: Any = {"loc": "outside lower center", "ncols": columns, "handlelength": 3}
        legend = figure.legend(handles.values(), handles, frameon=False, **place)
        figure.set_figheight(
            figure.get_figheight() + legend.get_window_extent().height / figure.dpi
        )


def svg(figure: Figure) -> str:
    """Its text stays text, and the same figure gives the same file."""
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "adrnn"}):
        figure.savefig(file := io.StringIO(), format="svg", metadata={"Date": None})
    return file.getvalue()


def draw(groups: Sequence[Group], curves_only: bool = False) -> list[tuple[str, str, str]]:
    """The title, the note and the SVG of each plot that has something to show."""
    drawn = []
    with mpl.rc_context(LOOK):
        for title, (note, plot) in PLOTS.items():
            if (plot in (_validation, _learning) or not curves_only) and (figure := plot(groups)):
                _finish(figure)
                drawn.append((title, note, svg(figure)))
    return drawn
