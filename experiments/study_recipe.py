"""The tables of docs/recipe.md and docs/rules.md.

    python experiments/study_recipe.py problems [--only flood sand] [--seeds 0 1 2]
    python experiments/study_recipe.py rules [--only flood sand] [--seeds 0 1 2]
    python experiments/study_recipe.py held_out
    python experiments/study_recipe.py examples [--only flood]
    python experiments/study_recipe.py ablations [--only recipe no_latch]
    python experiments/study_recipe.py rivals [--only automaton]

Each prints a line of JSON for each run. Run it again to resume.
"""

import argparse
import functools
import itertools
import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import rivals
from held_out import HELD_OUT
from jax import lax

import adrnn_jax
from adrnn_jax.arrays.problems import PROBLEMS
from adrnn_jax.harness import devices
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.data.sets import generated
from adrnn_jax.harness.data.splits import make_splits
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.supervised.examples import Example
from adrnn_jax.supervised.inference import after_steps

Lines = Iterator[dict[str, Any]]

TESTS = 40  # examples of the tested size
WATCHED = 2  # of those, which are followed step by step, without tiles
RULE_TESTS = 200
NO_RULE = "hysteresis", "pores", "shortest_route"  # floats, a volume, and no model that passes
FEW = "flood", "nearer_seed", "lamps", "prefix_sums"
EXAMPLES = 10, 30, 150, 1000, 10_000
ABLATED = "lamps", "nearer_seed", "curves"
ABLATIONS: dict[str, dict[str, Any]] = {
    "recipe": {},
    "no_latch": {"cell.forgets": True},
    "adam": {"optimizer.name": "adamw"},
    "no_running_on": {"train.curriculum.0.burn_in": 0},
    "no_delay": {"objective.delay_weight": 0.0},
    "skipping": {"objective.skip_share": 0.3},
    "no_rounding": {"state.spacing": 2**-10, "state.tolerance": 0.02},
}
FURTHER = dict.fromkeys(
    ["recipe", "adam"], ("automaton", "percolation", "maze")
)  # where ABLATED ties
RATES, WIDTHS = (1e-3, 3e-3, 1e-2), (16, 32)  # of the rivals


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
    task.config.validation.reach = 0
    examples = task.examples(task.own_data()[f"size_{task.config.test.sizes[0]}"][:WATCHED], False)
    steps = [int(x.steps) for x in task.answer(model, [one.x for one in examples], None)]
    followed = [_followed(model, one.x, n) for one, n in zip(examples, steps, strict=True)]
    needed, fixed = np.transpose(jax.device_get(followed)).tolist()
    return {"steps": steps, "needed": needed, "fixed_points": sum(fixed)}


def _seeded(seed: int) -> dict[str, Any]:
    return dict.fromkeys(["seed", "train.seed", "test.seed"], seed)


def _results(workdir: Path) -> dict[str, Any]:
    results = json.loads((workdir / "results.json").read_text())
    keys = "held", "restarts", "refinements", "seconds", "tests"
    return {key: results[key] for key in keys if key in results}


def problems(out: Path, only: Sequence[str], seeds: Sequence[int]) -> Lines:
    for name, seed in itertools.product(only or PROBLEMS, seeds):
        workdir, settings = out / f"{name}-{seed}", _seeded(seed) | {"test.examples": TESTS}
        run = adrnn_jax.train(f"locrnn_arrays:{name}", workdir, settings)
        halting = _halting(workdir) if run.held else {}
        yield {"problem": name, "seed": seed} | _results(workdir) | halting


def rules(out: Path, only: Sequence[str], seeds: Sequence[int]) -> Lines:
    """Of the models of `problems`."""
    for name, seed in itertools.product(only or [x for x in PROBLEMS if x not in NO_RULE], seeds):
        line, start = {"problem": name, "seed": seed}, time.monotonic()
        try:
            rule = adrnn_jax.extract(out / f"{name}-{seed}")
        except adrnn_jax.UsageError as error:
            yield line | {"seconds": time.monotonic() - start, "refused": str(error)}
            continue
        line |= {"seconds": time.monotonic() - start, "bits": rule.bits, "text": str(rule)}
        size, make = PROBLEMS[name].tested, PROBLEMS[name].generator(seed)
        found = adrnn_jax.evaluate(rule, make, size=size, examples=RULE_TESTS)
        yield line | {key: getattr(found, key) for key in ("accuracy", "sure", "sure_but_wrong")}


def held_out(out: Path, only: Sequence[str], seeds: Sequence[int]) -> Lines:
    for name, seed in itertools.product(only or HELD_OUT, seeds):
        workdir, problem = out / f"{name}-{seed}", HELD_OUT[name]
        settings = _seeded(seed) | {"test.examples": TESTS}
        settings |= {"train.sizes": [problem.trained], "test.sizes": [problem.tested]}
        adrnn_jax.fit(problem.make, workdir=workdir, settings=settings)
        yield {"problem": name, "seed": seed} | _results(workdir)


def _one_attempt(name: str, seed: int) -> dict[str, Any]:
    """With no validation, and so with no refinement and no restart."""
    return _seeded(seed) | {
        "restarts.times": 0,
        "validation.target": 0.0,
        "validation.times": 0,
        "validation.reach": 0,
        "halting.steps_per_position": 0.1,
        "test.sizes": (3 * PROBLEMS[name].trained,),
        "test.examples": 32,
    }


def _scores(name: str, workdir: Path, settings: dict[str, Any]) -> dict[str, float]:
    adrnn_jax.train(f"locrnn_arrays:{name}", workdir, settings)
    (test,) = (x for key, x in _results(workdir)["tests"].items() if key.startswith("size"))
    return {
        key: test[key] for key in ("accuracy", "position_accuracy", "mean_steps") if key in test
    }


def examples(out: Path, only: Sequence[str], seeds: Sequence[int]) -> Lines:
    """With 30 examples, also without the symmetries."""
    cases = [*((count, True) for count in EXAMPLES), (EXAMPLES[1], False)]
    for name, seed, (count, used) in itertools.product(only or FEW, seeds, cases):
        settings = _one_attempt(name, seed) | {"train.examples": count}
        settings |= {} if used else {"train.symmetries": False, "cell.directional": True}
        row = "recipe" if count == EXAMPLES[-1] else f"examples-{count}-{used}"
        line = {"problem": name, "seed": seed, "examples": count, "symmetries": used}
        yield line | _scores(name, out / f"{row}-{name}-{seed}", settings)


def ablations(out: Path, only: Sequence[str], seeds: Sequence[int]) -> Lines:
    cases = [(row, name) for row in only or ABLATIONS for name in ABLATED + FURTHER.get(row, ())]
    for (row, name), seed in itertools.product(cases, seeds):
        settings, workdir = _one_attempt(name, seed) | ABLATIONS[row], out / f"{row}-{name}-{seed}"
        yield {"row": row, "problem": name, "seed": seed} | _scores(name, workdir, settings)


def _at_best_step(model: Any, examples: Sequence[Example], cap: int) -> tuple[float, float]:
    """The shares of examples and of positions that are right."""
    steps = np.geomspace(rivals.STEPS, cap, 12).astype(np.int32)
    x, y = (np.stack(column) for column in zip(*(one[:2] for one in examples), strict=True))
    right = (np.argmax(after_steps(model, x, steps), -1) == y).reshape(len(steps), len(x), -1)
    return max(zip(right.all(2).mean(1).tolist(), right.mean((1, 2)).tolist(), strict=True))


def search_rivals(_: Path, only: Sequence[str], seeds: Sequence[int]) -> Lines:
    """The rate is searched at the first width, and the other widths take the best."""
    for row, name, seed in itertools.product(only or rivals.RIVALS, ABLATED[:2], seeds):
        settings = _one_attempt(name, seed) | {"readout.loss": "cross_entropy"}
        task: Any = checked_task(load_config(f"locrnn_arrays:{name}", list(settings.items())))
        record, train, sets, *_rest = make_splits(generated(task))
        task = checked_task(task.config, record["facts"])
        trained = functools.partial(rivals.train, row, task, train or ())
        models = {(rate, WIDTHS[0]): trained(rate, WIDTHS[0]) for rate in RATES}
        val = list(sets["val"])[:8]
        scores = {k: _at_best_step(x, val, 6 * rivals.STEPS) for k, x in models.items()}
        rate, _width = max(scores, key=scores.__getitem__)
        for width in WIDTHS[1:]:
            models[rate, width] = trained(rate, width)
            scores[rate, width] = _at_best_step(models[rate, width], val, 6 * rivals.STEPS)
        best, test = max(scores, key=scores.__getitem__), sets[f"size_{task.config.test.sizes[0]}"]
        accuracy, positions = _at_best_step(models[best], test, 10 * rivals.STEPS)
        line = {"row": row, "problem": name, "seed": seed, "rate": best[0], "width": best[1]}
        yield line | {"accuracy": accuracy, "position_accuracy": positions}


STUDIES = {
    "problems": problems,
    "rules": rules,
    "held_out": held_out,
    "examples": examples,
    "ablations": ablations,
    "rivals": search_rivals,
}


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
