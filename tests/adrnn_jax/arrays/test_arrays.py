import json
from pathlib import Path

import jax
import numpy as np
import pytest
import runs
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

import adrnn_jax
from adrnn_jax.arrays import files
from adrnn_jax.halting.stream import Answers
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.training.symmetry import tie

RNG = np.random.default_rng(0)
ROWS, GRIDS = RNG.integers(0, 2, (8, 5)), RNG.integers(0, 3, (8, 4, 6))
FLOATS = RNG.normal(5, 3, (8, 4, 6, 4))
FOUR = np.arange(8) % 4


@pytest.fixture
def prepared(tmp_path):
    def of(arrays, **settings):
        np.savez(tmp_path / "data.npz", **arrays)
        return runs.prepared("locrnn_arrays:smoke", tmp_path / "data.npz", **settings)

    return of


def random_model(task):
    """Drawn by NumPy, since compiling the initialisers takes longer than these tests."""
    shapes, rng = nnx.eval_shape(lambda: task.build(nnx.Rngs(0))), np.random.default_rng(0)
    return jax.tree.map(lambda x: np.float32(rng.normal(0, 0.5, x.shape)), shapes)


def test_a_file_is_trained_on_scored_solved_and_exported(adrnn, no_plots):
    """The symbols and the classes are not numbered from 0, and training has two sizes."""
    x, large = 7 * GRIDS - 1, np.tile(7 * GRIDS - 1, (1, 2, 2))
    y, wanted = (np.where(grid == 6, 255, np.where(grid < 0, -1, 3)) for grid in (x, large))
    small = {"x_train_2": x[:, :3, :4], "y_train_2": y[:, :3, :4]}
    np.savez("p.npz", x=x, y=y, **small, X_Val=x, Y_Val=y, x_large=large, y_large=wanted)
    flags = "train.data=p.npz", "train.steps=150", "optimizer.learning_rate=0.03", "cell.features=8"
    words = "--config=locrnn_arrays:smoke", "--workdir=run", *(f"--config.{x}" for x in flags)
    trained = adrnn("train", *words)
    assert "8 of shape (4, 6), 8 of shape (3, 4)" in trained.err
    assert f"255 ({(y == 255).sum() + (y[:, :3, :4] == 255).sum()})" in trained.err
    assert list(json.loads(Path("run/results.json").read_text())["tests"]) == ["val", "large"]

    (scored,) = adrnn("evaluate", "run", "p.npz", "--json").json
    assert (scored["set"], scored["accuracy"], scored["position_accuracy"]) == ("large", 1, 1)
    np.save("one.npy", large[0])
    assert adrnn("solve", "run", "one.npy", "--json").json[0]["shape"] == [8, 12]
    answer, graded = np.load("solved/one.answer.npy"), wanted[0] >= 0
    assert_array_equal(answer[graded], wanted[0][graded])
    assert {path.suffix for path in Path("solved").iterdir()} == {".npy", ".png", ".gif"}
    assert_array_equal(adrnn_jax.solve("run", large[0].tolist()).y, answer)
    np.save("odd.npy", large[0] + 1)
    adrnn("solve", "run", "odd.npy").refused("odd.npy", "symbol 0", "-1, 6, 13")

    assert adrnn("export", "run", "model.jax").status == 0
    program = jax.export.deserialize(bytearray(Path("model.jax").read_bytes()))
    logits = program.call(np.int32(large[:1]), np.int32(10))["logits"]
    assert_array_equal(np.take([3, 255], logits[0].argmax(-1)), answer)


KINDS = {
    "rows": ({"x": ROWS, "y": ROWS}, {}, (5, 2)),
    "rows, by token": (
        {"x": ROWS > 0, "y": ROWS * 1.0},
        {"halting.rule": "act", "halting.by_position": True, "objective.name": "anytime"},
        (5, 2),
    ),
    "rows, for a Transformer with dropout": (
        {"x": ROWS, "y": FOUR, "x_train": ROWS[:, :3], "y_train": FOUR},
        {"cell.name": "transformer", "cell.dropout": 0.1, "state.spacing": 0},
        (4,),
    ),
    "rows of floats": ({"x": FLOATS[:, 0], "y": GRIDS[:, 0]}, {"cell.name": "gated"}, (6, 3)),
    "grids of floats, one label": ({"x": FLOATS, "y": FOUR}, {}, (4,)),
}


@pytest.mark.parametrize("arrays, settings, shape", KINDS.values(), ids=KINDS)
def test_each_kind_of_problem_has_a_loss_an_answer_and_a_picture(prepared, arrays, settings, shape):
    task, train, tests = prepared(arrays, **settings)
    assert len(train) + len(tests["val"]) == sum(len(x) for k, x in arrays.items() if "x" in k)
    model = nnx.eval_shape(lambda: task.build(nnx.Rngs(0)))
    assert jax.eval_shape(task.loss, model, task.batch(0, range(4), train), 0)[0].shape == ()
    out = jax.eval_shape(lambda model: model(train[0].x[None], max_steps=3), model)
    assert out.output.shape == (1, *shape)
    assert out.steps.shape == (1, *shape[: task.by_position])
    activity = np.zeros(train[0].x.shape[: task.layout.axes], np.float32)
    assert task.frame(train[0].x, activity).shape[2:] == (3,)


def test_padding_changes_no_answer(prepared):
    arrays = {"x": FLOATS, "y": FOUR, "x_train": FLOATS[:, :2, :3], "y_train": FOUR}
    task, train, _ = prepared(arrays, **{"stem.layers": [[1, 3, 4]] * 2, "state.spacing": 0})
    model, batch = random_model(task), task.batch(0, range(1), train[-1:])
    call = jax.jit(lambda x, mask: model(x, mask=mask, max_steps=3).output)
    assert batch["x"].shape == (1, 4, 6, 4)
    assert_allclose(call(batch["x"], batch["mask"]), call(train[-1].x[None], None), atol=1e-4)
    with pytest.raises(adrnn_jax.UsageError, match="takes no mask"):
        prepared(arrays, **{"cell.name": "recall"})


def test_tied_turns_leave_four_classes_and_four_channels_as_they_are(prepared):
    settings = {"train.tie_turns": True, "cell.name": "locrnn", "readout.features": 32}
    settings |= {"state.spacing": 0.25, "state.tolerance": 0.25, "stem.bins": 0}
    task, train, _ = prepared({"x": FLOATS, "y": FOUR}, **settings)
    model = jax.jit(lambda model: tie(model, model.tied_layers()))(random_model(task))
    x = train[0].x[:, :4]
    inputs = np.stack([x, np.rot90(x), np.roll(x, 1, -1)])
    plain, turned, other = jax.jit(lambda x: model(x, max_steps=3).output)(inputs)
    assert_allclose(turned, plain, atol=1e-4)
    assert np.ptp(plain) > 0.01 < abs(other - plain).max()


@pytest.mark.parametrize(
    "arrays, message",
    [
        ({"inputs": ROWS}, "no x and y"),
        ({"x": ROWS, "y": ROWS, "x_val": ROWS}, "no y_val"),
        ({"x_big": ROWS, "y_big": ROWS}, "add a set to train on"),
        ({"x": ROWS, "y": ROWS[:7]}, r"y has shape \(7, 5\)"),
        ({"x": GRIDS, "y": GRIDS.swapaxes(1, 2)}, "y has shape"),
        ({"x": GRIDS * 1.0, "y": GRIDS}, r"x\[..., None\]"),
        ({"x": ROWS * 1.0, "y": FOUR}, "floats have a further axis"),
        ({"x": FLOATS.astype(int), "y": GRIDS}, "astype"),
        ({"x": RNG.random((8, 28, 28)), "y": FOUR}, r"x\[..., None\].*train.axes=1"),
        ({"x": RNG.random((8, 2, 8, 8)), "y": FOUR}, "moveaxis.*train.axes=2"),
        ({"x": RNG.integers(9, size=(8, 6, 6, 3)), "y": FOUR}, "astype.*train.axes=3"),
        ({"x": ROWS, "y": ROWS, "x_val": ROWS, "val_x": ROWS}, "twice"),
        ({"x": FLOATS * np.inf, "y": GRIDS}, "not finite"),
        ({"x": ROWS.astype(str), "y": ROWS}, "whole numbers"),
        ({"x": ROWS * 2**40, "y": ROWS}, "32 bits"),
        ({"x": ROWS, "y": FOUR / 2}, "whole numbers"),
        ({"x": ROWS, "y": ROWS * 0}, "1 classes"),
        ({"x": GRIDS, "y": np.where(GRIDS == 2, -100, GRIDS)}, "-100"),
        ({"x": ROWS, "y": FOUR - 1}, "number the classes from 0"),
        ({"x": ROWS, "y": np.where(np.arange(8)[:, None] == 3, -1, ROWS)}, r"y\[3\]"),
        ({"x": ROWS[:0], "y": ROWS[:0]}, "0 example"),
        ({"x": np.arange(2000).reshape(8, -1), "y": FOUR}, "over 1024 symbols"),
        ({"x": ROWS, "y": ROWS, "x_val": ROWS + 1, "y_val": ROWS}, "x_val has the symbol 2"),
        ({"x": ROWS, "y": ROWS, "x_val": ROWS, "y_val": ROWS + 1}, "y_val has 2"),
        ({"x": ROWS, "y": ROWS, "x_val": GRIDS, "y_val": GRIDS}, r"\(length\)"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_data_that_cannot_be_right_is_refused(prepared, arrays, message):
    with pytest.raises(ValueError, match=message):
        prepared(arrays)


@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n", b"PK\x03\x04"])
def test_a_file_that_is_not_arrays_gets_one_line(adrnn, content):
    Path("p.npz").write_bytes(content)
    adrnn("train", "--config=locrnn_arrays:smoke", "--config.train.data=p.npz").refused("np.savez")
    assert not Path("runs").exists()


@pytest.mark.parametrize("names", ["{role}_{set}", "{set}_{role}", "{set}_{word}"])
def test_sets_have_the_names_that_people_give_them_and_labels_may_be_a_column(prepared, names):
    arrays = {
        names.format(role=role, word=word, set=name): array[:count]
        for name, count in [("train", 8), ("val", 3), ("test", 2)]
        for role, word, array in [("x", "images", GRIDS), ("y", "labels", FOUR[:, None])]
    }
    task, train, tests = prepared(arrays)
    assert task.layout.one_label and [one.y for one in train] == FOUR.tolist()
    assert {name: len(x) for name, x in tests.items()} == {"val": 3, "test": 2}


@pytest.mark.parametrize(
    "shape, axes, channels", [((6, 6), 2, 1), ((6, 6, 3), 2, 3), ((6, 6, 6), 3, 1)]
)
def test_images_of_bytes_are_amounts(prepared, shape, axes, channels):
    images = RNG.integers(256, size=(8, *shape), dtype=np.uint8)
    layout = prepared({"train_images": images, "train_labels": FOUR[:, None]})[0].layout
    assert (layout.axes, layout.channels) == (axes, (channels,))


def test_a_shape_with_two_readings_is_read_as_the_user_says(prepared):
    x = RNG.random((8, 2, 8, 8))
    layouts = [
        prepared({"x": x, "y": FOUR}, **{"train.axes": 2})[0].layout,
        prepared({"x": np.moveaxis(x, 1, -1), "y": FOUR})[0].layout,
    ]
    assert [(x.axes, x.channels) for x in layouts] == [(2, (8,)), (2, (2,))]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_that_is_damaged_anywhere_is_refused_or_read_whole(tmp_path, save):
    save(file := tmp_path / "data.npz", x=GRIDS, y=GRIDS)
    content, refused = file.read_bytes(), 0
    for place in range(0, len(content), 7):
        file.write_bytes(content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :])
        try:
            assert_array_equal(files.read_sets(file)[""][0].part[:2], [GRIDS, GRIDS])
        except ValueError:
            refused += 1
    assert refused > 20


def test_a_function_or_lists_become_sets_by_size():
    def bits(rng, size):
        return (x := rng.integers(0, 2, size)), x.cumsum() % 2

    config = load_config("locrnn_arrays:smoke", [("train.sizes", (3, 5))])
    sets = files.grouped(files.pack(bits, None, None, config))
    shapes = {name: [part.x.shape for part in files.parts_of(rows)] for name, rows in sets.items()}
    assert shapes == {"train": [(16, 3), (16, 5)], "val": [(6, 11)], "size_24": [(6, 24)]}
    assert all(np.array_equal(part.x.cumsum(1) % 2, part.y) for part, _ in sets["train"])

    ragged = [[0, 1], [1, 1, 0], [1, 0]]
    sets = files.grouped(files.pack(ragged, [1, 0, 1], (ragged, [1, 0, 1]), config))
    answers = [[part.y.tolist() for part in files.parts_of(rows)] for rows in sets.values()]
    assert answers == [[[1, 1], [0]]] * 2


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("constant", [0, 1 / 3, -0.1, 12345.678])
def test_a_constant_channel_is_zero_to_the_stem_and_a_faint_one_is_not(prepared, constant, dtype):
    x = np.stack([np.full(GRIDS.shape, constant), GRIDS * 1e-4, 1000 + GRIDS], -1).astype(dtype)
    task, train, _ = prepared({"x": x, "y": GRIDS}, **{"stem.bins": 0})
    values = task.stem(nnx.Rngs(0)).values(x)
    assert abs(values[..., 0]).max() < 1e-6
    assert_allclose(values[..., 1:].std((0, 1, 2)), 1, rtol=1e-3)
    assert abs(task.stem(nnx.Rngs(0)).values(train[0].x[None] * 1.01)[..., 0]).max() < 0.02


def test_a_function_resumes_with_other_tests_and_not_as_another_function(adrnn, no_plots):
    def fit(shift, sizes):
        def make(rng, size):
            return (x := rng.integers(0, 2, size)), np.roll(x, shift)

        settings = {"train.sizes": 5, "test.sizes": sizes, "test.seed": sizes}
        return adrnn_jax.fit(make, config="locrnn_arrays:smoke", settings=settings, workdir="run")

    assert [list(fit(0, size).tests) for size in (5, 10)] == [["val", "size_5"], ["val", "size_10"]]
    assert "x_size_10" in np.load("run/data.npz")
    with pytest.raises(adrnn_jax.UsageError, match="data changed"):
        fit(1, 10)


@pytest.mark.parametrize("logit, correct", [(9.0, True), (np.inf, False), (np.nan, False)])
def test_a_logit_that_is_not_finite_is_never_right(prepared, logit, correct):
    task, (one, *_), _ = prepared({"x": ROWS, "y": ROWS})
    answer = Answers(np.where(np.eye(2)[one.y], logit, 0), 1, True, 0)
    assert task.outcome(random_model(task), answer, one)["correct"] == correct
