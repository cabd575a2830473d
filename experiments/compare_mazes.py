"""The first paper's Tables 1 and 2 for mazes, from the routes alone.

    python experiments/compare_mazes.py [MODEL...]

Every model has the same two stages. The first runs no halting rule, and is tried under three
recipes with seed 0. The second goes on under the best of them, with ACT if the model has it. All
choices are made on other mazes of the trained sizes. Run it again to resume.
"""

import argparse
import functools
from pathlib import Path
from typing import Any, NamedTuple

import adrnn_jax
from adrnn_jax.harness import devices, evaluation
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.mazes.presets import ACT_FROM_ROUTES, PRESETS, stage
from adrnn_jax.mazes.task import test_example
from adrnn_jax.presets import Settings

SEEDS = range(3)
RATIOS = 0.1, 0.01, 0.001, 0.0001  # of stable halting; the first is the paper's
COLUMNS = {"9, 15": (9, 15), "19": (19,), "25": (25,)}
VALIDATION_SEED, TEST_SEED, MAZES = 7, 2, 100  # of each size


class Recipe(NamedTuple):
    settings: Settings
    first: tuple[dict, ...]  # each stage's curriculum
    second: tuple[dict, ...]


LIKE_THE_PAPER = Recipe(
    {"cell.kernel_size": 5, "objective.margin": 0.0, "objective.route_weight": 1.0},
    (stage(0.6, (9,), 4, 8), stage(0.4, (9, 15), 4, 20)),
    (stage(1, (9, 15), 4, 20),),
)
RECIPES = {
    "ours": Recipe(
        {"optimizer.name": "soap"},
        PRESETS["default"]["train.curriculum"],
        (stage(0.65, (9,), 4, 44), stage(0.35, (15,), 4, 92)),
    ),
    **{
        f"paper_{name}": LIKE_THE_PAPER._replace(
            settings=LIKE_THE_PAPER.settings | {"optimizer.name": name}
        )
        for name in ("soap", "muon")
    },
}
UNTESTED = {"validation.times": 0, "test.sizes": (9,), "test.examples": 1}  # `score` does that
FIRST = {"train.steps": 2000, "optimizer.learning_rate": 0.01}
SECOND = {"train.steps": 800, "optimizer.learning_rate": 0.003}
ACT = ACT_FROM_ROUTES | {"objective.ponder_half_life": 160}


class Model(NamedTuple):
    config: str
    own: Settings
    has_act: bool = False


MODELS = {
    "locrnn": Model("locrnn_mazes", {}, True),
    "no_interneurons": Model(
        "locrnn_mazes", {"cell.interneurons": False, "cell.features": 32}, True
    ),
    "convgru": Model("convgru_mazes", {}, True),
    "hconvgru": Model("hconvgru_mazes", {}),
    "contractive": Model("contractive_mazes", {}),
    "rresnet": Model("rresnet_mazes", {}, True),
    "resnet": Model(
        "resnet_mazes", {"train.curriculum": (stage(1, (9, 15), 1),), "halting.steps": 1}
    ),
}


def score(folder: Path, sizes: tuple[int, ...], seed: int, ratio: float = 0) -> dict[str, Any]:
    """With a `ratio`, under stable halting."""
    task: Any
    task, model = open_model(folder)
    if ratio:
        model.layer = adrnn_jax.Stability(model.layer.cell, ratio)
    cap = max(sizes) ** 2 if ratio else None
    mazes = [test_example(seed, size, "original", i) for size in sizes for i in range(MAZES)]
    return evaluation.summarise(evaluation.score(task, model, mazes, cap), task)


def merit(folder: Path, ratio: float = 0) -> tuple[float, float]:
    summary = score(folder, COLUMNS["9, 15"], VALIDATION_SEED, ratio)
    return summary["accuracy"], summary["position_accuracy"]


def train(model: Model, out: Path, name: str, seed: int, start: Path | None = None) -> Path:
    """The first stage under this recipe, or from the model `start`, the second."""
    recipe = RECIPES[name]
    longest = recipe.first[-1]["burn_in"] + recipe.first[-1]["unroll"]
    settings = {"halting.rule": "fixed", "halting.steps": longest}
    if start:
        settings = (ACT if model.has_act else settings) | SECOND | {"train.init_from": str(start)}
        settings |= {"train.curriculum": recipe.second, "seed": seed + len(SEEDS)}  # other mazes
    else:
        settings |= FIRST | {"train.curriculum": recipe.first, "seed": seed}
    folder = out / f"{name}-{seed}-{'second' if start else 'first'}"
    settings |= UNTESTED | recipe.settings | model.own
    adrnn_jax.train(model.config, folder, settings)
    return folder


def print_row(name: str, folders: list[Path], ratio: float = 0) -> None:
    for column, sizes in COLUMNS.items():
        summaries = [score(folder, sizes, TEST_SEED, ratio) for folder in folders]
        shares = [round(100 * x["accuracy"], 1) for x in summaries]
        steps, capped = ([round(x[key]) for x in summaries] for key in ("mean_steps", "capped"))
        print(f"{name}, sizes {column}: {shares}, steps {steps}, capped {capped}", flush=True)


def compare(name: str, out: Path) -> None:
    run = functools.partial(train, MODELS[name], out / name)
    tried = {recipe: run(recipe, SEEDS[0]) for recipe in RECIPES}
    merits = {recipe: merit(folder) for recipe, folder in tried.items()}
    best = max(merits, key=merits.__getitem__)
    print(f"{name} takes {best}, by the mazes and the blocks that are right: {merits}")
    print_row(name, folders := [run(best, seed, run(best, seed)) for seed in SEEDS])
    if name == "hconvgru":  # as in the paper, stable halting is only a way to test it
        ratio = max(RATIOS, key=functools.partial(merit, folders[0]))
        for each in dict.fromkeys([RATIOS[0], ratio]):
            print_row(f"{name}, stable halting at {each}", folders, each)
        for recipe, folder in tried.items():
            print(f"{name}, {recipe}, stable halting at {RATIOS[0]}: {merit(folder, RATIOS[0])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--out", type=Path, default=Path("runs/compare_mazes"))
    arguments = parser.parse_args()
    devices.keep_freed_memory()
    devices.cache_programs()
    for name in arguments.models:
        compare(name, arguments.out)


if __name__ == "__main__":
    main()
