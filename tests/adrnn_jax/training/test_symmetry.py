import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from adrnn_jax import CELLS, LocRNNCell, load_model
from adrnn_jax.cells import GRID_CELLS
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.training.symmetry import left_untied


@pytest.mark.parametrize(
    "name, shape", [("locrnn-pathfinder", (48, 64, 1)), ("locrnn-mazes", (16, 20, 3))]
)
def test_tied_weights_stay_tied_so_a_turned_picture_gives_the_turned_state(name, shape):
    model, rng = load_model(name), np.random.default_rng(0)
    blocks = rng.random((1, shape[0] // 2 + 1, shape[1] // 2 + 1, shape[2])) < 0.2
    image = np.uint8(255) * blocks.repeat(2, 1).repeat(2, 2)[:, 1:-1, 1:-1]
    plain, turned = (model(np.rot90(image, k, (1, 2)), max_steps=3).state[0] for k in (0, 1))
    expected = np.roll(np.rot90(plain, 1, (1, 2)).reshape(-1, 4), 1, 1).reshape(turned.shape)
    assert_allclose(turned, expected, atol=2e-2)


def smoke_task(cell):
    return checked_task(load_config("convgru_mazes:smoke", [("cell.name", cell)]))


@pytest.mark.parametrize("cell", [name for name in GRID_CELLS if CELLS[name].tied_layers])
def test_every_weight_of_our_cells_is_tied(cell):
    model = nnx.eval_shape(lambda: smoke_task(cell).build(nnx.Rngs(0)))
    assert left_untied(model, model.tied_layers()) == []


def test_only_the_layers_that_a_cell_names_are_tied(monkeypatch, caplog):
    class Extended(LocRNNCell):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.rates = nnx.Param(np.arange(8.0))
            self.experts = nnx.Linear(4, 4, rngs=nnx.Rngs(1))

    monkeypatch.setitem(CELLS, "extended", Extended)
    task = smoke_task("extended")
    model = task.build(nnx.Rngs(0))
    cell = model.layer.cell
    assert_array_equal(cell.rates, np.arange(8))
    assert_array_equal(cell.experts.kernel, nnx.Linear(4, 4, rngs=nnx.Rngs(1)).kernel)
    assert np.ptp(cell.lateral.convs[0].bias[...]) < 1e-7
    jax.eval_shape(task.loss, model, task.batch(0, range(2), None), 0)
    assert "layer.cell.rates" in caplog.text
