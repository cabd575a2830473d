"""The evidence, the checks and the advice, each on cases whose outcome is known."""

import re

import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import adrnn_jax
from adrnn_jax.arrays import advice
from adrnn_jax.arrays.evidence import Evidence
from adrnn_jax.arrays.layout import Layout
from adrnn_jax.arrays.sure import Checks
from adrnn_jax.base.verdict import Verdict, count_misses
from adrnn_jax.halting.stream import Answers
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import resolve
from adrnn_jax.supervised.examples import Example
from adrnn_jax.supervised.inference import answer_each
from adrnn_jax.supervised.network import Network


def evidence(trained, size, count, axes=2, **more):
    return Evidence(trained, [[size, count, count * size**axes]], **more)


@pytest.mark.parametrize(
    "found, axes, largest",
    [
        (evidence(12, 13, 1), 2, 0),
        (evidence(12, 17, 1, axes=1), 1, 0),
        (evidence(16, 16, 40), 2, 0),
        (evidence(16, 16, 1000), 2, 16),
        (evidence(16, 17, 10_000), 2, 17),
        (evidence(16, 32, 256), 2, 161),
        (evidence(16, 32, 256, wrong=3), 2, 80),
        (evidence(16, 32, 640, axes=1), 1, 2048),
        (Evidence(12, [[12, 500, 6000], [40, 1, 40]]), 1, 12),
    ],
)
def test_how_far_the_evidence_reaches(found, axes, largest):
    assert found.largest(axes) == largest
    assert not found.reaches(largest + 1, (largest + 1) ** axes)


@pytest.mark.parametrize("sides", [(9,), (16,), (17,), (999,), (16, 16), (3, 40), (500, 500)])
def test_what_it_asks_for_would_do(sides):
    count, *_, size = evidence(16, 16, 3).wanted(sides).replace(",", "").split()
    assert evidence(16, int(size), int(count), len(sides)).reaches(max(sides), np.prod(sides))


def checks(found, passed=True):
    verdict = Verdict(passed, evidence=found._asdict())
    return Checks(Layout(1, (0, 5)), 1.0, verdict, found)


@pytest.mark.parametrize(
    "change, reason, doubt",
    [
        ({}, "", [False, False]),
        ({"passed": False}, "not passed", [True, True]),
        ({"halted": False}, "rest", [True, True]),
        ({"lead": 0.9}, "unclear", [False, True]),
        ({"lead": np.nan}, "unclear", [False, True]),
        ({"lead": 0.9, "floors": (0, 1)}, "", [False, False]),
        ({"lead": 0.9, "floors": (1, 0)}, "unclear", [False, True]),
        ({"count": 49}, "50 examples of size 8", [True, True]),
    ],
)
def test_an_answer_that_is_not_sure_has_a_reason_and_a_map(change, reason, doubt):
    case = {"passed": True, "halted": True, "lead": 1.1, "floors": (0,), "count": 50} | change
    judge = checks(evidence(8, 16, case["count"], 1, floors=case["floors"]), case["passed"])
    answer = Answers(np.array([[3, 0, -3], [0, case["lead"], -5]]), 5, case["halted"], 0)
    (found,) = judge.doubts(None, [np.array([0, 5])], [answer])
    assert reason in found.reason and bool(found.reason) == bool(reason)
    assert found.positions.tolist() == doubt


class Spreading(adrnn_jax.Cell):
    """A mark spreads both ways for as long as its value, times `gain` a step, is over 0.5."""

    features = 1

    def __init__(self, gain, limit):
        self.gain, self.limit = nnx.Param(jnp.float32(gain)), limit

    def __call__(self, state, drive):
        padded = jnp.pad(state, [(0, 0), (1, 1), (0, 0)])
        passed = jnp.minimum(self.gain * jnp.maximum(padded[:, 2:], padded[:, :-2]), 1)
        passed *= jnp.arange(state.shape[1])[:, None] < self.limit
        return jnp.maximum(drive, jnp.where(passed > 0.5, passed, 0))


class Ends(nnx.Module):
    def __init__(self, function):
        self.function = function

    def __call__(self, x, mask=None):
        return self.function(x)


@pytest.mark.parametrize(
    "gain, limit, right", [(2, 999, True), (0.99, 999, False), (2, 90, False)], ids=str
)
def test_a_second_run_exposes_a_signal_that_fades_or_a_slip_on_one_side(gain, limit, right):
    """All three models are clear, at rest and right on rows of 8, and only one on a row of 101."""
    stem = Ends(lambda x: (x[..., None] == 5) * 1.0)
    head = Ends(lambda state: jnp.where(state > 0, jnp.array([0, 2.0]), jnp.array([2.0, 0])))
    model = Network(stem, adrnn_jax.Rest(Spreading(gain, limit), 0, 1), head)

    def answers(xs):
        return list(answer_each(model, xs, lambda x: 2 * len(x)))

    short, long = list(5 * np.eye(8, dtype=np.int32)), [5 * np.eye(101, dtype=np.int32)[0]]
    examples, found = [Example(x, np.ones(8, int), 8) for x in short], evidence(4, 8, 199, 1)
    judge = checks(checks(found).calibrated(model, examples, answers(short), found))
    (doubt,) = judge.doubts(model, long, (answer := answers(long)))
    assert answer[0].halted and answer[0].output.argmax(-1).all() == right
    assert (not doubt.reason) == right == (not doubt.positions.any())


def record(labels=1, differ=0, **more):
    own = {"correct": not differ, "halted": True, "_clear": True, "difficulty": 16}
    return own | {"_labels": (labels, differ)} | more


def passes(x):
    return x["correct"] and x["halted"] and x["_clear"]


def test_each_miss_is_counted_once():
    records = [record(), record(differ=1, _clear=False), record(_clear=False)]
    records += [record(differ=1, halted=False), record(halted=False)]
    assert count_misses(records, passes, 0) == {"wrong": 1, "unclear": 1, "never at rest": 2}


@pytest.mark.parametrize("labels", [1, 32, 1024])
def test_noise_excuses_what_it_explains_and_no_more(labels):
    def misses(counts):
        return count_misses([record(labels, n) for n in counts], passes, 0.01)["wrong"]

    rng = np.random.default_rng(0)
    assert not any(misses(rng.binomial(labels, 0.01, 256)) for _ in range(20))
    assert misses(rng.binomial(labels, 0.1, 256))
    if labels > 1:  # one bad answer hides in the total, but not by itself
        assert misses([*rng.binomial(labels, 0.01, 255), labels // 3]) == 1


@pytest.mark.parametrize(
    "trained, validated, examples, words",
    [
        (record(256, 90), record(1024, 500), 9999, "0% of 4 .* did not learn.*train.steps=2550"),
        (record(256, 5), record(1024, 20), 9999, "scattered.*label_noise=0.029"),
        (record(256), record(1024, 9), 40, "100% .* not carry over.*more examples"),
        (record(256), record(1024, 9), 9999, "larger examples too, such as of size 24"),
        (record(256), record(1024, 9, halted=False), 9999, "steps_per_side=16"),
        (record(256), record(1024, _clear=False), 9999, "not carry over.*train.steps"),
    ],
)
def test_a_failure_names_one_thing_to_try(trained, validated, examples, words):
    verdict = Verdict(False, misses=count_misses([validated], passes, 0))
    config = resolve(load_config("locrnn_arrays"))
    assert re.search(
        words, advice.after_failing(verdict, config, [validated], [trained] * 4, examples)
    )


def test_a_half_turn_is_the_second_run_where_no_mirror_holds():
    def along_a_diagonal(model, xs, cap):
        for x in xs:
            y = np.pad(x, 1)[2:, 2:] | np.pad(x, 1)[:-2, :-2]
            yield Answers(**dict.fromkeys(Answers._fields, 1) | {"output": 2 * np.eye(2)[y]})

    xs, model = list(np.random.default_rng(0).integers(2, size=(8, 5, 5))), nnx.Module()
    model.layer = adrnn_jax.Rest(adrnn_jax.ExchangeCell(2, 3, rngs=nnx.Rngs(0)))
    answers = list(along_a_diagonal(model, xs, None))
    examples = [Example(x, one.output.argmax(-1), 5) for x, one in zip(xs, answers, strict=True)]
    checks = Checks(Layout(symbols=(0, 1)), 1.0, None, Evidence(), along_a_diagonal)
    assert checks.calibrated(model, examples, answers, Evidence()).mirrors == [0, 1]
