import json
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.train import feed

pytest.importorskip("tensorflow_datasets")


@pytest.mark.parametrize(
    "name, config, model, inside",
    [
        ("pathfinder/length_9", "locrnn_pf", "locrnn-pathfinder", ""),
        ("mazes/size_9", "locrnn_mazes", "locrnn-mazes", ""),
        ("dfs_traces/n_8", "dfs_exact", "stack-dfs", "traces.jsonl"),
    ],
)
def test_both_layouts_hold_the_same_examples_and_feed_training(adrnn, name, config, model, inside):
    prepared = adrnn("generate", name, "--examples=6").out.splitlines()[-1]
    original = Path(adrnn("generate", name, "--examples=6", "--original=train").out.strip(), inside)
    adrnn("generate", name).refused("already exists")
    tasks = [
        checked_task(
            load_config(f"{config}:smoke", [("train.data", str(p)), ("train.held_out", 0)])
        )
        for p in (prepared, original)
    ]
    first, second = (
        feed.batch_maker(task, range(4), feed.split(task, Path(task.config.train.data))[1])(1)
        for task in tasks
    )
    if isinstance(first, dict):
        first = {key: first[key] for key in second}  # a folder has no labels for a side loss
    jax.tree.map(assert_array_equal, first, second)
    assert len(feed.split(tasks[0], Path(prepared))[2]["test split"]) == 6
    (summary,) = adrnn("evaluate", model, prepared, "--json").json
    assert summary["examples"] == 6
    assert summary["accuracy"] > 0.8


def test_a_users_folder_trains_and_a_shipped_model_fine_tunes(adrnn, tmp_path, no_plots):
    folder = adrnn("generate", "mazes/size_9", "--examples=5", "--original=train").out.strip()
    settings = [
        f"train.data={folder}",
        "train.init_from=locrnn-mazes",
        "train.steps=2",
        "test.sizes=9",
        "test.examples=4",
        "train.held_out=0.4",
        "validation.times=0",
    ]
    settings += [
        "optimizer.name=adamw",
        "optimizer.learning_rate=1e-5",
        "train.curriculum=[{'share':1,'sizes':[15],'unroll':2,'burn_in':9}]",
    ]
    assert adrnn("train", "--config=locrnn_mazes", *(f"--config.{s}" for s in settings)).status == 0
    results = json.loads((tmp_path / "runs/locrnn_mazes/results.json").read_text())
    found = [(name, x["examples"], x["accuracy"]) for name, x in results["tests"].items()]
    assert (found, results["generated"]) == ([("held out", 2, 1), ("size 9", 4, 1)], ["size 9"])


@pytest.mark.parametrize("size, held", [(1, 0), (2, 1), (10, 1), (97, 10), (1000, 100)])
def test_what_is_held_out_is_not_trained_on_and_comes_from_all_over(toy, tmp_path, size, held):
    task = checked_task(load_config(toy.removeprefix("--config="), [("train.held_out", 0.1)]))
    task.read = lambda path: range(size)
    _, train, sets = feed.split(task, tmp_path)
    tested = list(sets.get("held out", ()))
    assert (len(tested), sorted([*train, *tested])) == (held, list(range(size)))
    in_each_fifth = np.histogram(tested, 5, (0, size))[0]
    assert held < 10 or (abs(in_each_fifth - held / 5) <= held / 10).all()


@pytest.mark.parametrize("size", [1, 12, 97])
def test_each_epoch_visits_each_example_once(size):
    epochs = np.array([feed._draw(range(size), 0, 0, i) for i in range(3 * size)]).reshape(3, size)
    assert_array_equal(np.sort(epochs), [range(size)] * 3)
    assert size == 1 or (epochs[0] != epochs[1]).any()


def test_unknown_sets_are_refused(adrnn):
    adrnn("generate", "chess").refused("chess", "mazes")
    adrnn("generate", "mazes/size_10").refused("size_10", "size_9")
