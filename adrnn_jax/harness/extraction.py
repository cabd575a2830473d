"""Take the rule out of a run's model, validate it, and store it beside the model."""

import os
import sys
from typing import Any

from flax import nnx

from adrnn_jax.harness import devices
from adrnn_jax.harness.data import sets
from adrnn_jax.harness.data.splits import check_unchanged, make_splits
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store import workdir as stored_runs
from adrnn_jax.harness.store.models import Provenance, open_model, rule_folder, write_model
from adrnn_jax.harness.task import make_task
from adrnn_jax.harness.train.validation import Validation, sentence


def extract(workdir: str | os.PathLike) -> Any:
    """Turn a model of `fit` into a cellular automaton of a few bits, as `adrnn extract` does.

    The rule is validated on the run's validation set. If it passes, it is stored in the workdir
    as `rule/`, in place of any earlier one. Otherwise a `UsageError` says what was lost.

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
        facts = task.facts | task.extracted(model, splits.train or ())
    rule = (judge := make_task(task.config, facts)).build(nnx.Rngs(0))
    verdict = Validation(judge, splits).verdict(rule)
    assert verdict  # the model had one, from the same sets
    said = sentence(verdict, "rule")
    if not verdict.passed:
        raise UsageError(f"{workdir}: nothing is stored. {said} {sentence(task.verdict)}")
    rule.provenance = Provenance.of(make_task(task.config, facts, verdict), splits.trained)
    with user_input(folder := rule_folder(workdir)), buckets.output(folder) as target:
        write_model(target, rule.provenance, nnx.State({}))
    print(f"{said} {verdict.advice} It is stored in {folder}.", file=sys.stderr)
    return rule
