"""The choice of a driver, and the caller's say in it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

import adrnn_jax
from adrnn_jax import choose_driver
from adrnn_jax.base.slices import run_in_slices
from adrnn_jax.supervised.inference import answer_each
from adrnn_jax.supervised.network import Network
from adrnn_jax.supervised.watching import watch

TRAINING, LOCAL = ["per_example", "gather_examples"], ["tiles", "automaton", "refill"]


@pytest.mark.parametrize(
    "usable, sizes, on_a_cpu",
    [
        (TRAINING, {"examples": 8, "values": 2**10}, "plain"),
        (TRAINING, {"examples": 8, "values": 2**16}, "gather_examples"),
        (TRAINING, {"examples": 8, "values": 2**20}, "per_example"),
        (TRAINING, {"examples": 8, "values": 2**20, "weights": 2**22}, "gather_examples"),
        ([*TRAINING, "gather_tokens"], {"values": 2**20, "differentiable": True}, "gather_tokens"),
        (LOCAL, {"positions": 20**2}, "refill"),
        (LOCAL, {"positions": 8**2, "examples": 32}, "plain"),
        (LOCAL, {"positions": 100**2}, "refill"),
        (LOCAL, {"positions": 100**2, "rounded": True}, "tiles"),
        (LOCAL, {"positions": 2000**2}, "automaton"),
        (["sparse"], {"work": 10**4}, "plain"),
        (["sparse"], {"work": 10**9}, "sparse"),
    ],
)
def test_the_choice_follows_the_size_and_the_device(usable, sizes, on_a_cpu, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    assert choose_driver(usable, **sizes) == on_a_cpu
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert choose_driver(usable, **sizes) == "plain"
    assert choose_driver(usable, usable[0], **sizes) == usable[0]


def test_a_driver_that_is_unknown_or_cannot_serve_gets_a_remedy():
    with pytest.raises(ValueError, match="use one of plain, gather_tokens"):
        choose_driver([], "fast")
    with pytest.raises(ValueError, match="here, use plain or refill"):
        choose_driver(["refill"], "tiles")
    with pytest.raises(ValueError, match="here, use plain or sparse"):
        adrnn_jax.load_model("stack-quicksort")([2, 1], driver="tiles")


def test_a_subclass_gets_no_wrong_answer_from_an_inherited_step_some():
    class Centred(adrnn_jax.UniversalTransformerCell):
        def attend(self, state, entries, visible):
            after = super().attend(state, entries, visible)
            return after._replace(x=after.x - after.x.mean(1, keepdims=True))

    rngs, h0 = nnx.Rngs(0), jax.random.normal(jax.random.key(0), (1, 40, 4))
    layer = adrnn_jax.ACT(Centred(4, 1, rngs=rngs), initial_bias=0, per_position=True, rngs=rngs)
    chosen, plain = (layer(h0, max_steps=6, driver=x) for x in (None, "plain"))
    assert_array_equal(chosen.output, plain.output)
    with pytest.raises(ValueError, match="declares step_some"):
        layer(h0, max_steps=6, driver="gather_tokens")


def test_every_driver_of_many_inputs_gives_the_same_answers():
    model, rng = adrnn_jax.load_model("locrnn-pathfinder"), np.random.default_rng(0)
    images = list(np.uint8(255 * (rng.random((3, 32, 32, 1)) < 0.1)))
    plain, *others = (
        list(answer_each(model, images, lambda _: 9, driver=x))
        for x in ("plain", "refill", "tiles")
    )
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-3), others, [plain] * 2)


class Identity(nnx.Module):
    def __call__(self, x, mask=None):
        return x

    def at_logits(self, x):
        return x


class Clocked(adrnn_jax.Cell):
    """Each token outputs the example's clock, which has as many entries as there are tokens."""

    features, state_per = 1, ("position", "example")

    def initial_state(self, h0):
        return h0, jnp.zeros(h0.shape[:2])

    def __call__(self, state, drive):
        return state[1][:, ::-1, None] + 1, state[1] + 1

    def output(self, state):
        return state[0]


class Due(adrnn_jax.FixedSteps):
    """A token's input is the number of its steps."""

    def initial_memory(self, h0):
        return -jnp.int32(h0[:, 0])


def test_one_input_is_run_as_the_cell_declares_its_state():
    model = Network(Identity(), Due(Clocked(), 0, per_position=True), Identity())
    answer, _ = watch(model, np.float32([[1], [4]]), 9, frames=0)
    assert answer.output.tolist() == [[1], [4]]


@pytest.mark.parametrize(
    "last, cap, frames, kept",
    [(3, 99, 8, [1, 2, 3]), (21, 99, 4, [8, 16, 21]), (99, 10, 4, [4, 8, 10]), (21, 99, 0, [])],
)
def test_slices_end_at_the_halt_or_the_cap_with_evenly_spaced_frames(last, cap, frames, kept):
    steps = [0]

    def run(until):
        steps.append(min(until, last))
        return steps[-1], steps[-1] == last

    assert run_in_slices(run, lambda: steps[-1], cap, frames) == dict(zip(kept, kept, strict=True))
    assert steps[-1] == min(last, cap)
