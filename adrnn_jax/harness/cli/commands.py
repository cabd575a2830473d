"""What each command of `adrnn` does. Each returns its exit status.

Orbax, matplotlib and TFDS are slow to import, so only the commands that use them load them.
"""

import contextlib
import json
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from adrnn_jax.base.task import Task
from adrnn_jax.harness import api, devices, evaluation, hosts
from adrnn_jax.harness.cli import cluster, solving
from adrnn_jax.harness.cli.parser import parse
from adrnn_jax.harness.config.loading import load_config, run_file, split_spec
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.errors import UsageError, user_input
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store.files import write_whole
from adrnn_jax.harness.store.models import find_model, open_model, rule_folder

SOURCES = ".py", ".c", ".html"  # what a rule is exported as


def train(arguments: Namespace) -> int:
    if arguments.print_config:
        task = checked_task(load_config(arguments.config, arguments.overrides))
        print(json.dumps(task.config.to_dict(), indent=2))
        return 0
    from adrnn_jax.harness.report.runs import marked
    from adrnn_jax.harness.train.trainer import train_and_evaluate

    joined = arguments.coordinator, arguments.processes, arguments.process, arguments.cluster
    cluster.join(*joined, arguments.heartbeat)
    config = load_config(arguments.config, arguments.overrides)
    path, preset = split_spec(arguments.config)
    workdir = arguments.workdir or Path("runs", f"{path.stem}-{preset}" if preset else path.stem)
    results = train_and_evaluate(config, workdir, [key for key, _ in arguments.overrides])
    if hosts.leads():
        print(evaluation.table({marked(name, results): x for name, x in results["tests"].items()}))
        last = results.get("last_step", results["steps"])
        if results.get("best_step") == results.get("tested_step", last) != last:
            print(f"These are of step {results['tested_step']}, which validated best.")
        print(f"The model, its results and report.html are in {workdir}.")
        if "verdict" in results:
            print(api.conclusion(results))
    return 0


def sweep(arguments: Namespace) -> int:
    from adrnn_jax.harness.cli import sweeping

    axes = sweeping.axes(arguments.over)
    trials = sweeping.grid(arguments.config, axes, arguments.overrides)
    out = arguments.out or f"runs/{split_spec(arguments.config)[0].stem}-sweep"
    return sweeping.sweep(trials, out, arguments.jobs, list(axes))


def _open_model(words: list[str]) -> tuple[Task, Any]:
    """The first word that names a model. One before it may be the value of the task's option."""
    for word in words:
        with contextlib.suppress(UsageError):
            folder = find_model(word)
            break
    else:
        folder = find_model(words[0])
    return open_model(folder)


def evaluate(arguments: Namespace) -> int:
    devices.split_cpu(8)
    task, model = _open_model(arguments.words)
    arguments = parse(arguments.argv, task.score_options)
    options = {name: vars(arguments)[name] for name in task.score_options}
    place = arguments.data, arguments.set
    name, summary = api.summary(task, model, *place, arguments.max_steps, **options)
    table = evaluation.table({f"{Path(arguments.data).name} ({name})": summary})
    print(json.dumps({"set": name} | summary) if arguments.json else table)
    return 0


def solve(arguments: Namespace) -> int:
    task, model = _open_model(arguments.words)
    arguments = parse(arguments.argv, task.solve_options)
    options = {name: vars(arguments)[name] for name in task.solve_options}
    solver = api.solver(task, model, arguments.max_steps, **options)
    return solving.solve_files(solver, arguments.files, arguments.out, as_json=arguments.json)


def report(arguments: Namespace) -> int:
    from adrnn_jax.harness.report.page import compare

    if Path(arguments.out).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{arguments.out}: a report is a web page; end --out with .html")
    compare(arguments.workdirs, arguments.out)
    print(arguments.out)
    return 0


def generate(arguments: Namespace) -> int:
    from adrnn_jax.harness.store import data_sets

    print(data_sets.generate(arguments.name, arguments.out, arguments.examples, arguments.original))
    return 0


def extract(arguments: Namespace) -> int:
    from adrnn_jax.harness import extraction

    print(extraction.extract(arguments.workdir))
    return 0


def _artifact(task: Task, model: Any) -> bytes:
    program, shapes = task.program(model)

    def named(*arrays: jax.Array) -> dict[str, jax.Array]:
        return program(*arrays)

    # The artifact holds this as plain text, which can be read where the rest cannot.
    named.__name__ = f"exported_by_jax_{jax.__version__}"
    with devices.precision(task.config):
        exported = jax.export.export(jax.jit(named), platforms=("cpu", "cuda", "tpu"))(*shapes)
    return bytes(exported.serialize())


def export(arguments: Namespace) -> int:
    if Path(arguments.file).exists() or buckets.occupied(arguments.file):
        raise UsageError(f"{arguments.file}: already exists; remove it, or choose another name")
    name, suffix = arguments.model, Path(arguments.file).suffix.lower()
    has_rule = suffix in SOURCES and buckets.occupied(rule_folder(name))
    task, model = open_model(rule_folder(name) if has_rule else name)
    with user_input():
        if (source := task.source(model, suffix)) is None and suffix in SOURCES:
            raise ValueError(f"{name}: has no rule to write as {suffix}; run adrnn extract first")
        content = source.encode() if source else _artifact(task, model)
    with user_input(arguments.file), buckets.output(arguments.file) as file:
        write_whole(file, content)
    print(arguments.file)
    return 0


COMMANDS: dict[str, Callable[[Namespace], int]] = {
    command.__name__: command
    for command in (train, sweep, evaluate, solve, report, generate, extract, export)
}


def run(arguments: Namespace) -> int:
    devices.keep_freed_memory()
    # Only process 0 writes to a cache. On GPUs, one that finds no program there would then wait
    # for process 0 to share the tuning of a program that it has no need to compile.
    if not (vars(arguments).get("cluster") or vars(arguments).get("coordinator")):
        devices.cache_programs()
    for path in arguments.load or ():
        run_file(path)
    return COMMANDS[arguments.command](arguments)
