"""The tests that end a run, as `results.json` holds them."""

from collections.abc import Sequence
from typing import Any

import jax

from adrnn_jax.harness import evaluation, hosts
from adrnn_jax.harness.task import Task

KEPT_RECORDS = 500  # of each test set, for the report's plots
CURVE_EXAMPLES = 32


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
    return study


def test(task: Task, model: Any) -> dict[str, Any]:
    results: dict[str, Any] = {
        "parameters": sum(x.size for x in jax.tree.leaves(model)),
        "devices": f"{jax.device_count()} × {jax.devices()[0].device_kind}",
        "tests": {},
        "studies": {},
    }
    for name, examples in task.test_sets().items():
        records = evaluation.score(task, model, examples, title=name)
        results["tests"][name] = evaluation.summarise(records)
        if hosts.leads():
            results["studies"][name] = _study(task, model, examples, records)
    return results
