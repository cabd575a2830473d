"""A self-contained HTML page for one run or many. Runs that differ only in seed are one group."""

import base64
import html
import io
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from adrnn_jax.base.task import Task
from adrnn_jax.harness.errors import user_input
from adrnn_jax.harness.report import plots
from adrnn_jax.harness.report.runs import Group, group_runs, marked, paper_table, read_run
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store.files import write_whole
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.harness.store.workdir import DATA
from adrnn_jax.presets import flatten

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 }
th, td { padding: .2rem .7rem; border-bottom: 1px solid #ccc; text-align: right }
th:first-child, td:first-child { text-align: left }
div { overflow-x: auto }
img { max-width: 100% }
figure { display: inline-block; margin: 0 .4rem .6rem 0; text-align: center; vertical-align: top }
figcaption { max-width: 10.6rem; overflow-wrap: anywhere }
figure img { height: 10.6rem }
"""


def _tag(name: str, text: object) -> str:
    return f"<{name}>{html.escape(str(text))}</{name}>"


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["".join(_tag("th", text) for text in head)]
    lines += ["".join(_tag("td", text) for text in row) for row in rows]
    return "<div><table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>"


def packed(pixels: np.ndarray) -> str:
    """As a PNG in base 64."""
    file, zoom = io.BytesIO(), max(1, 340 // len(pixels))  # or a browser blurs a small maze
    pixels = pixels.repeat(zoom, 0).repeat(zoom, 1)
    Image.fromarray(pixels).convert("RGB").quantize().save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _image(png: str, description: str) -> str:
    return f'<img alt="{html.escape(description)}" src="data:image/png;base64,{html.escape(png)}">'


def _figure(png: str, caption: str) -> str:
    return f"<figure>{_image(png, caption)}{_tag('figcaption', caption)}</figure>"


def _tests(group: Group) -> str:
    results = group.runs[0].results
    keys = list(dict.fromkeys(key for summary in results["tests"].values() for key in summary))
    rows = ([marked(x, results), *(group.cell(x, key) for key in keys)] for x in group.tests)
    return _table(["test set", *map(group.title, keys)], rows)


def _comparison(groups: Sequence[Group]) -> Iterator[str]:
    names = list(dict.fromkeys(name for group in groups for name in group.tests))
    key = groups[0].metric
    rows = ([x.label, len(x.runs), *(x.cell(name, key) for name in names)] for x in groups)
    yield _tag("p", f"By test set: {groups[0].title(key)}, as mean ± standard error.")
    yield _table(["model", "seeds", *names], rows)


def films(task: Task, model: Any, sets: Mapping[str, Sequence], right: Mapping[str, dict]) -> list:
    """The model at work on an example that it gets right, and on one that it gets wrong, as JSON.

    `right` says which it is, by the name of a set and the index of an example.
    """
    found = []
    for wanted, word in [(True, "right"), (False, "wrong")]:
        places = ((x, i) for x in sets for i, y in right.get(x, {}).items() if y == wanted)
        name, index = next(places, ("", None))
        if index is not None and (film := task.film(model, sets[name][index])):
            frames = [{"caption": caption, "png": packed(pixels)} for caption, pixels in film]
            found.append({"title": f"Step by step on a {word} answer ({name})", "frames": frames})
    return found


def _films(group: Group) -> Iterator[str]:
    """Of the first run. Those of a user's data were stored, and any others are made now."""
    run = group.runs[0]
    found = run.results.get("films")
    if not found and (sets := group.task.test_sets()):
        studies = run.results["studies"].items()
        right = {name: dict(zip(x["index"], x["correct"], strict=True)) for name, x in studies}
        found = films(*open_model(run.workdir), sets, right)
    for film in found or ():
        if film["frames"]:
            yield _tag("h4", film["title"])
            yield from (_figure(frame["png"], frame["caption"]) for frame in film["frames"])


def _slowest(group: Group) -> Iterator[str]:
    for name, study in group.runs[0].results["studies"].items():
        if "slowest" in study:
            yield _tag("h4", f"The examples that took longest ({name})")
        for one in study.get("slowest", ()):
            steps = f"{one['steps']} steps" + " (the cap)" * (not one["halted"])
            verdict = "right" if one["correct"] else "wrong"
            yield _figure(one["png"], f"{one['caption']}: {steps}, {verdict}")


def _group_section(group: Group) -> Iterator[str]:
    results = group.runs[0].results
    seeds = ", ".join(str(run.config.seed) for run in group.runs)
    yield _tag("h3", group.label)
    yield _tag(
        "p",
        f"Seeds {seeds}; {results['parameters']:,} parameters; {results['steps']:,} training steps "
        f"in {results['seconds']:,.0f} s on {results['devices']}.",
    )
    if "verdict" in results:
        kept = f"restart {n}" if (n := results["kept_restart"]) else "the first attempt"
        yield _tag("p", f"{results['verdict']} The curves and the tests are of {kept}.")
    if best := results.get("best_step"):
        tested = f"the tests are of step {results['tested_step']:,}"
        yield _tag("p", f"The first seed validated best at step {best:,}, and {tested}.")
    yield _tests(group)
    yield from _slowest(group)
    yield from _films(group)
    settings = flatten(group.runs[0].config.to_dict())
    rows = ([key, json.dumps(value)] for key, value in settings.items())
    yield f"<details><summary>Config</summary>{_table(['key', 'value'], rows)}</details>"


def _task_section(groups: list[Group]) -> Iterator[str]:
    yield _tag("h2", groups[0].runs[0].config.task)
    if table := paper_table(groups):
        yield _tag("p", "Per cent right: ours as mean ± standard error, beside the published.")
        yield _table(table[0], table[1:])
    if len(groups) > 1:
        yield from _comparison(groups)
    for title, pixels in plots.draw_all(groups):
        yield _tag("h3", title) + _image(packed(pixels), title)
    for group in groups:
        yield from _group_section(group)


def write(workdirs: Sequence[Path], out: Path, varied: Sequence[str] = ()) -> None:
    runs = [read_run(workdir) for workdir in dict.fromkeys(w.resolve() for w in workdirs)]
    groups = group_runs(runs, varied)
    by_task = itertools.groupby(groups, lambda group: group.runs[0].config.task)
    body = "\n".join(part for _, alike in by_task for part in _task_section(list(alike)))
    head = f'<meta charset="utf-8"><title>adrnn report</title><style>{STYLE}</style>'
    write_whole(out, f'<!doctype html><html lang="en">{head}<h1>adrnn report</h1>\n{body}'.encode())


def compare(workdirs: Sequence[str], out: str, varied: Sequence[str] = ()) -> None:
    """`write`, where any place may be in a bucket."""
    unneeded = "attempts/", "checkpoints/", "best/", "report.html", DATA
    folders = [
        buckets.local(workdir, lambda name: not name.startswith(unneeded))
        for workdir in dict.fromkeys(workdirs)
    ]
    with user_input(), buckets.output(out) as file:
        write(folders, file, varied)
