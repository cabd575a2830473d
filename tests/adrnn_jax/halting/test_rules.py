import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from adrnn_jax import ACT, RULES, Cell, Reason
from adrnn_jax.halting.rules import FixedSteps, PonderNet, Stability

OPTIONS = {"epsilon": 0.01, "head_features": 3, "initial_bias": -1.5, "floor": 0.0, "steps": 3}


class Halving(Cell):
    """Its state is 1 − 2^−t."""

    features = 1

    def __call__(self, state, drive):
        return (state + 1) / 2


def test_the_other_rules_stop_where_their_definitions_say():
    ponder = PonderNet(Halving(), initial_bias=float(np.log(0.1 / 0.9)), rngs=nnx.Rngs(0))
    ponder.head.dense.kernel[...] *= 0
    # Changes halve, so the fifth is the first under a tenth; 0.9^7 is the first power under 0.5.
    for layer, steps in [(FixedSteps(Halving(), 3), 3), (Stability(Halving()), 5), (ponder, 7)]:
        out = layer(jnp.zeros((1, 1)), max_steps=50)
        assert (out.steps.item(), out.output.item()) == (steps, 1 - 2**-steps)


@pytest.mark.parametrize("name", ["act", "pondernet"])
def test_a_learned_rule_takes_every_key_of_its_head(name):
    head = RULES[name].from_config(Halving(), OPTIONS, nnx.Rngs(0)).head
    assert (head.dense.bias[...].item(), head.conv.out_features) == (-1.5, 3)


@pytest.mark.parametrize("name", RULES)
def test_a_nan_in_the_cell_is_reported_under_every_rule(name):
    class Driven(Halving):
        def __call__(self, state, drive):
            return (state + drive) / 2

    rule = RULES[name].from_config(Driven(), OPTIONS, nnx.Rngs(0))
    out = rule(jnp.array([[np.nan], [1.0]]), max_steps=1000)
    assert out.reason.tolist() == [Reason.NAN, Reason.HALTED]
    assert out.steps[0] <= 3


def own_loss(rule, **options):
    def error(output):
        return 1 - output[:, 0], {}

    return rule.loss(jnp.zeros((1, 1)), error, max_steps=3, ponder_weight=0.5, **options)


def constant(kind, score, **options):
    rule = kind(Halving(), initial_bias=np.log(score / (1 - score)), **options, rngs=nnx.Rngs(0))
    rule.head.dense.kernel[...] *= 0
    return rule


def test_the_losses_are_those_of_the_papers():
    """The errors of steps 1, 2 and 3 are 1/2, 1/4 and 1/8."""
    assert own_loss(constant(ACT, 0.4))[0] == pytest.approx(0.4 / 2 + 0.4 / 4 + 0.2 / 8 + 0.5 * 0.2)
    divergence = (1 + 0.6 + 0.36) * (0.4 * np.log(0.4 / 0.1) + 0.6 * np.log(0.6 / 0.9))
    expected = 0.4 / 2 + 0.24 / 4 + 0.36 / 8 + 0.5 * divergence
    assert own_loss(constant(PonderNet, 0.4))[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", RULES)
def test_a_warm_up_runs_every_rule_to_the_cap(name):
    rule = RULES[name].from_config(Halving(), OPTIONS | {"steps": 1}, nnx.Rngs(0))
    assert own_loss(rule, halting=False)[1]["steps"] == 3


def test_a_score_under_the_floor_counts_as_zero_and_still_has_a_gradient():
    loss, grads = jax.value_and_grad(lambda rule: own_loss(rule)[0])(constant(ACT, 0.4, floor=0.8))
    assert loss == pytest.approx(1 / 8 + 0.5)
    slope = (1 / 2 - 1 / 8 - 0.5) + (1 / 4 - 1 / 8 - 0.5)  # weight moved from step 3 to 1 and 2
    assert grads.head.dense.bias[...] == pytest.approx(slope * 0.4 * 0.6, rel=1e-5)


@pytest.mark.parametrize("per_position", [False, True])
@pytest.mark.parametrize("name", ["act", "pondernet"])
def test_padding_changes_no_loss_over_stored_outputs(name, per_position):
    rule = RULES[name].from_config(Halving(), OPTIONS, nnx.Rngs(0))
    rule.per_position, rng = per_position, np.random.default_rng(0)
    padded, mask = np.full((5, 2, 4, 1), np.nan, np.float32), np.zeros((2, 4), bool)
    padded[:, :1, :3], mask[0, :3] = rng.normal(size=(5, 1, 3, 1)), True
    ready = rng.random((4, 2, 4)) < 0.5

    def losses(rule, outputs, ready, mask):
        def error(output):
            return jnp.sin(output[..., 0]), {}

        ready = ready if per_position else ready[..., 0]
        own, _ = rule.loss_over(outputs[0], outputs[1:], error, ponder_weight=0.3, mask=mask)
        return own + rule.supervised_loss(outputs[0], outputs[1:], ready, 2.0, mask=mask)

    both = jax.jit(jax.value_and_grad(losses))
    plain = both(rule, padded[:, :1, :3], ready[:, :1, :3], None)
    same = functools.partial(np.testing.assert_allclose, atol=1e-5, equal_nan=False)
    jax.tree.map(same, both(rule, padded, ready, mask), plain)
