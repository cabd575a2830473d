import json
from pathlib import Path

import jax
import pytest
from numpy.testing import assert_array_equal

from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.data import sets
from adrnn_jax.harness.data.splits import make_splits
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
    splits = [make_splits(sets.read(task, Path(task.config.train.data))) for task in tasks]
    first, second = (feed.batch_maker(tasks[i], range(4), splits[i])(1) for i in range(2))
    if isinstance(first, dict):
        first = {key: first[key] for key in second}  # a folder has no labels for a side loss
    jax.tree.map(assert_array_equal, first, second)
    assert len(splits[0].tests["test split"]) == 6
    (summary,) = adrnn("evaluate", model, prepared, "--json").json
    assert (summary["set"], summary["examples"]) == ("test split", 6)
    assert summary["accuracy"] > 0.8


@pytest.mark.slow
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
    found = {name: x["accuracy"] for name, x in results["tests"].items()}
    assert (found, results["generated"]) == ({"held out": 1, "size 9": 1}, ["size 9"])


def test_unknown_sets_are_refused(adrnn):
    adrnn("generate", "chess").refused("chess", "mazes")
    adrnn("generate", "mazes/size_10").refused("size_10", "size_9")
