"""The tests that end a run, as `results.json` holds them."""

from collections.abc import Sequence
from typing import Any

import jax

from adrnn_jax.harness import evaluation, hosts
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.report import page
from adrnn_jax.harness.task import Task

KEPT_RECORDS = 500  # of each test set, for the report's plots
CURVE_EXAMPLES = 32
SLOWEST = 12


def _shown(task: Any, example: Any, record: dict) -> dict[str, Any]:
    caption, pixels = task.thumbnail(example)
    outcome = {key: record[key] for key in ("steps", "halted", "correct")}
    return outcome | {"caption": caption, "png": page.packed(pixels)}


def _study(task: Any, model: Any, examples: Sequence, records: list[dict]) -> dict[str, Any]:
    kept = records[:KEPT_RECORDS]
    study: dict[str, Any] = {k: [r[k] for r in kept] for k in ("difficulty", "steps", "correct")}
    if hasattr(task, "by_fixed_steps"):
        few = records[:CURVE_EXAMPLES]
        summary = evaluation.summarise(few)
        steps = int(2 * summary["mean_steps"]) + 4
        curve = task.by_fixed_steps(model, [examples[r["index"]] for r in few], steps)
        study["fixed"] = {
            "steps": list(curve),
            "accuracy": list(curve.values()),
            "halting": summary,
        }
    if hasattr(task, "thumbnail"):  # kept here, so that a report needs no data
        slowest = sorted(records, key=lambda r: (-r["steps"], r.get("confidence", 0)))[:SLOWEST]
        study["slowest"] = [_shown(task, examples[r["index"]], r) for r in slowest]
    return study


def test(task: Task, model: Any, held_out: dict[str, Sequence]) -> dict[str, Any]:
    results: dict[str, Any] = {
        "parameters": sum(x.size for x in jax.tree.leaves(model)),
        "devices": f"{jax.device_count()} × {jax.devices()[0].device_kind}",
        "tests": {},
        "studies": {},
    }
    for name, examples in (task.test_sets() | held_out).items():
        records = evaluation.score(task, model, examples, title=name)
        if not records:
            raise UsageError(f"{name}: none of its examples is readable; mend them, and resume")
        results["tests"][name] = evaluation.summarise(records)
        if hosts.leads():
            results["studies"][name] = _study(task, model, examples, records)
    return results
