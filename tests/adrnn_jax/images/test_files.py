import os

import numpy as np
import pytest
from PIL import Image

from adrnn_jax.base.task import UNNAMED
from adrnn_jax.images.files import read_splits


def write(root, *folders, value=9, dtype=np.uint8):
    for folder in folders:
        (root / folder).mkdir(parents=True)
        Image.fromarray(np.full((2, 2), value, dtype)).save(root / folder / "0.png")
    return root


def classes(root):
    return {name: [x.label for x in found] for name, found in read_splits(root).items()}


def shades(pictures):
    return [x.open().getpixel((0, 0))[0] for x in pictures]


BOTH = {"train": ["a", "b"], "test": ["a"]}


@pytest.mark.parametrize(
    "folders, expected, left_out",
    [
        ("training_set/a training_set/b test_set/a", BOTH, ""),
        ("seg_train/a seg_train/b seg_test/a seg_pred", BOTH, "seg_pred"),
        ("TrainData/a TrainData/b test2017/a", BOTH, ""),
        ("train/a train/b test/a train_masks/a", BOTH, "train_masks"),
        ("train/a train/b test", {"train": ["a", "b"]}, "test"),
        ("train/car/day train/train/day", {"train": ["car", "train"]}, ""),
        ("bullet_train/day car/day", {UNNAMED: ["bullet_train", "car"]}, ""),
        ("__background__ __MACOSX/cat cat", {UNNAMED: ["__background__", "cat"]}, ""),
        ("car test train", {UNNAMED: ["car", "test", "train"]}, ""),
    ],
)
def test_splits_are_told_from_classes(folders, expected, left_out, tmp_path, caplog):
    assert classes(write(tmp_path, *folders.split())) == expected
    assert f"left out {left_out}/," in caplog.text if left_out else not caplog.text


@pytest.mark.parametrize(
    "folders, cause",
    [
        ("car/day train/day", "train may be a split, or a class beside car"),
        ("car train/steam train/diesel", "may be a split"),
        ("training_set test_set", "sub-folder for each class"),
    ],
)
def test_a_layout_that_could_mean_two_things_is_refused(folders, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read_splits(write(tmp_path, *folders.split()))


def test_no_class_vanishes_unremarked(tmp_path, caplog):
    (write(tmp_path, "cat", "dog") / "fox").mkdir()
    (file := tmp_path / "fox/notes.txt").write_text("junk")
    assert classes(tmp_path) == {UNNAMED: ["cat", "dog"]}
    assert "left out fox" in caplog.text
    for name in ("0.HEIC", "0.png"):
        file = file.rename(file.with_name(name))
        with pytest.raises(ValueError, match=f"class 'fox' opens.*{name}"):
            read_splits(tmp_path)


def test_a_name_that_is_not_utf_8_is_escaped(tmp_path):
    (picture,) = read_splits(write(tmp_path, os.fsdecode(b"caf\xe9")))[UNNAMED]
    assert (picture.name, picture.label, shades([picture])) == (r"caf\xe9/0.png", r"caf\xe9", [9])


def test_a_12_bit_set_has_one_scale_which_a_model_can_impose(tmp_path):
    write(tmp_path, "bright", value=3855, dtype=np.uint16)
    write(tmp_path, "dim", value=642, dtype=np.uint16)
    pictures = np.uint16([3855, 642])[:, None, None].repeat(2, 1).repeat(2, 2)
    np.savez(tmp_path / "set.npz", images=pictures, labels=[0, 1])
    for path in (tmp_path, tmp_path / "set.npz"):
        own = read_splits(path)[UNNAMED]
        assert (shades(own), own[0].levels) == ([240, 40], (0, 4095))
        assert shades(read_splits(path, (0, 8191))[UNNAMED]) == [120, 20]


def test_a_dark_split_has_the_scale_of_the_others(tmp_path):
    dark, labels = np.ones((1, 2, 2), np.uint8), [0]
    np.savez(tmp_path / "a.npz", x_train=200 * dark, y_train=labels, x_test=dark, y_test=labels)
    assert shades(read_splits(tmp_path / "a.npz")["test"]) == [1]
