import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from runs import prepared

import adrnn_jax
from adrnn_jax.cells import GRID_CELLS
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task

NAMES = ["<b>across", "down", "é dot"]


def shapes(count, seed=0):
    """A bar across, a bar down or a dot, anywhere on noise."""
    rng = np.random.default_rng(seed)
    images, labels = rng.integers(0, 60, (count, 12, 12), dtype=np.uint8), np.arange(count) % 3
    for image, label, (y, x) in zip(images, labels, rng.integers(0, 6, (count, 2)), strict=True):
        height, width = [(2, 6), (6, 2), (2, 2)][label]
        image[y : y + height, x : x + width] = 255
    return images, labels


def write_folder(folder, images, labels, suffix=".png"):
    for i, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / NAMES[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / NAMES[label] / f"{i:03}{suffix}")
    return folder


def split(path):
    task, train, tests = prepared("locrnn_images", path)
    return task.facts, train, tests


def contents(examples):
    return sorted((one.y, one.x.tobytes()) for one in examples)


def test_it_learns_from_a_folder_and_the_model_outlives_the_data(adrnn, tmp_path):
    write_folder(tmp_path / "data", *shapes(150))
    (tmp_path / "data/down/broken.png").write_bytes(b"")
    small = "cell.features=8", "train.steps=220", "train.batch_size=12", "stem.layers=[[2,3,16]]"
    flags = [f"--config.{flag}" for flag in (*small, "optimizer.learning_rate=0.01")]
    words = "train", "--config=locrnn_images:smoke", "--config.train.data=data", *flags
    assert adrnn(*words, "--workdir=run", "--config.test.examples=99").status == 0
    assert adrnn(*words, "--workdir=run", "--config.test.examples=99").status == 0  # it resumes
    results = json.loads(Path("run/results.json").read_text())
    steps, slowest = (results["studies"]["held out"][key] for key in ("steps", "slowest"))
    assert [one["steps"] for one in slowest] == sorted(steps, reverse=True)[:12]

    shutil.rmtree("data")
    assert adrnn("report", "run").status == 0
    page = Path("report.html").read_text()
    assert "took longest" in page
    assert "&lt;b&gt;across/" in page
    assert "<b>" not in page

    images, labels = shapes(60, seed=1)
    assert adrnn_jax.evaluate("run", write_folder(tmp_path / "new", images, labels)).accuracy > 0.9
    assert [adrnn_jax.solve("run", image).label for image in images[:3]] == NAMES
    assert adrnn("export", "run", "model.jax").status == 0
    program = jax.export.deserialize(bytearray(Path("model.jax").read_bytes()))
    logits = program.call(images[:3, ..., None].repeat(3, -1), np.int32(4))["logits"]
    assert_array_equal(logits.argmax(1), labels[:3])

    Path("new/down").rename("new/up")
    adrnn("evaluate", "run", "new").refused("'up'", "not among")


def test_a_class_that_is_wholly_held_out_is_named(tmp_path, caplog):
    split(write_folder(tmp_path, *shapes(3)))
    assert "is trained on; add some, or set train.held_out=0" in caplog.text


def test_a_folder_as_users_keep_it_reads_as_a_clean_one(tmp_path):
    images, labels = shapes(12)
    for root, names, suffix in [("clean", "train test", ".png"), ("kept", "Train TEST", ".BMP")]:
        for name in names.split():
            write_folder(tmp_path / root / name, images, labels, suffix)
    kept = tmp_path / "kept/Train"
    for junk in ["README.txt", "down/.DS_Store", "down/._001.png", "__MACOSX/a.png", "down/a.csv"]:
        (kept / junk).parent.mkdir(exist_ok=True)
        (kept / junk).write_text("junk")
    (kept / "down/more").mkdir()
    (kept / "down/001.BMP").rename(kept / "down/more/001.BMP")
    (kept / "é dot").rename(kept / "e\u0301 dot")
    (tmp_path / "kept/TEST/down").rename(tmp_path / "kept/TEST/Down")
    clean, other = split(tmp_path / "clean"), split(tmp_path / "kept")
    assert other[0] == clean[0]
    assert contents(other[1]) == contents(clean[1])
    assert contents(other[2]["test"]) == contents(clean[2]["test"])


def test_train_may_be_a_class_and_pictures_may_differ_in_size(tmp_path):
    for name, size in [("car", (300, 150)), ("train", (40, 50))]:
        (tmp_path / name).mkdir()
        for i in range(len(name) % 4):
            Image.new("RGB", size, (50 * i, 0, 0)).save(tmp_path / name / f"{i}.jpg")
    facts, train, _ = split(tmp_path)
    assert facts == {"classes": ["car", "train"], "shape": (64, 128), "levels": None}
    assert {one.x.shape for one in train} == {(64, 128, 3)}


SAVED = {
    "keras": lambda x, y: {"x_train": x, "y_train": y[:, None], "x_test": x, "y_test": y},
    "medmnist": lambda x, y: {"train_images": x, "train_labels": y, "valImages": x, "valLabels": y},
    "unnamed": lambda x, y: {"arr_0": x / 255, "arr_1": np.eye(12)[y]},
    "torch": lambda x, y: {"X": x[:, None].repeat(3, 1).astype(float), "Y": y.astype(float)},
    "words": lambda x, y: {"images": x[..., None], "labels": y.astype("S"), "label_names": y},
}


@pytest.mark.parametrize("name", SAVED)
def test_arrays_read_the_same_however_they_are_saved(name, tmp_path):
    images, labels = shapes(24)[0], np.arange(24) % 12
    images[0] = 1  # a dark picture is not one that runs from 0 to 1
    np.savez(tmp_path / "set.npz", **SAVED[name](images, labels))
    facts, train, tests = split(tmp_path / "set.npz")
    assert facts["classes"] == list(map(str, range(12)))
    wanted = zip(labels, (x[..., None].repeat(3, -1).tobytes() for x in images), strict=True)
    assert contents([*train, *tests.get("held out", ())]) == sorted(wanted)


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda x, y: {"images": x}, "no labelled pictures"),
        (lambda x, y: {"images": x, "labels": y[1:]}, "has 5"),
        (lambda x, y: {"images": x - 99.0, "labels": y}, "centred"),
        (lambda x, y: {"images": x.reshape(6, -1), "labels": y}, "shape"),
        (lambda x, y: {"images": x[..., None].repeat(7, -1), "labels": y}, "shape"),
        (lambda x, y: {"images": x, "labels": y / 2}, "whole number"),
        (lambda x, y: {"images": x, "labels": y * 0}, "two or more"),
        (lambda x, y: {"images": x, "x": x, "labels": y}, "both"),
        (lambda x, y: {"x_test": x, "y_test": y}, "add a set to train on"),
        (lambda x, y: {"x": x, "y": y, "x_test": x}, "x_test"),
    ],
)
def test_arrays_that_cannot_be_used_are_refused_before_a_workdir_is_made(adrnn, change, cause):
    np.savez("set.npz", **change(*shapes(6)))
    flags = "--config=locrnn_images", "--config.train.data=set.npz"
    adrnn("train", *flags).refused("set.npz", cause)
    assert not Path("runs").exists()


@pytest.mark.parametrize("cell", GRID_CELLS)
@pytest.mark.slow
def test_any_cell_takes_the_task(cell, tmp_path):
    _, train, _ = split(write_folder(tmp_path, *shapes(9)))
    flags = [("train.data", "it"), ("cell.name", cell), ("images.classes", "a,b,c")]
    flags += [("cell.features", "12")] * (cell == "exchange")  # more than its input has
    task = checked_task(load_config("locrnn_images:smoke", flags))
    model = jax.eval_shape(lambda: adrnn_jax.build_model(task.config))
    _, metrics = jax.eval_shape(task.loss, model, task.batch(0, range(4), train), 0)
    assert {"steps", "capped", "accuracy"} <= metrics.keys()
