import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

import adrnn_jax
from adrnn_jax.halting.stream import Answers
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.supervised.examples import Example
from adrnn_jax.supervised.stems import brightness


def task_of(spec, *flags):
    config = load_config(spec, flags)
    return adrnn_jax.TASKS[config.task](config)


@pytest.mark.parametrize("name", ["locrnn_routes", "locrnn_mazes", "locrnn_pf", "prefix_sums"])
def test_logits_of_nan_are_never_right(name, monkeypatch):
    """Logits of −1 are right for each of these examples, and a NaN is no more than 0 either."""
    task = task_of(f"{name}:smoke", *[("test.styles", "no_route")] * (name == "locrnn_routes"))
    model = nnx.eval_shape(lambda: task.build(nnx.Rngs(0)))
    example = next(iter(task.test_sets().values()))[0]
    example = Example(example.x, np.zeros_like(example.y), *example[2:])
    shape = jax.eval_shape(lambda model: model(example.x[None], max_steps=1), model).output.shape
    answers = [Answers(np.full(shape[1:], x), 1, False, 1) for x in (-1.0, np.nan)]
    monkeypatch.setattr(task, "answer", lambda *_: answers)
    right, wrong = task.score(model, [example] * 2, None)
    assert right["correct"]
    assert not any(wrong.get(key) for key in ("correct", "shortest", "position_accuracy"))


def test_bytes_run_to_255_however_dark_the_picture():
    ones = np.ones((1, 2, 2, 1), np.uint8)
    assert_allclose(brightness(ones), 1 / 255)
    for white in (255 * ones, 255.0 * ones, 1.0 * ones, ones > 0):
        assert_allclose(brightness(white), 1)
    assert_allclose(brightness(ones, pure=True), 1)


def test_a_short_run_shrinks_its_schedules_so_that_halting_starts(caplog):
    def schedules(*flags):
        options = task_of("locrnn_pf:labels_only", *flags).objective_options
        return options.halting_warm_up, options.soft_pooling, options.ponder_half_life

    assert schedules() == (8000, 2000, 3000)
    assert schedules(("train.steps", 4000)) == (2400, 600, 900)
    assert schedules(("train.steps", 4000), ("objective.halting_warm_up", 100))[0] == 100
    assert "never" not in caplog.text
    assert schedules(("train.steps", 4000), ("objective.schedule_limit", 0))[0] == 8000
    assert "halting never starts" in caplog.text


@pytest.mark.parametrize("name", ["locrnn_routes", "locrnn_mazes", "locrnn_pf", "prefix_sums"])
def test_validation_is_harder_than_training_and_unlike_any_test(name):
    task = task_of(name)
    ((title, examples),) = task.validation_sets().items()
    assert not any(test.startswith(title) for test in task.test_sets())
    last = task.batch(task.config.train.steps - 1, range(2), None)
    assert len(examples[0].x) > last["x"].shape[1]


def test_a_shipped_model_takes_a_threshold_and_keeps_a_record():
    model, task = adrnn_jax.load_model("locrnn-pathfinder-act"), task_of("locrnn_pf:smoke")
    images = task.test_sets()["length 5"][0].x[None]
    call = jax.jit(lambda threshold: model(images, max_steps=12, threshold=threshold, record=True))
    (early, _), (late, history) = call(0.001), call(0.99)
    assert early.steps < late.steps
    assert_array_equal(np.count_nonzero(history.weight), late.steps)
    assert history.output.shape == (12, 1)


def test_rest_waits_for_the_last_value_that_moves():
    class Wave(adrnn_jax.Cell):
        features = 1

        def __call__(self, state, drive):
            return jax.numpy.maximum(drive, jax.numpy.roll(state, 1, 1))

    h0 = np.zeros((3, 300, 1), np.float32)
    h0[0, 0], h0[1, ::10], h0[2, 0] = 1, 1, np.nan
    out = adrnn_jax.Rest(Wave())(h0, max_steps=1000)
    assert out.steps.tolist() == [302, 12, 1]
    assert out.reason.tolist() == [0, 0, adrnn_jax.Reason.NAN]
