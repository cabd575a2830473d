"""Users' folders of pictures and masks, each built here from arrays that are the truth."""

import io
from pathlib import Path

import imagecodecs
import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from runs import prepared
from scipy import ndimage

from adrnn_jax.halting.stream import Answers
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task, resolve
from adrnn_jax.harness.task import make_task
from adrnn_jax.masks.network import BlockHead
from adrnn_jax.masks.values import mask_file, painted

BILINEAR, LANCZOS, BOX = (Image.Resampling[x] for x in ("BILINEAR", "LANCZOS", "BOX"))
VOC = [0, 0, 0, 128, 0, 0, 0, 128, 0, *[9] * 756, 224, 224, 192]


def disc(number, row=12):
    y, x = np.mgrid[:40, :48]
    return np.uint8(np.hypot(y - row, x - 12 - 3 * number) < 8)


DISCS = [disc(i) for i in range(3)]
TWO_DISCS = [disc(i) + 2 * disc(i, 29) for i in range(3)]
RIMMED = [np.uint8(np.where(ndimage.binary_dilation(x) > x, 255, x)) for x in DISCS]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The check traces a whole network, which would be most of each test.
    monkeypatch.setattr("runs.checked_task", lambda x, facts=None: make_task(resolve(x), facts))


def save(path, content, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        return Path(path).write_bytes(content)
    (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(path, **options)


def write(masks, folder=".", suffix="png", **options):
    for i, mask in enumerate(masks):
        save(f"{folder}/masks/{i}.{suffix}", mask, **options)
        save(f"{folder}/images/{i}.png", np.full(np.shape(mask)[:2], len(folder) * 9 + i, "u1"))


def read(**keys):
    settings = {f"masks.{key}": value for key, value in keys.items()}
    return prepared("locrnn_masks:smoke", ".", **settings, **{"train.held_out": 0})


def labels(examples):
    return [example.y for example in examples]


def with_palette(indices, palette=VOC):
    (image := Image.fromarray(indices)).putpalette(palette)
    return image


def resized(masks, zoom, how):
    return [Image.fromarray(x).resize((int(48 * zoom), int(40 * zoom)), how) for x in masks]


@pytest.mark.parametrize(
    "picture, mask, keys",
    [
        ("{split}/image/{i}.png", "{split}/Label/{i}.png", {}),
        ("images/{split}/{i}.png", "annotations/{split}/{i}_L.png", {}),
        ("img_dir/{split}/a/{i}.png", "ann_dir/{split}/a/{i}.png", {}),
        ("{split}_images/img_{i}.png", "{split}_masks/seg_{i}.png", {}),
        ("{split}/{i}.png", "{split}annot/{i}.png", {}),
        ("{split}/JPEGImages/{i}.png", "{split}/SegmentationClassPNG/{i}.png", {}),
        ("{split}/a/{i}.png", "{split}/b/c/{i}.png", {"images": "a", "masks": "b/c"}),
    ],
)
def test_layouts(picture, mask, keys):
    for i, split in enumerate(["train", "train", "val", "val", "test"]):
        save(picture.format(split=split, i=i), 99 * disc(i))
        if split != "test":
            save(mask.format(split=split, i=i), disc(i))
    _, train, tests = read(**keys)
    assert list(tests) == ["validation"]
    for i, example in enumerate([*train, *tests["validation"]]):
        assert_array_equal([example.x[..., 0] // 99, example.y], [disc(i)] * 2)
    assert i == 3


def test_labelmes_export_is_read_by_its_classes(caplog):
    for i, mask in enumerate(TWO_DISCS):
        save(f"voc/JPEGImages/{i}.jpg", 99 * mask)
        save(f"voc/SegmentationClass/{i}.png", with_palette(mask))
        save(f"voc/SegmentationObject/{i}.png", with_palette(disc(i)))
        save(f"voc/SegmentationClassVisualization/{i}.jpg", mask)
    assert_array_equal(labels(read()[1]), TWO_DISCS)
    assert "SegmentationObject/" in caplog.text


def test_drives_field_of_view_is_not_taken_for_its_labels():
    for i in range(3):
        save(f"training/images/2{i}_training.tif", 99 * disc(i))
        save(f"training/1st_manual/2{i}_manual1.gif", 255 * disc(i))
        save(f"training/mask/2{i}_training_mask.gif", 255 * disc(9))
    with pytest.raises(ValueError, match=r"1st_manual, mask; name one as masks\.masks"):
        read()
    with pytest.raises(ValueError, match=r"training/1st_manual, training/images, training/mask"):
        read(masks="manual")
    task, train, _ = read(masks="1st_manual")
    assert_array_equal(labels(train), DISCS)
    write(DISCS, "other")
    assert len(task.read(Path("other"))[""]) == 3  # a trained model scores a plain folder too


@pytest.mark.parametrize("colours", [[0, 255], [200, 30], [[0, 0, 0], [128, 0, 0]]])
@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_two_classes_in_a_jpeg_or_in_a_copy_of_one(colours, suffix):
    for i, mask in enumerate(DISCS):
        Image.fromarray(np.uint8(colours)[mask]).save(jpeg := io.BytesIO(), "JPEG", quality=90)
        save(f"masks/{i}.{suffix}", jpeg.getvalue() if suffix == "jpg" else Image.open(jpeg))
        save(f"images/{i}.png", mask)
    task, train, _ = read()
    assert len(task.classes) == 2
    assert np.mean([(y != y[0, 0]) != x for y, x in zip(labels(train), DISCS, strict=True)]) < 0.005


@pytest.mark.parametrize("zoom, how", [(2, BILINEAR), (0.7, LANCZOS), (0.5, BOX)])
def test_two_classes_that_were_resized(zoom, how):
    write(masks := resized([255 * x for x in DISCS], zoom, how))
    task, train, _ = read()
    assert task.classes == ["0", "255"]
    assert_array_equal(labels(train), np.array(masks) > 127)


def test_a_smeared_validation_set_beside_sharp_training_masks():
    write([255 * x for x in DISCS], "train")
    write([255 * x for x in DISCS], "val", "jpg")
    assert_array_equal(labels(read()[2]["validation"]), DISCS)


@pytest.mark.parametrize(
    "masks, suffix",
    [
        ([127 * x for x in TWO_DISCS], "jpg"),
        (TWO_DISCS, "jpg"),
        (resized([127 * x for x in TWO_DISCS], 2, BILINEAR), "png"),
        (resized([np.uint8([0, 2, 3])[x] + disc(8) for x in TWO_DISCS], 2, BILINEAR), "png"),
        (resized(RIMMED, 2, BILINEAR), "png"),
    ],
)
def test_other_smears_are_refused(masks, suffix):
    write(masks, suffix=suffix)
    with pytest.raises(ValueError, match=r"0\.\w+: is smeared"):
        read()
    assert len(read(kind="binary")[0].classes) == 2


@pytest.mark.parametrize(
    "masks",
    [
        [np.uint8([0, 255, *[128] * 254])[x] for x in RIMMED],  # a border, one pixel wide
        [np.uint8(np.eye(16) * 60 + np.eye(16, k=4) * 120 + np.eye(16, k=8) * 180)],
        list(np.random.default_rng(0).integers(9, size=(3, 16, 16), dtype=np.uint8)),
        [np.uint8([0, 1, 250])[x] for x in TWO_DISCS],
    ],
)
def test_thin_classes_are_no_smear(masks):
    write(masks)
    assert_array_equal(labels(read()[1]), np.unique(masks, return_inverse=True)[1])


def test_numbered_objects_are_refused_or_merged():
    masks = [np.uint8(np.arange(24) // 4 * (np.arange(24) < 4 * n)) for n in (3, 4, 6)]
    write(masks := [np.tile(row, (8, 1)) for row in masks])
    with pytest.raises(ValueError, match=r"number objects.*masks\.kind=instance"):
        read()
    assert_array_equal(labels(read(kind="instance")[1]), np.array(masks) > 0)
    assert len(read(kind="semantic")[0].classes) == 6


@pytest.mark.parametrize("form", [np.asarray, with_palette])
def test_255_beside_indices_is_void_unless_the_key_says_otherwise(form):
    write(list(map(form, RIMMED)))
    task, train, _ = read()
    assert task.classes == ["0", "1"]
    assert_array_equal(labels(train), np.int8(RIMMED))
    assert "255 is void" in task.describe(task.read(Path())[""], {})
    assert read(void="none")[0].classes == ["0", "1", "255"]
    assert read(void=0)[0].classes == ["1", "255"]


def test_void_pixels_have_no_loss_and_no_gradient():
    head, y = BlockHead(2, (1.0, 3.0), 1, nnx.Rngs(0)), np.int8([[[0, 1, -1, -1]]])
    x = np.random.default_rng(0).normal(size=(1, 1, 4, 2)).astype(np.float32)
    slopes = jax.jit(jax.grad(lambda x: head.grade(x, {"y": y}, True)[0].sum()))(x)
    assert np.any(slopes, -1).ravel().tolist() == [True, True, False, False]


def test_dice_is_given_for_the_classes_that_the_scored_masks_have(caplog):
    (stray := disc(0))[39, 47] = 2
    write([stray, disc(1)], "train")
    write([np.uint8([[0, 0, 1, 1, 1, 7, 255, 255]] * 4)], "val")
    task, _, tests = read()
    assert "validation has the class 7" in caplog.text
    said = np.eye(3)[[[0, 2, 1, 1, 0, 1, 1, 0]] * 4]
    model = nnx.eval_shape(lambda: task.build(nnx.Rngs(0)))

    def scores(logits):
        answer = Answers(output=logits, steps=1, halted=True, reason=1)
        record = task.outcome(model, answer, tests["validation"][0])
        return task.summarise([record]) | {"right": record["position_accuracy"]}

    wanted = {
        "dice": 2 * 2 / 6,
        "dice_0": 2 * 1 / 4,
        "dice_1": 2 * 2 / 6,
        "dice_7": 0,
        "right": 0.5,
    }
    assert scores(said) == pytest.approx(wanted)
    assert scores(said * np.nan) == dict.fromkeys(wanted, 0)


@pytest.mark.parametrize(
    "mask",
    [
        with_palette(TWO_DISCS[0]),
        Image.fromarray(DISCS[0] > 0),
        Image.fromarray(np.uint16(TWO_DISCS[0]) * 900),
        Image.fromarray(np.uint8([[0, 0, 0], [7, 7, 7], [0, 200, 1]])[TWO_DISCS[0]]),
        Image.fromarray(99 * DISCS[0]).convert("RGB"),
    ],
    ids=["palette", "bits", "deep", "colours", "grey as RGB"],
)
def test_a_right_answer_is_written_as_the_mask_was(mask):
    write([mask])
    task, (example,), _ = read()
    content = mask_file(
        [painted(example.y, task.classes)], task.facts["mode"], task.facts["palette"]
    )
    written = Image.open(io.BytesIO(content))
    assert (written.mode, written.getpalette()) == (mask.mode, mask.getpalette())
    assert_array_equal(written, mask)


def test_indices_count_only_under_one_palette():
    swapped = with_palette(1 - DISCS[1], [128, 0, 0, 0, 0, 0])
    write([with_palette(DISCS[0]), swapped])
    assert_array_equal(labels(read()[1]), DISCS[:2])
    write([with_palette(DISCS[0]), with_palette(DISCS[1])])
    write([swapped, swapped.convert("RGB")], "val")
    assert_array_equal(labels(read()[2]["validation"]), [DISCS[1]] * 2)


def stack(path, pages):
    first, *rest = map(Image.fromarray, pages)
    save(path, first, save_all=True, append_images=rest)


def test_every_page_is_an_example_and_is_answered():
    stack("images/a.tif", pages := [np.uint16(x) * 900 * (i + 1) for i, x in enumerate(DISCS)])
    stack("masks/a.tif", DISCS[:2])
    with pytest.raises(ValueError, match="has 2 pages, and its picture 3"):
        read()
    stack("masks/a.tif", DISCS)
    task, train, _ = read()
    assert_array_equal(labels(train), DISCS)
    assert_allclose([x.x[..., 0] for x in train], np.array(pages) / 4095 * 255, atol=1)

    model = task.build(nnx.Rngs(0))
    ((line, files),) = task.solve(model, Path("images/a.tif"), None)
    logits = jax.jit(lambda x: model(x).output)(np.array([x.x for x in train]))
    assert_array_equal(line["y"], logits.argmax(-1))
    assert_array_equal(imagecodecs.tiff_decode(files["mask.tif"], index=None), line["y"])


def test_a_stack_that_is_cut_short_is_not_taken_for_a_shorter_one():
    stack("images/a.tif", DISCS)
    stack("masks/a.tif", DISCS[:2])
    save("images/a.tif", Path("images/a.tif").read_bytes()[:3000])
    with pytest.raises(ValueError, match=r"a\.tif"):
        read()


BANDS = np.random.default_rng(0).integers(250, size=(40, 48, 5), dtype=np.uint8)


def tiff(values, **options):
    return imagecodecs.tiff_encode(np.ascontiguousarray(values), **options)


@pytest.mark.parametrize(
    "content, count",
    [
        (BANDS[..., :4], 4),  # which Pillow calls an alpha
        (tiff(BANDS[..., :4], photometric="rgb", extrasample=0), 4),
        (tiff(np.uint16(BANDS), photometric="minisblack", extrasample=0), 5),
        (tiff(np.moveaxis(BANDS, -1, 0), photometric="rgb", planarconfig="separate"), 5),
    ],
    ids=["alpha", "unspecified", "grey bands", "planar"],
)
def test_a_band_that_is_a_measurement_is_a_channel(content, count):
    save("images/0.tif", content)
    save("masks/0.png", DISCS[0])
    task, (example,), _ = read()
    assert_array_equal(example.x, BANDS[..., :count])
    with pytest.raises(ValueError, match=f"does not have the {count} bands"):
        task.solve(None, Path("masks/0.png"), None)


def test_a_true_alpha_is_transparency_unless_the_key_says_otherwise():
    save("images/0.png", values := np.dstack([BANDS[..., :3], 255 * DISCS[0]]))
    save("masks/0.png", DISCS[0])
    assert_array_equal(read()[1][0].x, np.where(DISCS[0][..., None], BANDS[..., :3], 255))
    assert_array_equal(read(channels=4)[1][0].x, values)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_photograph_that_exif_turns(suffix):
    def photograph(orientation, mask):
        (exif := Image.Exif())[0x0112] = orientation
        save(f"images/0.{suffix}", DISCS[0], exif=exif)
        save("masks/0.png", mask)

    def assert_aligned(**keys):
        (example,) = read(**keys)[1]
        assert_array_equal(example.x[..., 0], example.y)

    for orientation, mask in (6, DISCS[0]), (6, np.rot90(DISCS[0], -1)), (8, DISCS[0]):
        photograph(orientation, mask)  # a quarter turn shows in the sizes
        assert_aligned()
    for choice, mask in ("ignore", DISCS[0]), ("apply", np.rot90(DISCS[0], 2)):
        photograph(3, mask)
        with pytest.raises(ValueError, match=r"masks\.exif=apply.*masks\.exif=ignore"):
            read()
        assert_aligned(exif=choice)


@pytest.mark.parametrize("key, value", [("void", "white"), ("masks", "../masks")])
def test_a_key_that_cannot_work_is_refused(key, value):
    with pytest.raises(Exception, match=f"masks.{key}"):
        checked_task(load_config("locrnn_masks", [("train.data", "."), (f"masks.{key}", value)]))
