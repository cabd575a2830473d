"""The tests that end a run, as `results.json` holds them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from adrnn_jax.base.lazy import sample
from adrnn_jax.base.task import Record, Sets, Task
from adrnn_jax.harness import evaluation, hosts
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.evaluation.summaries import plain_numbers
from adrnn_jax.harness.report import page, plots

KEPT_RECORDS = 500  # of each test set, for the report's plots
CURVE_EXAMPLES = 32
THRESHOLD_EXAMPLES = 16  # each is run again for every threshold
SLOWEST = 12
COMPARED = 4


def _slowest(task: Task, examples: Sequence, records: list[Record]) -> list[dict[str, Any]]:
    """Their pictures are kept here, so that a report needs no data."""
    shown = []
    for record in sorted(records, key=lambda x: (-x["steps"], x.get("_confidence", 0)))[:SLOWEST]:
        if thumbnail := task.thumbnail(examples[record["index"]]):
            outcome = {key: record[key] for key in ("steps", "halted", "correct")}
            shown.append(outcome | {"caption": thumbnail[0], "png": page.packed(thumbnail[1])})
    return shown


def _study(task: Task, model: Any, examples: Sequence, records: list[Record]) -> dict[str, Any]:
    kept = list(sample(records, KEPT_RECORDS))
    study: dict[str, Any] = {
        key: [x[key] for x in kept] for key in ("index", "difficulty", "steps", "correct")
    }
    summary = evaluation.summarise(few := kept[:CURVE_EXAMPLES], task)
    steps = int(2 * summary["mean_steps"]) + 4
    if curve := task.by_fixed_steps(model, [examples[x["index"]] for x in few], steps):
        study["fixed"] = {"steps": list(curve), "accuracy": [*curve.values()], "halting": summary}
    if slowest := _slowest(task, examples, records):
        study["slowest"] = slowest
    return study


def _by_threshold(task: Task, model: Any, examples: Sequence, records: list[Record]) -> list[dict]:
    """A summary at each threshold, on so few examples that all cost less than the set did."""
    count = min(THRESHOLD_EXAMPLES, math.ceil(len(records) / len(task.thresholds)))
    few = [examples[record["index"]] for record in sample(records, count)]
    return [
        {"threshold": threshold}
        | evaluation.summarise(evaluation.score(task, model, few, threshold=threshold), task)
        for threshold in map(float, task.thresholds)
    ]


def _comparison(
    task: Task, model: Any, sets: Sets, right: Mapping[str, dict[int, bool]]
) -> dict[str, Any] | None:
    """The task's figure of a few examples: wrong ones, then a right one, from each set in turn."""

    def places(wanted: bool) -> list[tuple[str, int]]:
        each = ([(name, i) for i, y in x.items() if y == wanted] for name, x in right.items())
        return [place for turn in itertools.zip_longest(*each) for place in turn if place]

    wrong, others = places(False), places(True)
    chosen = (wrong[: COMPARED - bool(others)] + others)[:COMPARED]
    figure = chosen and task.comparison(model, [sets[name][i] for name, i in chosen])
    return {"sets": [name for name, _ in chosen], "svg": plots.svg(figure)} if figure else None


def test(task: Task, model: Any, data_sets: Sets, most: int) -> dict[str, Any]:
    """On a sample of each set of the user's data, and then on the task's own sets."""
    model = evaluation.as_scored(model)
    samples: Sets = {name: sample(x, most, task.config.test.seed) for name, x in data_sets.items()}
    own = {name: examples for name, examples in task.test_sets().items() if name not in data_sets}
    tests, studies, right = {}, {}, {}
    for name, examples in (samples | own).items():
        records = evaluation.score(task, model, examples, title=name)
        if not records:
            raise UsageError(f"{name}: none of its examples is readable; mend them, and resume")
        size = len(data_sets.get(name, examples))
        tests[name] = evaluation.summarise(records, task, len(examples), size)
        right[name] = {record["index"]: record["correct"] for record in records}
        studies[name] = _study(task, model, examples, records) if hosts.leads() else {}
        if len(task.thresholds):
            studies[name]["thresholds"] = _by_threshold(task, model, examples, records)
    return {
        "tests": tests,
        "generated": list(own) if task.config.train.data else [],
        "plain_numbers": plain_numbers(tests),
        "studies": studies,
        # Now, so that a report needs no data.
        "comparison": _comparison(task, model, samples | own, right) if hosts.leads() else None,
        "films": page.films(task, model, samples, right) if hosts.leads() else [],
    }
