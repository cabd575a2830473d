"""Finished runs, grouped by config, and the papers' tables with their figures beside ours."""

import itertools
import json
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from adrnn_jax.base.task import Task
from adrnn_jax.harness.config.schema import as_stored, resolve, stage_fields
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.harness.evaluation.summaries import COUNTS, MISSING
from adrnn_jax.harness.store import migrations
from adrnn_jax.harness.store import workdir as workdirs
from adrnn_jax.harness.store.logs import read_metrics
from adrnn_jax.harness.task import make_task
from adrnn_jax.presets import flatten


class Attempt(NamedTuple):
    label: str  # with what the restart changed
    kept: bool
    metrics: list[dict[str, float]]


class Run(NamedTuple):
    workdir: Path
    config: ConfigDict
    results: dict[str, Any]
    attempts: list[Attempt]


class Group(NamedTuple):
    label: str
    task: Task
    runs: list[Run]

    @property
    def tests(self) -> dict[str, list[dict[str, float]]]:
        """Each test set's summaries, one a seed."""
        names = self.runs[0].results["tests"]
        return {name: [run.results["tests"][name] for run in self.runs] for name in names}

    @property
    def metric(self) -> str:
        """The task's, unless it is newer than one of these runs."""
        key, summaries = self.task.metric, itertools.chain(*self.tests.values())
        return key if all(key in summary for summary in summaries) else "accuracy"

    def is_share(self, key: str) -> bool:
        return key not in (*COUNTS, *self.runs[0].results.get("plain_numbers", ()))

    def title(self, key: str) -> str:
        return key.replace("_", " ") + " (%)" * self.is_share(key)

    def cell(self, name: str, key: str) -> str:
        """A test set's score, over the seeds."""
        values: list[Any] = [summary.get(key) for summary in self.tests.get(name, [{}])]
        if None in values:
            return MISSING
        if self.is_share(key) and 0.9995 <= statistics.fmean(values) < 1:
            return ">99.9"  # "100.0" would hide the few positions that are wrong
        form = ".1f" if self.is_share(key) or key in COUNTS else ".4g"
        return mean_and_error(values, self.is_share(key), form)


def marked(name: str, results: dict[str, Any]) -> str:
    """The name of a test set, which says so if it is not from the data that the run was given."""
    return name + " (generated)" * (name in results.get("generated", ()))


def _changed(config: ConfigDict, folder: Path) -> str:
    """What the restart in this folder set, but for the options that came with another part."""
    both = map(as_stored, (config, resolve(workdirs.read_config(folder)["config"])))
    old, new = (leaves | dict(stage_fields(leaves)) for leaves in both)
    unsaid = "seed", "restarts.", "run.", "train.data"
    keys = [key for key in new if new[key] != old.get(key, new[key]) and not key.startswith(unsaid)]
    narrowest = [key for key in keys if not any(other.startswith(f"{key}.") for other in keys)]
    return ", ".join(f"{key}={new[key]}" for key in narrowest) or "another seed"


def _attempts(workdir: Path, stored: workdirs.Stored, config: ConfigDict) -> Iterator[Attempt]:
    """The kept one needs no folder of its own, which a copy of a workdir may lack."""
    folder_of = (migrations if stored.format == 1 else workdirs).attempt_folder
    further = sum((stored.results or {}).get(kind, 0) for kind in ("restarts", "refinements"))
    for number in range(1 + further):
        folder, kept = folder_of(workdir, number), number == stored.kept
        label = f"attempt {1 + number}" if number else "first attempt"
        if number and (folder / "config.json").exists():
            label += f": {_changed(config, folder)}"
        metrics = workdirs.kept_metrics(workdir, stored) if kept else read_metrics(folder)
        yield Attempt(label, kept, metrics)


def read_run(workdir: Path) -> Run:
    if not (stored := workdirs.read(workdir)) or not (results := stored.results):
        raise UsageError(f"{workdir}: has no results.json; name a workdir whose run has finished")
    if results["steps"] != stored.config["train"]["steps"]:
        raise UsageError(f"{workdir}: its results are from before it went on; finish the run")
    config = resolve(results["config"])
    return Run(workdir, config, results, list(_attempts(workdir, stored, config)))


def _settings(run: Run, varied: Sequence[str]) -> dict[str, Any]:
    leaves = flatten(run.config.to_dict())
    own = {key: x for key, x in leaves.items() if not key.startswith("run.")}
    own |= {key: x for key, x in [*leaves.items(), *stage_fields(leaves)] if key in varied}
    return {key: x for key, x in own.items() if key != "seed"}


def group_runs(runs: Sequence[Run], varied: Sequence[str] = ()) -> list[Group]:
    """In order of task, and told apart by the `varied` keys, or else by those that differ."""
    alike = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.config.task):
        identity = [_settings(run, varied), list(run.results["tests"])]
        alike[json.dumps(identity, sort_keys=True)].append(run)
    tasks = [make_task(seeds[0].config) for seeds in alike.values()]
    names = [(task.config.task, task.label) for task in tasks]
    settings = [_settings(seeds[0], varied) for seeds in alike.values()]
    groups = []
    for task, name, own, seeds in zip(tasks, names, settings, alike.values(), strict=True):
        rivals = [other for other, called in zip(settings, names, strict=True) if called == name]
        differing = [key for key in own if any(other.get(key) != own[key] for other in rivals)]
        keys = [key for key in varied if key in own] or differing
        detail = ", ".join(f"{key}={own[key]}" for key in keys)
        detail = detail if varied or len(detail) <= 60 else seeds[0].workdir.name
        groups.append(Group(name[1] + f" ({detail})" * bool(keys), task, seeds))
    return groups


def mean_and_error(values: Sequence[Any], percent: bool, form: str = ".1f") -> str:
    """The mean, and with several seeds its standard error."""
    values = [100 * value if percent else value for value in values]
    if len(set(values)) == 1 and isinstance(values[0], int):
        return str(values[0])
    mean = format(statistics.fmean(values), form)
    if len(values) == 1:
        return mean
    return f"{mean} ± {statistics.stdev(values) / len(values) ** 0.5:{form}}"


def column(group: Group, metric: str, names: Sequence[str]) -> list[float]:
    """For each seed, the metric's mean over these test sets. Empty if one was not run."""
    if not all(name in group.tests for name in names):
        return []
    return [statistics.fmean(run.results["tests"][n][metric] for n in names) for run in group.runs]


def paper_table(groups: Sequence[Group]) -> list[list[str]]:
    """A heading, a row for each group, and a row for each published model that was not run."""
    task = groups[0].task
    if not task.columns:
        return []
    figures = {
        label: {name: f"{x:g}" for name, x in zip(task.columns, row, strict=True) if x is not None}
        for label, row in task.published.items()
    }
    known = [name for name in task.columns if any(name in row for row in figures.values())]

    def published(label: str) -> list[str]:
        return [figures.get(label, {}).get(name, MISSING) for name in known]

    rows = [["model", "seeds", *task.columns, *(f"published: {name}" for name in known)]]
    for group in groups:
        ours = [column(group, *source) for source in task.columns.values()]
        cells = [mean_and_error(values, percent=True) if values else MISSING for values in ours]
        rows.append([group.label, str(len(group.runs)), *cells, *published(group.task.label)])
    absent = [label for label in task.published if all(g.task.label != label for g in groups)]
    not_run = ["0", *[MISSING] * len(task.columns)]
    return rows + [[label, *not_run, *published(label)] for label in absent]
