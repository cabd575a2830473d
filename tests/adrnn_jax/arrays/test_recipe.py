"""The recipe learns from labels alone to come to rest, and says when it is not sure."""

import numpy as np
import pytest
from scipy import ndimage

import adrnn_jax
from adrnn_jax.base.task import Verdict
from adrnn_jax.halting.stream import Answers
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.task import make_task


def corridor(rng, size):
    x = (rng.random(size) < 0.1).astype(int)
    x[seed := rng.integers(size)] = 2
    regions = ndimage.label(x != 1)[0]
    return x, regions == regions[seed]


def test_it_learns_on_short_rows_and_comes_to_rest_on_the_answer_of_long_ones(adrnn, no_plots):
    """Rest can come long after the answer: often a wave that it does not need crosses the row."""
    settings = {"train.sizes": 8, "train.examples": 500, "train.steps": 200, "restarts.times": 0}
    settings |= {"train.batch_size": 8, "train.curriculum.0.unroll": 8, "validation.examples": 32}
    run = adrnn_jax.fit(corridor, settings=settings | {"test.sizes": 16, "test.examples": 8})
    assert run.held
    assert run.tests["val"].others["sure"] == 1
    for size, reach in [(50, 49), (200, 20), (200, 199)]:
        x = np.zeros(size, int)
        x[0], x[reach] = 2, 1
        answer = adrnn_jax.solve(run.model, x)
        assert answer.sure
        assert (answer.y == (np.arange(size) < reach)).all()
        assert reach <= answer.steps <= 3 * size  # the cap is 4.5 times the size


@pytest.mark.parametrize(
    "change, sure",
    [
        ({}, True),
        ({"held": False}, False),
        ({"halted": False}, False),
        ({"lead": 0.9}, False),
        ({"lead": np.nan}, False),
        ({"validated": 8}, False),
        ({"validated": 8, "size": 8}, True),
    ],
)
def test_what_an_answer_needs_to_be_sure(change, sure):
    case = {"held": True, "halted": True, "lead": 1.1, "validated": 16, "size": 99} | change
    verdict = Verdict(case["held"], difficulty=case["validated"])
    logits = np.array([[3, 0, -3], [0, case["lead"], -5]])
    task = make_task(load_config("locrnn_arrays:smoke"), {"longest": 8}, verdict)
    assert task.sure(Answers(logits, 5, case["halted"], 0), case["size"]) is sure
