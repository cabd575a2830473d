from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from runs import prepared


def write(folder, count=4, shape=(12, 16), seed=0):
    """Dark specks on noise. As with membranes, the rare class is 0."""
    rng = np.random.default_rng(seed)
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for i in range(count):
        mask = np.uint8(255) * (rng.random(shape) > 0.25)
        picture = mask // 2 + rng.integers(0, 60, shape, np.uint8)
        Image.fromarray(picture).save(folder / f"images/{i}.png")
        Image.fromarray(mask).save(folder / f"masks/{i}.png")
    return folder


def split(path):
    return prepared("locrnn_masks:smoke", path)


def test_it_learns_masks_and_solves_a_picture_of_any_size(adrnn, no_plots, tmp_path):
    write(tmp_path / "data/train")
    write(tmp_path / "data/val", 2, (13, 17), seed=1)
    flags = "train.data=data", "train.steps=120", "optimizer.learning_rate=0.03", "cell.features=8"
    flags += ("stem.layers=[[2,1,12]]",)
    words = "--config=locrnn_masks:smoke", "--workdir=run", *(f"--config.{x}" for x in flags)
    assert "dice is that of 0" in adrnn("train", *words).err

    found, true = [], []
    for i in range(2):
        assert adrnn("solve", "run", f"data/val/images/{i}.png").status == 0
        found.append(np.asarray(Image.open(f"solved/{i}.mask.png")) == 0)
        true.append(np.asarray(Image.open(f"data/val/masks/{i}.png")) == 0)
    assert Path("solved/0.steps.png").exists()
    dice = 2 * (np.array(found) & true).sum() / (np.sum(found) + np.sum(true))
    (scored,) = adrnn("evaluate", "run", "data/val", "--json").json
    assert scored["dice"] == scored["dice_0"] == pytest.approx(dice)
    assert dice > 0.8

    assert adrnn("export", "run", "model.jax").status == 0
    program = jax.export.deserialize(bytearray(Path("model.jax").read_bytes()))
    picture = np.asarray(Image.open("data/val/images/0.png").convert("RGB"))
    logits = program.call(picture[None], np.int32(3))["logits"]
    assert_array_equal(logits[0].argmax(-1) == 0, found[0])


def test_a_crop_and_its_mask_are_flipped_together(tmp_path):
    task, train, tests = split(write(tmp_path))
    assert len(train) + len(tests["validation"]) == 4
    crops = [task.batch(step, range(4), train[:1] * 4) for step in range(6)]
    x, y = (np.concatenate([batch[key] for batch in crops]) for key in "xy")
    assert_array_equal(x[..., 0] > 100, y)
    assert len({crop.tobytes() for crop in y}) > 18


@pytest.mark.parametrize("mode", ["1", "P", "RGB", "RGBA", "LA", "I;16"])
def test_a_masks_mode_and_the_case_of_its_name_do_not_matter(tmp_path, mode):
    _, wanted, _ = split(write(tmp_path))
    for path in list(tmp_path.glob("masks/*")):
        Image.open(path).convert(mode).save(path.with_name(f"{path.stem}_Mask.PNG"))
        path.unlink()
    (tmp_path / "masks").rename(tmp_path / "Masks")
    assert_array_equal([one.y for one in split(tmp_path)[1]], [one.y for one in wanted])


@pytest.mark.parametrize(
    "path, content, message",
    [
        ("masks/9.png", np.zeros((12, 16)), "9.png: has no picture"),
        ("images/9.png", np.zeros((12, 16)), "9.png: has no mask"),
        ("images/1.bmp", np.zeros((12, 16)), "share a name"),
        ("masks/1.png", np.zeros((16, 12)), "one size"),
        ("masks/1.png", np.arange(192).reshape(12, 16), "JPEG"),
        ("masks/1.png", np.arange(384).reshape(12, 16, 2) % 3, "transparent"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_folder_that_cannot_be_right_is_refused(tmp_path, path, content, message):
    Image.fromarray(content.astype(np.uint8)).save(write(tmp_path) / path)
    with pytest.raises(ValueError, match=message):
        split(tmp_path)
