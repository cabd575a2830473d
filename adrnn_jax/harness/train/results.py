"""The tests that end a run, as `results.json` holds them."""

import math
from collections.abc import Sequence
from typing import Any

from adrnn_jax.harness import evaluation, hosts
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.evaluation.summaries import plain_numbers
from adrnn_jax.harness.report import page
from adrnn_jax.harness.task import Task

KEPT_RECORDS = 500  # of each test set, for the report's plots
CURVE_EXAMPLES = 32
SLOWEST = 12


def _shown(task: Any, example: Any, record: dict) -> dict[str, Any]:
    caption, pixels = task.thumbnail(example)
    outcome = {key: record[key] for key in ("steps", "halted", "correct")}
    return outcome | {"caption": caption, "png": page.packed(pixels)}


def _slowest_and_least_sure(record: dict) -> tuple:
    return -record["steps"], record.get("_confidence", record.get("confidence", 0))


def _study(task: Any, model: Any, examples: Sequence, records: list[dict]) -> dict[str, Any]:
    kept = records[:KEPT_RECORDS]
    study: dict[str, Any] = {k: [r[k] for r in kept] for k in ("difficulty", "steps", "correct")}
    if hasattr(task, "by_fixed_steps"):
        few = records[:CURVE_EXAMPLES]
        summary = evaluation.summarise(few, task)
        steps = int(2 * summary["mean_steps"]) + 4
        if curve := task.by_fixed_steps(model, [examples[r["index"]] for r in few], steps):
            accuracy = list(curve.values())
            study["fixed"] = {"steps": list(curve), "accuracy": accuracy, "halting": summary}
    if hasattr(task, "thumbnail"):  # kept here, so that a report needs no data
        slowest = sorted(records, key=_slowest_and_least_sure)[:SLOWEST]
        study["slowest"] = [_shown(task, examples[r["index"]], r) for r in slowest]
    return study


def _by_threshold(task: Any, model: Any, examples: Sequence, records: list[dict]) -> list[dict]:
    """A summary at each threshold, on so few examples that all cost less than the set did."""
    count = min(CURVE_EXAMPLES, math.ceil(len(records) / len(task.thresholds)))
    few = [examples[record["index"]] for record in records[:count]]
    return [
        {"threshold": threshold}
        | evaluation.summarise(evaluation.score(task, model, few, threshold=threshold), task)
        for threshold in map(float, task.thresholds)
    ]


def test(task: Task, model: Any, data_sets: dict[str, Sequence]) -> dict[str, Any]:
    """On the sets of the user's data, and then on the task's own."""
    own = {name: examples for name, examples in task.test_sets().items() if name not in data_sets}
    tests, studies, right = {}, {}, {}
    for name, examples in (data_sets | own).items():
        records = evaluation.score(task, model, examples, title=name)
        if not records:
            raise UsageError(f"{name}: none of its examples is readable; mend them, and resume")
        tests[name] = evaluation.summarise(records, task)
        verdicts = {record["index"]: record["correct"] for record in records}
        right[name] = [verdicts.get(index) for index in range(len(examples))]
        studies[name] = _study(task, model, examples, records) if hosts.leads() else {}
        if len(getattr(task, "thresholds", ())):
            studies[name]["thresholds"] = _by_threshold(task, model, examples, records)
    filmed = hosts.leads() and hasattr(task, "film")  # now, so that a report needs no data
    return {
        "tests": tests,
        "generated": list(own) if task.config.train.data else [],
        "plain_numbers": plain_numbers(tests),
        "studies": studies,
        "films": page.films(task, model, data_sets, right) if filmed else [],
    }
