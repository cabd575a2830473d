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
from adrnn_jax.harness import markup
from adrnn_jax.harness.errors import user_input
from adrnn_jax.harness.evaluation.summaries import COUNTS, MISSING
from adrnn_jax.harness.markup import tag
from adrnn_jax.harness.report import plots
from adrnn_jax.harness.report.runs import Group, group_runs, marked, paper_table, read_run
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store.files import read_json, write_json, write_whole
from adrnn_jax.harness.store.models import open_model, rule_folder
from adrnn_jax.harness.store.workdir import DATA
from adrnn_jax.presets import flatten

MOST_PICTURED = 4  # groups, so that the page of a sweep stays small
RULE = "report.json"  # in a rule's folder
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: white;
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1, h2, h3 { line-height: 1.25; margin: 2rem 0 .3rem }
h2 { border-top: 1px solid #ccd; padding-top: 1.5rem }
p { margin: .3rem 0 }
small, figcaption { color: #566; font-size: .85rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 .4rem }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #dde; text-align: right }
th { border-color: #889; vertical-align: bottom }
td { white-space: nowrap }
th:first-child, td:first-child, details :is(th, td) { text-align: left; white-space: normal }
th:first-child { min-width: 9rem }
div { overflow-x: auto }
img { max-width: 100% }
details { margin-top: 2rem }
.passed, .failed { margin: 1rem 0; padding: .6rem 1rem; border-left: .4rem solid }
.passed { border-color: #00795a; background: #e6f5ef }
.failed { border-color: #c21824; background: #fdecec }
strong { font-size: 1.25rem }
.pictures { display: flex; flex-wrap: wrap; gap: .8rem 1.3rem; margin-top: .6rem }
figure { margin: 0; display: table; text-align: center }
figcaption { display: table-caption; caption-side: bottom; overflow-wrap: anywhere }
figure img { max-height: 13rem; max-width: min(30rem, 90vw); outline: 1px solid #dde }
figure:only-child img { max-width: min(42rem, 90vw) }
"""


def _note(text: str) -> str:
    return f"<p>{tag('small', text)}</p>"


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return f"<div>{markup.table(head, rows)}</div>"


def packed(pixels: np.ndarray) -> str:
    """As a PNG in base 64."""
    file, zoom = io.BytesIO(), max(1, 340 // len(pixels))  # or a browser blurs a small maze
    pixels = pixels.repeat(zoom, 0).repeat(zoom, 1)
    Image.fromarray(pixels).convert("RGB").quantize().save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _image(content: str, kind: str, description: str) -> str:
    source = html.escape(f"data:image/{kind};base64,{content}")
    return f'<img alt="{html.escape(description)}" src="{source}">'


def _plot(title: str, note: str, svg: str) -> str:
    """As an image and not inline, so that no script in a stored file could run."""
    content = base64.b64encode(svg.encode()).decode()
    return tag("h3", title) + _note(note) + _image(content, "svg+xml", title)


def _pictures(title: str, pngs: Iterable[tuple[str, str]]) -> str:
    """`pngs` have their captions first."""
    figures = (f"<figure>{_image(x, 'png', y)}{tag('figcaption', y)}</figure>" for y, x in pngs)
    return f'{tag("h3", title)}<div class="pictures">{"".join(figures)}</div>'


def _verdicts(group: Group) -> Iterator[str]:
    for _, config, results, attempts in group.runs:
        if "verdict" not in results:
            continue
        word = "passed" if results["held"] else "failed"
        heading = word.title() + f" (seed {config.seed})" * (len(group.runs) > 1)
        lines = [tag("p", results[key]) for key in ("verdict", "advice") if results.get(key)]
        if len(attempts) > 1:
            kept = next(attempt.label for attempt in attempts if attempt.kept)
            lines.append(_note(f"The best of {len(attempts)} attempts was kept ({kept})."))
        yield f'<div class="{word}">{tag("strong", heading)}{"".join(lines)}</div>'


def _tests(group: Group) -> Iterator[str]:
    results = group.runs[0].results
    keys = list(dict.fromkeys(key for summary in results["tests"].values() for key in summary))
    keys.sort(key=lambda key: key not in COUNTS[:2])  # the sample's size beside the set's
    rows = ([marked(x, results), *(group.cell(x, key) for key in keys)] for x in group.tests)
    if keys:
        yield _table(["test set", *map(group.title, keys)], rows)
        yield _note(
            "Accuracy counts the examples whose whole answer is right. Capped examples reached the "
            "maximum number of steps without halting."
            + " Scores are the mean ± standard error over the seeds."
            * (len(group.runs) > 1)
        )


def _comparison(groups: Sequence[Group]) -> Iterator[str]:
    names = list(dict.fromkeys(name for group in groups for name in group.tests))
    key, head = groups[0].metric, ["model", "seeds", *names]
    rows = [[x.label, len(x.runs), *(x.cell(name, key) for name in names)] for x in groups]
    held = [[run.results["held"] for run in x.runs if "held" in run.results] for x in groups]
    if any(held):
        head.append("passed validation")
        for row, own in zip(rows, held, strict=True):
            row.append(f"{sum(own)} of {len(own)}" if own else MISSING)
    yield _table(head, rows)
    yield _note(f"By test set: {groups[0].title(key)}, as mean ± standard error over the seeds.")


def _published(groups: Sequence[Group]) -> Iterator[str]:
    if table := paper_table(groups):
        yield tag("h3", "Beside the published results") + _table(table[0], table[1:])
        yield _note(f"Per cent right: ours as mean ± standard error, or {MISSING} if not tested.")


def films(task: Task, model: Any, sets: Mapping[str, Sequence], right: Mapping[str, dict]) -> list:
    """The model at work on an example that it gets right, and on one that it gets wrong, as JSON.

    `right` says which it is, by the name of a set and the index of an example.
    """
    found = []
    for wanted, word in [(False, "wrong"), (True, "right")]:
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
        if frames := film["frames"]:
            yield _pictures(film["title"], ((x["caption"], x["png"]) for x in frames))


def describe_rule(folder: Path, text: str, figure: Any) -> None:
    """Beside a rule, so that a report needs no data. The figure is of its bits."""
    write_json(folder / RULE, {"text": text, "svg": plots.svg(figure)})


def _rule(group: Group) -> Iterator[str]:
    if (file := Path(rule_folder(group.runs[0].workdir), RULE)).exists():
        shown = read_json(file, "text", str)
        yield tag("h3", "The rule that it learned") + f"<div>{tag('pre', shown['text'])}</div>"
        yield _plot("Its bits", "On one training example. Channel 0 is b0.", shown["svg"])


def _slowest(group: Group) -> Iterator[str]:
    def caption(one: Mapping[str, Any]) -> str:
        steps = f"{one['steps']} steps" + " (the cap)" * (not one["halted"])
        return f"{one['caption']}: {steps}, {'right' if one['correct'] else 'wrong'}"

    for name, study in group.runs[0].results["studies"].items():
        if slowest := study.get("slowest"):
            title = f"The examples that took longest ({name})"
            yield _pictures(title, ((caption(one), one["png"]) for one in slowest))


def _training(group: Group) -> str:
    _, config, results, _ = group.runs[0]
    seeds = ", ".join(str(run.config.seed) for run in group.runs)
    data = config.train.data or config.train.get("problem")
    text = (
        f"{results['parameters']:,} parameters, trained{f' on {data}' * bool(data)} for "
        f"{results.get('last_step', results['steps']):,} steps "
        f"({results['seconds']:,.0f} s on {results['devices']}), "
        f"with seed{'s' * (len(group.runs) > 1)} {seeds}."
    )
    if (best := results.get("best_step")) and best != (tested := results["tested_step"]):
        text += f" It validated best at step {best:,}, and the tests are of step {tested:,}."
    return _note(text + " Any pictures are of the first." * (len(group.runs) > 1))


def _section(group: Group, groups: Sequence[Group]) -> Iterator[str]:
    """It leaves out what the comparison of the `groups` has already shown."""
    config, results = group.runs[0].config, group.runs[0].results
    alone, pictured = len(groups) == 1, len(groups) <= MOST_PICTURED
    compared = sum(other.runs[0].config.task == config.task for other in groups) > 1
    yield tag("h1" if alone else "h2", f"{config.task}: {group.label}") + _training(group)
    yield from _verdicts(group)
    yield from _tests(group)
    if pictured:
        yield from _rule(group)
    if alone:
        yield from _published(groups)
    if pictured and (shown := results.get("comparison")):
        note = f"Any wrong answers come first. Their sets, in order: {', '.join(shown['sets'])}."
        yield _plot("Examples", note, shown["svg"])
    if not compared or any(len(run.attempts) > 1 for run in group.runs):
        yield from itertools.starmap(_plot, plots.draw([group], curves_only=compared))
    if pictured:
        yield from _slowest(group)
        yield from _films(group)
    rows = ([key, json.dumps(value)] for key, value in flatten(config.to_dict()).items())
    yield f"<details><summary>Config</summary>{_table(['key', 'value'], rows)}</details>"


def _body(groups: Sequence[Group]) -> Iterator[str]:
    if len(groups) > 1:
        yield tag("h1", f"A comparison of {sum(len(group.runs) for group in groups)} runs")
        if len(groups) > MOST_PICTURED:
            yield _note("The pictures of a run are in its own report.html.")
        tasks = itertools.groupby(groups, lambda group: group.runs[0].config.task)
        by_task = {task: list(alike) for task, alike in tasks}
        for task, alike in by_task.items():
            yield from [tag("h3", task), *_comparison(alike), *_published(alike)]
        for task, alike in by_task.items():
            for title, note, svg in plots.draw(alike) if len(alike) > 1 else ():
                yield _plot(title + f" ({task})" * (len(by_task) > 1), note, svg)
    for group in groups:
        yield from _section(group, groups)


def write(workdirs: Sequence[Path], out: Path, varied: Sequence[str] = ()) -> None:
    runs = [read_run(workdir) for workdir in dict.fromkeys(w.resolve() for w in workdirs)]
    tasks = ", ".join(sorted({run.config.task for run in runs}))
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f"{tag('title', f'adrnn report: {tasks}')}<style>{STYLE}</style>"
    body = "\n".join(_body(group_runs(runs, varied)))
    write_whole(out, f'<!doctype html><html lang="en">{head}\n{body}'.encode())


def _needed(name: str) -> bool:
    if name.startswith("attempts/"):
        return name.endswith(("/config.json", "/metrics.jsonl"))
    return not name.startswith(("checkpoints/", "best/", "report.html", DATA))


def compare(workdirs: Sequence[str], out: str, varied: Sequence[str] = ()) -> None:
    """`write`, where any place may be in a bucket."""
    folders = [buckets.local(workdir, _needed) for workdir in dict.fromkeys(workdirs)]
    with user_input(), buckets.output(out) as file:
        write(folders, file, varied)
