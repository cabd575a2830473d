"""The tables of docs/recipe.md.

    python experiments/study_recipe.py problems [--only flood sand] [--seeds 0 1 2]
    python experiments/study_recipe.py sure [--only flood sand] [--seeds 3]
    python experiments/study_recipe.py ablations [--only recipe no_noise]

Each prints a line of JSON for each run. Run it again to resume.
"""

import argparse
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import rivals
from jax import lax

import adrnn_jax
from adrnn_jax.arrays.problems import PROBLEMS
from adrnn_jax.harness import devices
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.data.sets import generated
from adrnn_jax.harness.data.splits import Splits, make_splits
from adrnn_jax.harness.store.models import Provenance, open_model
from adrnn_jax.harness.train.validation import Validation
from adrnn_jax.supervised.examples import Example
from adrnn_jax.supervised.inference import after_steps

# This model runs to the cap on many grids, at ten seconds each.
FEWER_TESTS = {("curves", 2): {"test.examples": 20}}
WATCHED = 4  # test examples that are followed step by step, without tiles
EXAMPLES = 10_000, 400, 40, 4
TESTED = {1: 100, 2: 100, 4: 50, 8: 24, 16: 6}  # examples, by the multiple of the trained size
DIRECTIONAL = "sand", "prefix_sums"
ABLATED = "flood", "nearer_seed", "prefix_sums"
ABLATIONS: dict[str, dict[str, Any]] = {
    "recipe": {},
    "locrnn": {"cell.name": "locrnn"},
    "adam": {"optimizer.name": "adamw"},
    "no_running_on": {"train.curriculum.0.burn_in": 0},
    "no_warm_up": {"objective.halting_warm_up": 0},
    "no_noise": {"objective.noise": 0.0},
    "no_price": {"objective.change_weight": 0.0},
    "no_rounding": {"state.spacing": 0.0, "halting.rest_tolerance": 0.02},
    "cross_entropy": {"readout.loss": "cross_entropy"},
}


@jax.jit
def _followed(model: Any, x: jax.Array, steps: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The last step that changed the answer, and whether the state is then a fixed point."""
    cell, h0 = model.layer.cell, model.encode(x[None])
    drive = cell.drive(h0)

    def step(t: jax.Array, carry: tuple) -> tuple:
        states = carry[0], cell(carry[0], drive)
        old, new = (model.decode(cell.output(state)).argmax(-1) for state in states)
        return states[1], jnp.where((old != new).any(), t + 1, carry[1])

    state, needed = lax.fori_loop(0, steps, step, (cell.initial_state(h0), 1))
    return needed, (cell(state, drive) == state).all()


def _halting(workdir: Path) -> dict[str, Any]:
    task: Any
    task, model = open_model(workdir)
    task.config.train.examples = 100  # only the test is needed
    examples = task.examples(task.own_data()[f"size_{task.config.test.sizes[0]}"][:WATCHED], False)
    steps = [record["steps"] for record in task.score(model, examples, None)]
    followed = [_followed(model, one.x, n) for one, n in zip(examples, steps, strict=True)]
    needed, fixed = np.transpose(jax.device_get(followed)).tolist()
    return {"steps": steps, "needed": needed, "fixed_points": sum(fixed)}


def problems(out: Path, only: Sequence[str], seeds: Sequence[int]) -> Iterator[dict[str, Any]]:
    for name, seed in ((name, seed) for name in only or PROBLEMS for seed in seeds):
        workdir = out / f"{name}-{seed}"
        seeded = dict.fromkeys(["seed", "train.seed", "test.seed"], seed)
        settings = seeded | FEWER_TESTS.get((name, seed), {})
        run = adrnn_jax.train(f"locrnn_arrays:{name}", workdir, settings)
        results = json.loads((workdir / "results.json").read_text())
        kept = {key: results[key] for key in ("held", "restarts", "seconds", "tests")}
        yield {"problem": name, "seed": seed} | kept | (_halting(workdir) if run.held else {})


def _counts(model: Any, name: str, sizes: dict[int, int]) -> dict[int, dict[str, int]]:
    """By size: how many new examples are right, sure, and sure but wrong."""
    counts = {}
    for size, count in sizes.items():
        found = adrnn_jax.evaluate(model, PROBLEMS[name].make, size=size, examples=count, seed=1)
        shares = {"right": found.accuracy, "sure": found.sure, "wrong": found.sure_but_wrong}
        counts[size] = {"of": count} | {key: round(count * x) for key, x in shares.items()}
    return counts


def _hardly_larger(workdir: Path, name: str) -> Any:
    """The run's model, as if its validation examples had been only one position longer a side."""
    task: Any
    task, model = open_model(workdir)
    task.config.test.sizes, task.config.test.examples = (PROBLEMS[name].trained + 1,), 256
    examples = task.examples(task.unpack(PROBLEMS[name].make), training=False)
    task.verdict = Validation(task, Splits({}, examples, {}, {"val": examples})).verdict(model)
    model.provenance = Provenance.of(task)
    return model


def sure(out: Path, only: Sequence[str], seeds: Sequence[int]) -> Iterator[dict[str, Any]]:
    """A model that fails validation is never sure, and so is not tested."""
    for seed, count, name in itertools.product(seeds, EXAMPLES, only or PROBLEMS):
        workdir, trained = out / f"sure-{name}-{count}-{seed}", PROBLEMS[name].trained
        settings = {"seed": seed, "train.seed": seed, "train.examples": count}
        settings |= {"test.sizes": trained, "test.examples": 1, "validation.times": 0}
        one_attempt = {"restarts.times": 0, "cell.directional": name in DIRECTIONAL}
        settings |= {"restarts.times": 2} if count == EXAMPLES[0] else one_attempt
        run = adrnn_jax.train(f"locrnn_arrays:{name}", workdir, settings)
        line = {"problem": name, "examples": count, "seed": seed, "verdict": run.verdict}
        if run.held:
            line["tests"] = _counts(workdir, name, {k * trained: n for k, n in TESTED.items()})
        near = _hardly_larger(workdir, name)
        if near.provenance.task().verdict.passed:
            line["hardly_larger"] = _counts(near, name, {trained + 1: 100, 2 * trained: 16})
        yield line


def _one_attempt(name: str, seed: int) -> dict[str, Any]:
    """A row's cell is told its direction, as the restart that solves it is."""
    return {
        "seed": seed,
        "cell.directional": name == "prefix_sums",
        "restarts.times": 0,
        "validation.target": 0.0,
        "validation.times": 0,
        "validation.reach": 0,
        "halting.steps_per_position": 0.25,
        "test.sizes": (3 * PROBLEMS[name].trained,),
        "test.examples": 32,
    }


def _at_best_step(model: Any, examples: Sequence[Example], cap: int) -> float:
    steps = np.geomspace(rivals.STEPS, cap, 12).astype(np.int32)
    answers = (np.argmax(after_steps(model, one.x[None], steps), -1) for one in examples)
    right = [
        (x == one.y).reshape(len(x), -1).all(1) for x, one in zip(answers, examples, strict=True)
    ]
    return float(np.mean(right, 0).max())


def _ablated(row: str, name: str, seed: int, out: Path) -> dict[str, float]:
    spec, settings = f"locrnn_arrays:{name}", _one_attempt(name, seed) | ABLATIONS.get(row, {})
    if "cell.name" in settings:
        del settings["cell.directional"]
    if row in ABLATIONS:
        tests = adrnn_jax.train(spec, out / f"{row}-{name}-{seed}", settings).tests
        return {key: test.accuracy for key, test in tests.items()}
    task: Any = checked_task(
        load_config(spec, [*settings.items(), ("readout.loss", "cross_entropy")])
    )
    record, examples, sets, *_ = make_splits(generated(task))
    task = checked_task(task.config, record["facts"])
    model = rivals.train(row, task, examples or ())
    return {key: _at_best_step(model, x, task.default_cap(x[0].x)) for key, x in sets.items()}


def ablations(out: Path, only: Sequence[str], seeds: Sequence[int]) -> Iterator[dict[str, Any]]:
    for row in only or [*ABLATIONS, *rivals.RIVALS]:
        for name, seed in ((name, seed) for name in ABLATED for seed in seeds):
            yield {"row": row, "problem": name, "seed": seed} | _ablated(row, name, seed, out)


STUDIES = {"problems": problems, "sure": sure, "ablations": ablations}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--only", nargs="+", default=(), help="problems, or rows of the table")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--out", type=Path, default="runs/recipe")
    arguments = parser.parse_args()
    devices.keep_freed_memory()
    devices.cache_programs()
    for line in STUDIES[arguments.study](arguments.out, arguments.only, arguments.seeds):
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
