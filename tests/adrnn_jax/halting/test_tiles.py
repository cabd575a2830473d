"""The driver that visits only what can change gives what the dense one gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from adrnn_jax import ACT, Cell, ConvGRUCell, ExchangeCell, LocRNNCell, Rest, Rounded, Stability
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.watching import local_drivers, watch


class Fire(Cell):
    """Spreads through fuel, burns for a step, and goes out. Its channels are (burning, burnt)."""

    features = 2

    def __init__(self, radius, visits=None):
        self.far, self.visit = radius, visits.append if visits is not None else None

    @property
    def radius(self):
        return self.far

    def __call__(self, state, drive):
        if self.visit:
            jax.debug.callback(lambda: self.visit(state.size))
        window = (1, 2 * self.far + 1, 2 * self.far + 1)
        heat = jax.lax.reduce_window(state[..., 0], 0.0, jax.lax.add, window, (1, 1, 1), "SAME")
        lit = (heat + drive[..., 1] > 0) * drive[..., 0] * (1 - state[..., 1])
        return jnp.stack([lit, state[..., 1] + lit], -1)


class Identity(nnx.Module):
    def __call__(self, x, mask=None):
        return x

    def activity(self, x):
        return x[..., 1]


def network(cell, floor=0.5):
    """It halts once something has burnt and nothing is burning or, with no floor given, at rest."""
    if floor is None:
        return Network(Identity(), Rest(cell, patience=3), Identity())
    layer = ACT(cell, floor=floor, initial_bias=-4.0, rngs=nnx.Rngs(0))
    layer.head.conv.kernel[...] = jnp.eye(cell.features, 2)
    layer.head.dense.kernel[...] = jnp.array([[-6.0], [5.0]])
    return Network(Identity(), layer, Identity())


def forest(seed, shape, density, sparks):
    rng = np.random.default_rng(seed)
    image = np.stack([rng.random(shape) < density, np.zeros(shape, bool)], -1)
    image[rng.integers(shape[0], size=sparks), rng.integers(shape[1], size=sparks)] = True
    return np.uint8(image)


@pytest.mark.parametrize(
    "shape, radius, density, floor",
    [
        ((41, 50), 2, 0.2, 0.5),
        ((3, 201), 1, 0.9, 0),
        ((45, 38), 1, 0.45, None),
        ((90, 71), 5, 0.05, 0),
    ],
)
def test_both_drivers_give_the_same_answers_steps_and_frames(shape, radius, density, floor):
    model = network(Fire(radius), floor)
    for seed, (sparks, cap) in enumerate(
        [(1, 999), (1, 999), (2, 7), (3, 999), (12, 999), (80, 999)]
    ):
        image = forest(seed, shape, density, sparks)
        dense, tiled = (watch(model, image, cap, frames=4, driver=x) for x in ("plain", "tiles"))
        jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-6), tiled, dense)
        plain = model(image[None], max_steps=cap)
        assert_allclose(tiled[0].output, plain.output[0], atol=1e-6)
        assert tiled[0].steps == plain.steps[0]


def test_the_work_follows_the_fire_and_not_the_forest():
    def work(height):
        image, visits = np.zeros((height, 64, 2), np.uint8), []
        image[5, :, 0] = image[5, 0, 1] = 1
        answer, _ = watch(network(Fire(1, visits)), image, 999, frames=0, driver="tiles")
        assert (answer.halted, answer.output[5, :, 1].min()) == (True, 1)
        return visits[1:]  # the first step must look everywhere

    assert_array_equal(work(64), work(640))


@pytest.mark.parametrize("kind", [LocRNNCell, ConvGRUCell])
def test_a_cells_radius_is_as_far_as_a_change_travels(kind):
    cell, h0 = kind(2, 4, 3, rngs=nnx.Rngs(0)), jnp.ones((1, 9, 9, 2))
    state = cell(cell.initial_state(h0), cell.drive(h0))
    poked = jax.tree.map(lambda x: x.at[0, 4, 4].add(1), state)
    before, after = (cell.output(cell(x, cell.drive(h0))) for x in (state, poked))
    assert abs(np.argwhere(abs(after - before)[0].max(-1) > 0) - 4).max() == cell.radius


def test_nothing_is_taken_for_local_that_has_not_said_so():
    class Averaging(ACT):
        def score(self, before, after, memory, mask):
            return after.mean((1, 2, 3)), memory

    class Restated(Fire):
        radius = Fire.radius

    rngs, image = nnx.Rngs(0), np.zeros((64, 64, 2), np.uint8)
    for cell in (Fire(1), Restated(1), Rounded(Fire(1), 0.5)):
        assert local_drivers(network(cell), image) == ["tiles"]
    assert not local_drivers(network(LocRNNCell(2, 4, norm="image", rngs=rngs)), image)
    for layer in (Averaging(Fire(1), rngs=rngs), Stability(Fire(1))):
        assert not local_drivers(Network(Identity(), layer, Identity()), image)


class Windy(Fire):
    """Its fire jumps to the far side, beyond the radius that it inherits."""

    def __call__(self, state, drive):
        return super().__call__(state.at[..., 0].max(state[:, ::-1, :, 0]), drive)


class Mirrored(Fire):
    def output(self, state):
        return state + state[:, ::-1]


@pytest.mark.parametrize("cell", [Windy(1), Mirrored(1)])
def test_a_subclass_gets_no_wrong_answer_from_an_inherited_radius(cell):
    model, image = network(Rounded(cell, 1.0)), forest(0, (48, 48), 0.45, 1)
    plain, (answer, _) = model(image[None], max_steps=99), watch(model, image, 99, frames=0)
    assert answer.steps == plain.steps[0] > 3
    assert_allclose(answer.output, plain.output[0], atol=1e-6)
    with pytest.raises(ValueError, match="declares a radius"):
        watch(model, image, 99, driver="tiles")


def test_no_pair_of_an_exchange_reaches_out_of_its_tile():
    """Grains fall on to ledges. The last row of one tile lies next to the first of another."""
    cell = ExchangeCell(3, 4, rngs=nnx.Rngs(0))
    cell.actions[...] = cell.actions[...].at[1, 2 * 4 + 0].set(9)  # a grain swaps with air below
    model, rng = network(cell, None), np.random.default_rng(0)
    for _ in range(3):
        image = np.eye(3, dtype=np.float32)[rng.choice(3, (48, 48), p=[0.98, 0.005, 0.015])]
        dense, tiled = (watch(model, image, 99, frames=0, driver=x)[0] for x in ("plain", "tiles"))
        assert_array_equal(tiled.output, dense.output)
        assert dense.output[-1, :, 2].sum() > 9
