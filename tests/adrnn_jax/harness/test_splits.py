"""From files to sets: the same for every task."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from runs import STUDENT, contents

import adrnn_jax
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.data import sets
from adrnn_jax.harness.data.splits import is_held_out, make_splits
from adrnn_jax.harness.train import feed


def picture(number, side=12):
    return np.random.default_rng(number).integers(256, size=(side, side), dtype=np.uint8)


def save_picture(pixels, *parts):
    Path(*parts).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(Path(*parts))


def rows(path, numbers):
    x = np.stack([picture(n)[0] % 4 for n in numbers])
    with path.open("wb") as file:
        np.savez(file, x=x, y=x % 2)


def images(path, numbers):
    for i, n in enumerate(numbers):
        save_picture(picture(n), path, "ab"[n % 2], f"{i}.png")


def masks(path, numbers):
    for i, n in enumerate(numbers):
        save_picture(picture(n), path, "images", f"{i}.png")
        save_picture(picture(n) > 99, path, "masks", f"{i}.png")


def mazes(path, numbers):
    inputs = np.stack([[picture(n) > 99] * 3 for n in numbers])
    with path.open("wb") as file:
        np.savez(file, inputs=inputs, solutions=inputs[:, 0])


def lines(path, numbers):
    path.write_text("".join(f"{n % 2}\t{' '.join(map(str, picture(n)[0]))}\n" for n in numbers))


def graphs(path, numbers):
    edges = (np.argwhere(picture(n, 6) > 99).tolist() for n in numbers)
    path.write_text("".join(json.dumps({"n": 6, "edges": x}) + "\n" for x in edges))


def text(path, numbers):
    path.write_bytes(b"".join(b" " + bytes(97 + picture(n, 15)[0] % 26) for n in numbers) + b" ")


WRITERS = {
    "locrnn_arrays": rows,
    "locrnn_images": images,
    "locrnn_masks": masks,
    "locrnn_mazes": mazes,
    "stack_lines": lines,
    "dfs_exact": graphs,
    "lookups": text,
}


def splits_of(config, path, **settings):
    settings = {"train.data": str(path), "train.held_out": 0.3} | settings
    task = checked_task(load_config(f"{config}:smoke", list(settings.items())))
    return make_splits(sets.read(task, path))


@pytest.mark.parametrize("config", WRITERS)
def test_no_copy_no_other_example_and_no_test_key_moves_an_example(tmp_path, config):
    def trained(name, numbers, **settings):
        WRITERS[config](path := tmp_path / f"{name}.jsonl", numbers)
        splits = splits_of(config, path, **settings)
        (held,), (validating,) = splits.tests.values(), splits.validation.values()
        assert len(held) == len(validating)  # so none of them is trained on
        return set(np.frombuffer(splits.trained, "<u8").tolist()), len(held)

    few, held = trained("few", range(40))
    assert len(few) + held == 40 and 4 <= held <= 20
    assert trained("twice", [*range(40), *range(40)][::-1]) == (few, 2 * held)
    assert trained("seeded", range(40), **{"test.seed": 5, "seed": 3}) == (few, held)
    more, _ = trained("more", range(50))
    assert few <= more and len(more - few) <= 10


@pytest.mark.parametrize("count", [1, 2, 3, 10_000])
def test_the_share_is_held_out_and_neither_side_is_empty(count):
    inputs = np.random.default_rng(count).integers(2**64 - 1, size=count, dtype=np.uint64)
    for share in (0.01, 0.1, 0.99):
        held = is_held_out(inputs, share).sum()
        assert held == 0 if count == 1 else 0 < held < count
        assert count < 100 or held == pytest.approx(share * count, abs=100)


@pytest.mark.parametrize("size", [1, 12, 97])
def test_each_epoch_visits_each_example_once(size):
    drawn = [feed._draw(range(size), feed._shuffle, 0, 0, i) for i in range(3 * size)]
    epochs = np.reshape(drawn, (3, size))
    assert (np.sort(epochs) == range(size)).all()
    assert size == 1 or len(set(np.diff(epochs[0]) % size)) > 2  # and is no stride


@pytest.mark.parametrize("config", ["locrnn_images", "locrnn_masks"])
def test_a_users_sets_are_used_as_made_and_the_rest_is_named(tmp_path, caplog, config):
    WRITERS[config](tmp_path / "train", range(20))
    WRITERS[config](tmp_path / "test", range(20, 26))
    (tmp_path / "train/notes.txt").touch()
    splits = splits_of(config, tmp_path)
    assert (len(splits.train), {name: len(x) for name, x in splits.tests.items()}) == (
        20,
        {"test": 6},
    )
    assert "left out train/notes.txt" in caplog.text


@pytest.mark.parametrize("config", ["locrnn_arrays", "locrnn_mazes"])
def test_an_array_that_is_not_used_is_named(tmp_path, caplog, config):
    WRITERS[config](path := tmp_path / "data.npz", range(9))
    np.savez(path, **dict(np.load(path)), weights=[1])
    splits_of(config, path)
    assert "left out weights" in caplog.text


@pytest.fixture
def study(adrnn, no_plots):
    """The student is right on the examples from 0 to 1."""

    def run(*flags, data="data.npz", **arrays):
        if arrays:
            np.savez(data, **arrays)
        flags = "train.steps=1", "validation.target=1", f"train.data={data}", *flags
        return adrnn(
            "train", f"--config={STUDENT}", "--workdir=run", *(f"--config.{x}" for x in flags)
        )

    return run


@pytest.mark.parametrize("order", [np.arange(300) % 2, np.arange(300) // 200])
def test_a_sample_has_every_kind_of_example_and_says_its_size(study, order):
    outcome = study("validation.examples=150", x=[7.0], val=9.0 * order + np.arange(300) / 1000)
    assert "failed validation" in outcome.out and "a random sample of 300" in outcome.out
    last = json.loads(Path("run/metrics.jsonl").read_text())
    assert (last["validation/val/examples"], last["validation/val/out_of"]) == (150, 300)
    assert last["validation/val/accuracy"] == pytest.approx(1 - order.mean(), abs=0.1)


def test_validation_examples_that_repeat_training_are_no_evidence(study):
    outcome = study("restarts.times=2", x=[0.1, 0.2], val=[0.2, 0.1])
    assert "not validated" in outcome.out and not Path("run/attempts/1").exists()
    assert json.loads(Path("run/results.json").read_text())["held"] is False
    shutil.rmtree("run")
    outcome = study(x=[0.1, 0.2], val=[0.2, 0.1, 0.3])
    assert "for 1 of 1 examples" in outcome.out and "2 repeat a training input" in outcome.err


@pytest.mark.parametrize("change", [{"x": [1, 2, 4]}, {"x": [1, 2]}, {"val": [5]}, {"test": [5]}])
def test_a_run_whose_data_changed_is_refused_and_one_whose_data_moved_is_not(study, change):
    arrays = {"x": [1, 2, 3], "val": [4]}
    study(**arrays)
    before = contents("run")
    for steps in (1, 2):
        study(f"train.steps={steps}", **arrays | change).refused("data changed")
    assert contents("run") == before
    assert study("train.steps=2", data="moved.npz", **arrays).status == 0


def test_evaluate_names_its_set_and_scores_training_data_only_when_asked(adrnn, study, caplog):
    def scored(data, *flags):
        (line,) = adrnn("evaluate", "run", data, f"--load={STUDENT}", "--json", *flags).json
        return line["set"], line["examples"]

    study("train.held_out=0.3", "validation.target=0", x=np.arange(20))
    held = json.loads(Path("run/results.json").read_text())["tests"]["held out"]["examples"]
    assert scored("data.npz") == ("held out", held)
    assert f"left out {20 - held} examples that were trained on" in caplog.text
    assert scored("data.npz", "--set=train") == ("train", 20 - held)
    assert scored("data.npz", "--set=all") == ("all", 20)
    assert "data.npz (held out)" in adrnn("evaluate", "run", "data.npz").out
    assert adrnn_jax.evaluate(adrnn_jax.load_model("run"), "data.npz").set == "held out"
    adrnn("evaluate", "run", "data.npz", "--set=test").refused("no set 'test'", "held out")

    np.savez("new.npz", x=np.arange(20, 25))
    np.savez("sets.npz", x=np.arange(20), val=[30], test=[31, 32])
    assert (scored("new.npz"), scored("sets.npz")) == (("all", 5), ("test", 2))
    Path("run/model/trained.npy").unlink()
    assert scored("data.npz") == ("held out", held)

    shutil.rmtree("run")
    study(x=np.arange(20))
    adrnn("evaluate", "run", "data.npz").refused("trained on all of it", "--set=train")
