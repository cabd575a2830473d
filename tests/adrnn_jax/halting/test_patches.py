"""The driver "gather_patches" against plain steps."""

import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from adrnn_jax import ACT, ConvGRUCell, LocRNNCell
from adrnn_jax.halting import patches
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.task import make_task
from adrnn_jax.supervised.watching import watch


def layer(cell=LocRNNCell, **options):
    rngs = nnx.Rngs(0)
    cell = cell(3, 4, 5, rngs=rngs, **options)
    rule = ACT(cell, initial_bias=-1.0, per_position=True, rngs=rngs)
    rule.head.dense.kernel[...] *= 4  # so that positions differ in their steps
    return rule


@pytest.mark.parametrize("shape, masked", [((2, 13, 11), False), ((1, 1, 9), True)])
def test_it_gives_what_plain_steps_give(shape, masked):
    rng, rule = np.random.default_rng(0), layer(interneuron_kernel_size=3)
    h0, mask = rng.normal(size=(*shape, 3)).astype("f"), rng.random(shape) < 0.8 if masked else None
    ours, plain = (rule(h0, max_steps=9, mask=mask, driver=x) for x in ("gather_patches", "plain"))
    assert len(np.unique(plain.steps)) > 2
    assert_array_equal(ours.steps, plain.steps)
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-4), ours, plain)


def test_a_halted_position_is_not_computed(monkeypatch):
    chunks, step = [], LocRNNCell.step_centres

    def counted(*arguments):
        jax.debug.callback(lambda: chunks.append(1))
        return step(*arguments)

    monkeypatch.setattr(LocRNNCell, "step_centres", counted)
    monkeypatch.setattr(patches, "DENSE_SHARE", 1)
    h0 = np.random.default_rng(0).normal(size=(1, 30, 31, 3)).astype("f")
    steps = np.asarray(layer()(h0, max_steps=12, driver="gather_patches").steps)
    jax.effects_barrier()
    needed = sum(-(-(steps > t).sum() // patches.CHUNK) for t in range(12))
    assert len(chunks) == needed < 12 * steps.size / patches.CHUNK


@pytest.mark.parametrize("options", [{"norm": "image"}, {"cell": ConvGRUCell}])
def test_a_cell_that_reads_further_is_refused(options):
    with pytest.raises(ValueError, match="step_centres"):
        layer(**options)(np.ones((1, 4, 4, 3), "f"), max_steps=2, driver="gather_patches")


def test_a_watched_run_shows_the_same_frames():
    model = make_task(load_config("locrnn_masks:smoke")).build(nnx.Rngs(0))
    image = np.random.default_rng(0).integers(256, size=(14, 10, 3), dtype=np.uint8)
    ours, plain = (watch(model, image, 4, driver=x) for x in ("gather_patches", "plain"))
    assert len(plain[1]) > 1
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-4), ours, plain)
