import math

import jax
import pytest
from flax import nnx

import adrnn_jax
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.optimizers import SCHEDULES, make_optimizer


@pytest.mark.parametrize("matrices", ["kernels", "all"])
def test_muon_has_the_kernels_and_adam_the_tables(matrices):
    def build(rngs):
        cell = adrnn_jax.CELLS["hconvgru"](4, 4, 3, rngs=rngs)
        return nnx.Dict(cell=cell, symbols=nnx.Embed(5, 4, rngs=rngs))

    params = nnx.state(nnx.eval_shape(lambda: build(nnx.Rngs(0))))
    config = load_config("hconvgru_mazes", [("optimizer.matrices", matrices)])
    moments = jax.eval_shape(make_optimizer(config).init, params)
    paths = jax.tree.leaves_with_path(moments)
    muons = [x.shape for path, x in paths if "muon" in jax.tree_util.keystr(path) and x.ndim > 1]
    kernels = [(1, 1, 4, 4)] * 3 + [(3, 3, 4, 4)] * 2
    tables = [(12, 4)] * 8 + [(5, 4)] * 2
    assert sorted(muons) == sorted(kernels + tables * (matrices == "all"))


def test_the_step_schedule_warms_up_and_falls_twice():
    rates = [SCHEDULES["step"](2.0, 200)(step) for step in (4, 99, 100, 149, 150)]
    assert rates == pytest.approx([2 * (1 - 1 / math.e), 2, 0.2, 0.2, 0.02], rel=1e-5)
