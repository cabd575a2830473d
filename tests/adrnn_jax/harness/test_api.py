"""The Python calls give what the command line does."""

import itertools
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose
from PIL import Image

import adrnn_jax
from adrnn_jax import UsageError

EXAMPLES = Path(__file__).parents[3] / "docs/examples"


@pytest.mark.parametrize(
    "model, file, key",
    [
        ("locrnn-routes", "maze.png", "route"),
        ("locrnn-pathfinder", "pathfinder.png", "probability"),
    ],
)
def test_a_picture_in_any_form_gets_the_files_answer(adrnn, model, file, key):
    (line,) = adrnn("solve", model, EXAMPLES / file, "--json").json
    image, loaded = Image.open(EXAMPLES / file).convert("RGB"), adrnn_jax.load_model(model)
    pixels = np.asarray(image)
    floats = pixels / 255, np.float32(pixels), pixels / 127.5 - 1  # a drawing is its contrast
    for form in (str(EXAMPLES / file), image, pixels, *floats):
        solution = adrnn_jax.solve(loaded, form)
        assert (getattr(solution, key), solution.steps) == (line[key], line["steps"])


def test_a_network_takes_floats_from_0_to_1_and_refuses_centred_ones():
    model = adrnn_jax.load_model("locrnn-pathfinder")
    images = np.asarray(Image.open(EXAMPLES / "pathfinder.png"))[None, ..., None]
    logits = [model(x, max_steps=100).output for x in (images, images / 255)]
    assert_allclose(*logits, atol=1e-4)
    with pytest.raises(ValueError, match="0 to 1"):
        model(images / 127.5 - 1, max_steps=100)


def test_a_table_is_solved_between_given_ends():
    table = [[0, 1, 0], [0, 1, 0], [0, 0, 0]]
    solution = adrnn_jax.solve("locrnn-routes", table, start=(0, 0), end=[(0, 2), (2, 1)])
    assert (solution.route, solution.valid) == ([[0, 0], [1, 0], [2, 0], [2, 1]], True)
    with pytest.raises(UsageError, match="--start"):
        adrnn_jax.solve("locrnn-routes", table)


def test_a_run_is_trained_saved_and_read_again(toy, tmp_path, no_plots):
    run = adrnn_jax.train(toy.removeprefix("--config="), tmp_path / "run", {"train.steps": 3})
    assert [test.examples for test in run.tests.values()] == [7]
    changed = jax.tree.map(lambda x: x + 1, run.model)
    adrnn_jax.save_model(changed, tmp_path / "mine")
    jax.tree.map(assert_allclose, adrnn_jax.load_model(tmp_path / "mine"), changed)
    with pytest.raises(UsageError, match="other files"):
        adrnn_jax.save_model(run.model, tmp_path / "mine")


def test_any_module_is_saved_and_read_with_its_like(tmp_path):
    saved, blank = (nnx.Linear(2, 3, rngs=nnx.Rngs(seed)) for seed in (0, 1))
    adrnn_jax.save_model(saved, tmp_path)
    assert_allclose(adrnn_jax.load_model(tmp_path, like=blank).kernel[...], saved.kernel[...])
    with pytest.raises(UsageError, match="like="):
        adrnn_jax.load_model(tmp_path)
    with pytest.raises(UsageError, match="does not fit"):
        adrnn_jax.load_model(tmp_path, like=nnx.Linear(2, 4, rngs=nnx.Rngs(0)))


def test_an_option_reaches_only_a_task_that_declares_it(adrnn, train, monkeypatch):
    def solve(self, model, path, max_steps, pace=5):
        return [({"steps": 1, "halted": True, "y": np.arange(3), "pace": pace}, {"y.npy": b"y"})]

    train("run", "--config.train.steps=1")
    adrnn("solve", "run", "one.txt").refused("line", "no solve method")
    monkeypatch.setattr(adrnn_jax.TASKS["line"], "solve", solve)
    monkeypatch.setattr(adrnn_jax.TASKS["line"], "solve_options", {"pace": {"type": int}})
    for words in itertools.permutations([["run", "one.txt"], ["--pace", "-9"], ["--json"]]):
        (line,) = adrnn("solve", *itertools.chain(*words)).json
        assert line == {"file": "one.txt", "steps": 1, "halted": True, "pace": -9}
    assert Path("solved/one.y.npy").read_bytes() == b"y"
    assert adrnn_jax.solve("run", "one.txt").y.tolist() == [0, 1, 2]
    assert adrnn_jax.solve("run", "one.txt", pace=2).pace == 2
    for flag in ("--undirected", "--threshold=0.5", "--start=0,0"):
        adrnn("solve", "run", "one.txt", flag).refused(flag, "solve MODEL --help")
    adrnn("evaluate", "run", "run", "--threshold=0.5").refused("--threshold")
    with pytest.raises(UsageError, match="undirected: the task 'line' has no such option"):
        adrnn_jax.solve("run", "one.txt", undirected=True)


def test_help_lists_the_options_of_the_models_task(adrnn, capsys):
    with pytest.raises(SystemExit):
        adrnn("solve", "locrnn-routes", "--help")
    text = capsys.readouterr().out
    assert "--start ROW,COL" in text and "--undirected" not in text


def test_a_driver_changes_no_answer_and_one_that_cannot_serve_is_refused(adrnn):
    words = "solve", "locrnn-routes", EXAMPLES / "rooms.txt", "--json"
    assert adrnn(*words, "--driver=plain").json == adrnn(*words, "--driver=tiles").json
    adrnn(*words, "--driver=sparse").refused("sparse", "use plain or tiles")
