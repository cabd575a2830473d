import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.pathfinder.network import max_pool
from adrnn_jax.supervised.curriculum import temperature_at
from adrnn_jax.supervised.examples import Example
from adrnn_jax.supervised.heads import LabelHead


def task_of(spec, *flags):
    return checked_task(load_config(spec, flags))


@pytest.mark.parametrize(
    "preset, longest", [("labels_only", 18), ("labels_only_quick", 18), ("labels_only_short", 11)]
)
def test_a_batch_of_labels_only_holds_pairs_of_short_paths_and_no_aid(preset, longest):
    task = task_of(f"locrnn_pf:{preset}")
    batch = task.batch(0, range(8), None)
    assert batch.keys() == {"x", "y", "window", "temperature"}
    assert batch["y"].tolist() == [0, 1] * 4
    moved = (batch["x"][::2] != batch["x"][1::2]).sum((1, 2, 3))
    assert ((moved > 0) & (moved < 2 * 15**2)).all()  # one disc, and nothing else
    assert max(max(stage["lengths"]) for stage in task.config.train.curriculum) == longest


def test_stored_pictures_take_over_from_the_generator_at_data_from():
    task = task_of("locrnn_pf:smoke", ("train.data_from", "0.5"))
    stored = [Example(np.zeros((80, 80, 1), np.uint8), 1, 9)]
    sides = [task.batch(step, range(1), stored)["x"].shape[1] for step in range(6)]
    assert sides == [72, 72, 72, 80, 80, 80]


@pytest.mark.parametrize("early, graded", [(False, [False, False]), (True, [True, False])])
def test_only_a_negative_is_graded_before_it_is_traced(early, graded):
    task = task_of("locrnn_pf:smoke", ("objective.early_negatives", early))
    model, batch = task.build(nnx.Rngs(0)), task.batch(0, range(2), None)
    model.readout.trace.bias[...] -= 50  # nothing is lit
    before = task.grade(model, batch, output := np.zeros((2, 9, 9, 4), np.float32), 1).error
    model.readout.dense.bias[...] += 1
    assert (task.grade(model, batch, output, 1).error != before).tolist() == graded


@pytest.mark.parametrize("size", [2, 3])
def test_the_stems_pool_is_flaxs(size):
    x = jax.random.normal(jax.random.key(0), (2, 8, 6, 3))
    wanted = nnx.max_pool(x, (size, size), (2, 2), [(size - 2, size - 2)] * 2)
    assert_array_equal(max_pool(x, size), wanted)


def test_soft_pooling_reaches_every_position_and_ends_as_the_maximum():
    readout, x = (
        LabelHead(3, 4, rngs=nnx.Rngs(0)),
        jax.random.normal(jax.random.key(0), (1, 5, 5, 3)),
    )
    assert jax.grad(lambda x: readout(x, None, temperature_at(0, 100))[0])(x).all()
    assert_allclose(readout(x, None, temperature_at(100, 100)), readout(x), atol=0.02)
