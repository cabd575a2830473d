import jax
import numpy as np
import optax
import pytest
from flax import nnx
from numpy.testing import assert_allclose

from adrnn_jax import load_model
from adrnn_jax.harness.config import checked_task, load_config
from adrnn_jax.pathfinder import tracing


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


def test_tracing_is_over_once_every_marked_paddle_is_lit_or_due():
    centres = np.float32([[[3.5, 3.5], [3.5, 11.5], [11.5, 3.5], [0, 0]]])
    order = np.float32([[1, 2, tracing.NEVER, tracing.ABSENT]])

    def mark(second, stray, reach):
        error, over = tracing.mark(
            np.float32([[[20, second], [stray, 0]]]), 8, centres, order, reach
        )
        return round(error.item()), over.item()

    assert mark(-20, -20, reach=1) == (0, False)
    assert mark(20, -20, reach=1) == (0, True)
    assert mark(-20, -20, reach=2) == (20, True)
    assert mark(20, 20, reach=2) == (20, True)


@pytest.mark.parametrize(
    "spec, settings",
    [
        ("locrnn_mazes", {"objective.name": "final", "halting.floor": "0"}),
        ("convgru_mazes", {"objective.name": "final", "halting.rule": "pondernet"}),
        ("rresnet_mazes", {"halting.rule": "pondernet"}),
        ("contractive_mazes", {}),
    ],
)
def test_each_objective_falls_along_its_gradient(spec, settings):
    task = checked_task(
        load_config(f"{spec}:smoke", [("train.tie_turns", "False"), *settings.items()])
    )
    model, batch = task.build(nnx.Rngs(0)), task.batch(0, range(4), None)
    slope = jax.jit(jax.value_and_grad(lambda model: task.loss(model, batch, 0)[0]))
    before, grads = slope(model)
    after, _ = slope(optax.tree.add_scale(model, -1e-3 / optax.tree.norm(grads), grads))
    assert after < before
    if hasattr(model.layer, "head"):
        assert optax.tree.norm(grads.layer.head) > 0
