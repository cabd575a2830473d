import itertools

import numpy as np
import pytest

import adrnn_jax
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task


def task_of(spec, settings):
    return checked_task(load_config(spec, list(settings.items())))


def test_parity_has_its_bits_anywhere_and_in_any_number():
    task = task_of("parity", {"train.batch_size": 4000})
    batch = task.batch(0, range(4000), None)
    strings = batch["x"]
    counts = np.count_nonzero(strings, 1)
    assert np.bincount(counts)[1:] == pytest.approx([250] * 16, rel=0.25)
    assert (strings != 0).mean(0) == pytest.approx([8.5 / 16] * 16, abs=0.04)
    assert batch["y"].tolist() == [row.count(1) % 2 for row in strings.tolist()]


def test_prefix_sums_are_the_running_parity():
    task = task_of("prefix_sums", {})
    batch = task.batch(0, range(1), None)
    running = itertools.accumulate(batch["x"][0] > 0, lambda odd, bit: odd ^ bit)
    assert batch["y"][0].tolist() == list(running)


SMALL = {
    "parity": {
        "entries": 4,
        "train.bits": 4,
        "test.bits": ((1, 4),),
        "cell.features": 16,
        "objective.halting_warm_up": 100,
    },
    "prefix_sums": {"train.bits": 4, "train.max_steps": 8, "test.bits": (4,), "train.steps": 200},
}


@pytest.mark.parametrize("name", SMALL)
def test_each_task_learns_from_labels_alone(fit, name):
    quick = {"train.steps": 400, "train.batch_size": 32, "optimizer.learning_rate": 0.02}
    task = task_of(name, quick | SMALL[name] | {"test.examples": 200})
    (examples,) = task.test_sets().values()
    untrained, trained = (
        np.mean([record["correct"] for record in task.score(model, examples, None)])
        for model in fit(task)
    )
    assert untrained < 0.7 < 0.9 < trained


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.slow
def test_the_smoke_presets_run_to_a_report(adrnn, name):
    assert "report.html" in adrnn("train", f"--config={name}:smoke").out


def test_steps_are_drawn_by_position_with_padding_blank():
    figure = adrnn_jax.plot_steps(np.array([[3, 1, 0]]), tokens=["a", "$\\bad$", "pad"])
    assert figure.axes[0].images[0].get_array().tolist() == [[3, 1, None]]
    figure.draw_without_rendering()
    assert len(adrnn_jax.plot_steps(np.ones((3, 4, 5), int)).axes) == 3 + 1
    with pytest.raises(ValueError, match="by token"):
        adrnn_jax.plot_steps(np.ones(3, int))
