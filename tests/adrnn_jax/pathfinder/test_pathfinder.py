import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from scipy import ndimage

import adrnn_jax
from adrnn_jax.pathfinder import files, generator, pictures, tracing


def picture(index, length=14):
    return generator.draw(generator.sample(5, index, length))


def test_an_image_is_a_pure_function_of_seed_and_index():
    first, other, again = picture(3), picture(4), picture(3)
    assert_array_equal(first, again)
    assert (first != other).any()
    assert (first != generator.draw(generator.sample(6, 3, 14))).any()


@pytest.mark.parametrize("length, ink", [(9, 0.0075), (14, 0.0084), (24, 0.0103)])
def test_images_have_the_originals_ink_and_border(length, ink):
    images = np.stack([picture(i, length) for i in range(100)])
    assert images.mean() / 255 == pytest.approx(ink, rel=0.03)
    assert images[:, 15:-15, 15:-15].sum() == images.sum()


def test_the_label_says_whether_the_discs_share_a_chain_of_ink():
    """Widened ink joins paddles in line. Neighbours join too, so only one direction is certain."""
    joined = {True: [], False: []}
    for index in range(100):
        scene = generator.sample(5, index, 9)
        chains, _ = ndimage.label(ndimage.distance_transform_edt(generator.draw(scene) < 100) <= 5)
        first, second = generator.discs(scene)
        joined[scene.connected].append(chains[first] == chains[second])
    assert np.mean(joined[True]) == 1
    assert np.mean(joined[False]) < 0.5


SAVED = {
    "inverted.png": ImageOps.invert,
    "palette.gif": lambda image: image,
    "sixteen.png": lambda image: Image.fromarray(np.asarray(image).astype(np.uint16) * 257),
    "red.bmp": lambda image: ImageOps.colorize(image, "white", "red"),
    "alpha.png": lambda image: Image.merge("LA", [Image.new("L", image.size), image]),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_picture_reads_the_same_however_it_is_saved(name, tmp_path):
    SAVED[name](Image.fromarray(picture(0))).save(tmp_path / name)
    assert abs(pictures.read_ink(tmp_path / name).astype(int) - picture(0)).max() <= 2


@pytest.mark.parametrize("side, warns", [(300, False), (256, False), (128, True), (1000, True)])
def test_a_resized_picture_is_brought_back_to_scale(side, warns, caplog):
    ink = np.asarray(Image.fromarray(picture(1)).resize((side, side), Image.Resampling.BILINEAR))
    assert pictures.zoom_for(ink, "it") == 300 / side
    assert ("far from the trained scale" in caplog.text) == warns


def test_a_wider_canvas_is_left_at_its_scale():
    assert pictures.zoom_for(np.pad(picture(1), [(0, 0), (100, 200)]), "it") == 1


def test_the_long_range_arenas_layout_is_read_and_its_empty_file_skipped(adrnn, tmp_path, caplog):
    (tmp_path / "imgs/0").mkdir(parents=True)
    (tmp_path / "metadata").mkdir()
    for i in range(4):
        Image.fromarray(picture(i)).resize((256, 256)).save(tmp_path / f"imgs/0/sample_{i}.png")
    (tmp_path / "imgs/0/sample_2.png").write_bytes(b"")
    rows = (f"imgs/0 sample_{i}.png {i} {i % 2} 1.8 14 2 0.5\r\n\n" for i in range(4))
    (tmp_path / "metadata/0.npy").write_text("".join(rows))
    assert files.read_folder(tmp_path)[3].example().x.shape == (300, 300, 1)
    (summary,) = adrnn("evaluate", "locrnn-pathfinder", tmp_path, "--json").json
    assert (summary["examples"], summary["skipped"], summary["accuracy"]) == (3, 1, 1)
    assert "sample_2.png" in caplog.text


def test_solve_gives_a_verdict_and_an_animation(adrnn, tmp_path):
    for i in range(2):
        ImageOps.invert(Image.fromarray(picture(i))).resize((420, 420)).save(f"{i}.jpg")
    Image.new("L", (50, 50)).save("blank.png")
    outcome = adrnn("solve", "locrnn-pathfinder", "0.jpg", "blank.png", "1.jpg", "--json")
    outcome.refused("blank.png", "blank")
    assert [
        (line["connected"], line["probability"] > 0.5, line["halted"]) for line in outcome.json
    ] == [
        (False, False, True),
        (True, True, True),
    ]
    with Image.open(tmp_path / "solved/1.search.gif") as animation:
        assert animation.n_frames > 5


@pytest.mark.parametrize(
    "name", [pytest.param("locrnn-pathfinder", marks=pytest.mark.slow), "locrnn-pathfinder-act"]
)
def test_a_shipped_model_is_right_and_thinks_longer_on_longer_paths(name):
    from adrnn_jax.harness.store.models import open_model

    task, model = open_model(name)
    steps = []
    for length in (9, 24):
        logits, taken, halted, _ = zip(
            *task.answer(model, [picture(i, length)[..., None] for i in range(30)], None),
            strict=True,
        )
        assert np.mean((np.array(logits) > 0) == np.arange(30) % 2) >= 0.9
        assert all(halted)
        steps.append(np.mean(taken))
    assert steps[1] > 1.5 * steps[0]


def test_tracing_is_over_once_every_marked_paddle_is_lit_or_due():
    centres = np.float32([[[3.5, 3.5], [3.5, 11.5], [11.5, 3.5], [0, 0]]])
    order = np.float32([[1, 2, tracing.NEVER, tracing.ABSENT]])

    def grade(second, stray, reach):
        error, over = tracing.grade(
            np.float32([[[20, second], [stray, 0]]]), 8, centres, order, reach
        )
        return round(error.item()), over.item()

    assert grade(-20, -20, reach=1) == (0, False)
    assert grade(20, -20, reach=1) == (0, True)
    assert grade(-20, -20, reach=2) == (20, True)
    assert grade(20, 20, reach=2) == (20, True)


def dressed(picture):
    yield ImageOps.expand(picture, 40, "white")
    yield ImageOps.expand(ImageOps.expand(picture, 2, "white"), 30, "black")
    yield ImageOps.expand(ImageOps.expand(ImageOps.invert(picture), 2, "black"), 200, "white")
    for colours in ("gray", "viridis"):
        figure = Figure()
        figure.add_subplot(title="An example").imshow(picture, colours)
        figure.savefig(packed := io.BytesIO())
        yield Image.open(packed)


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.slow
def test_a_margin_a_frame_or_axes_change_no_answer(index):
    scene, model = generator.sample(3, index, 14), adrnn_jax.load_model("locrnn-pathfinder")
    for picture in dressed(Image.fromarray(generator.draw(scene))):
        assert adrnn_jax.solve(model, picture).connected == scene.connected


def test_only_a_picture_with_two_discs_among_dashes_is_answered():
    for index in range(40):
        assert pictures.zoom_for(generator.draw(generator.sample(3, index, 9)), "", True) == 1
    scene = generator.sample(3, 0, 14)
    one, none = generator.draw(scene).copy(), generator.draw(scene).copy()
    for ink, (y, x) in zip((one, none, none), generator.discs(scene) * 2, strict=False):
        ink[y - 7 : y + 7, x - 7 : x + 7] = 0
    noise = np.random.default_rng(0).random((300, 300))
    maze = Path(__file__).parents[3] / "docs/examples/maze.png"
    for picture in (one, none, noise, ndimage.gaussian_filter(noise, 8), maze):
        with pytest.raises(adrnn_jax.UsageError, match="two discs"):
            adrnn_jax.solve("locrnn-pathfinder", picture)


def test_a_combined_table_counts_no_example_twice(adrnn):
    folder = adrnn("generate", "pathfinder/length_9", "--examples=2", "--original=test").out.strip()
    shutil.copy(f"{folder}/metadata/0.npy", f"{folder}/metadata/combined.npy")
    assert adrnn_jax.evaluate("locrnn-pathfinder", folder).examples == 2
