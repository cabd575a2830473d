"""Take the rule out of a run's model, validate it, and store it beside the model."""

import os
import sys
from typing import Any

from flax import nnx

from adrnn_jax.base.task import Task
from adrnn_jax.harness import devices
from adrnn_jax.harness.config.schema import resolve
from adrnn_jax.harness.data import sets
from adrnn_jax.harness.data.splits import Splits, check_unchanged, make_splits
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.report import page
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store import workdir as stored_runs
from adrnn_jax.harness.store.models import Provenance, open_model, rule_folder, write_model
from adrnn_jax.harness.task import make_task
from adrnn_jax.harness.train import restarts
from adrnn_jax.harness.train.attempt import Attempt
from adrnn_jax.harness.train.validation import Validation, sentence


def _judged(task: Task, model: Any, splits: Splits) -> Task:
    """The task of the model's rule, with its verdict. A ValueError says why none passes."""
    try:
        facts = task.facts | task.extracted(model, splits.train or ())
    except ValueError as error:
        raise ValueError(f"There is no rule, since {error}.") from error
    judge = make_task(task.config, facts)
    verdict = Validation(judge, splits).verdict(judge.build(nnx.Rngs(0)))
    assert verdict  # the model had one, from the same sets
    if not verdict.passed:
        raise ValueError(sentence(verdict, "rule"))
    return make_task(task.config, facts, verdict)


def _passing(task: Task, model: Any, splits: Splits) -> Task:
    """Of the model as it is, or else after each of the task's `hardenings` in turn."""
    for seed, text in enumerate([*task.hardenings, None]):
        try:
            return _judged(task, model, splits)
        except ValueError as error:
            said = str(error)
        if text:
            print(f"{said} The model is trained on, with a state of bits.", file=sys.stderr)
            config = restarts.changed(task, resolve(task.config), f"{text} seed={seed}", ())
            model = Attempt(make_task(config, task.facts), splits, model).tuned()
    raise ValueError(f"nothing is stored. {said}")


def extract(workdir: str | os.PathLike) -> Any:
    """Turn a model of `fit` into a cellular automaton of a few bits, as `adrnn extract` does.

    The rule is validated on the run's validation set. If it passes, it is stored in the workdir
    as `rule/`, in place of any earlier one, and the report shows it. Otherwise a `UsageError` says
    what was lost.

    Args:
        workdir: that of a run on rows or grids of symbols. Its training data is read again.

    Returns:
        A `Rule`. Printing it gives its formulas.
    """
    if not (stored := stored_runs.read(workdir)):
        raise UsageError(f"{workdir}: holds no run; give the workdir of fit, which has its data")
    task, model = open_model(workdir)
    if not (task.verdict and task.verdict.scored):
        raise UsageError(f"{workdir}: its model was not validated; train with validation.target")
    own = stored_runs.own_data(workdir)  # the workdir may have moved
    path = own if buckets.occupied(own) else task.config.train.data
    with user_input(workdir), devices.precision(task.config):
        data = sets.read(task, sets.find_data(path)) if path else sets.generated(task)
        if data and stored.data:
            check_unchanged(data, stored.data)
        splits = make_splits(data, stored.data)
        judge = _passing(task, model, splits)
    rule, verdict = judge.build(nnx.Rngs(0)), judge.verdict
    assert verdict
    rule.provenance = Provenance.of(judge, splits.trained)
    figure = judge.plot_states(rule, (splits.train or ())[0].x, None)
    with user_input(folder := rule_folder(workdir)), buckets.output(folder) as target:
        write_model(target, rule.provenance, nnx.State({}))
        page.describe_rule(target, str(rule), figure)
    if stored_runs.is_finished(stored, resolve(stored.config)):  # the model's may be a restart's
        page.compare([os.fspath(workdir)], f"{buckets.url_of(workdir) or workdir}/report.html")
    said = sentence(verdict, "rule")
    print(f"{said} {verdict.advice} It is stored in {folder}.", file=sys.stderr)
    return rule
