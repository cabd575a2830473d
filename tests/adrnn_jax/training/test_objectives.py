"""Each objective and each rule, trained by the trainer's own update, beats where it started."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from ml_collections import ConfigDict

from adrnn_jax import ACT, CELLS, OBJECTIVES, RULES, TASKS, Cell
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.errors import UsageError
from adrnn_jax.presets import merge
from adrnn_jax.supervised.examples import Example
from adrnn_jax.supervised.heads import LabelHead
from adrnn_jax.supervised.keys import KEYS
from adrnn_jax.supervised.stems import Stem
from adrnn_jax.supervised.task import Supervised
from adrnn_jax.training import labels
from adrnn_jax.training.objective import Grade, Window
from adrnn_jax.training.recurrence import Recurrence


class Shift(Cell):
    """Each position reads its input and the position before it."""

    def __init__(self, in_features, features, rngs, **_):
        self.features = features
        self.linear = nnx.Linear(in_features + features, features, rngs=rngs)

    def __call__(self, state, drive):
        before = jnp.pad(state, [(0, 0), (1, 0), (0, 0)])[:, :-1]
        return jnp.tanh(self.linear(jnp.concatenate([before, drive], -1)))


class Row(Stem):
    def values(self, images):
        return images[:, 0] / 255


class Last(LabelHead):
    def __init__(self, features, rngs):
        self.classes, self.dense = 3, nnx.Linear(features, 3, rngs=rngs)

    def __call__(self, x, *_):
        return self.dense(x[:, -1])


class Colour(Supervised):
    """Name, at the end of a row, the colour of its one lit pixel: three classes, not two."""

    config_keys = KEYS

    def stem(self, rngs):
        return Row(3, (), rngs)

    def head(self, features, rngs):
        return Last(features, rngs)

    def training_example(self, stage, index, quantile):
        image, (distance, colour) = np.zeros((1, 3, 3), np.uint8), divmod(index % 9, 3)
        image[0, -1] = 64  # or a head, which pools over positions, could not tell the end
        image[0, -1 - distance, colour] = 255
        return Example(image, colour, distance)

    def grade(self, model, batch, output, t):
        graded = super().grade(model, batch, output, t)
        return graded._replace(ready=graded.error < 0.2)


class Derived(ACT):
    pass


@pytest.fixture
def colour(monkeypatch):
    monkeypatch.setitem(TASKS, "colour", Colour)
    monkeypatch.setitem(CELLS, "shift", Shift)
    monkeypatch.setitem(RULES, "derived", Derived)
    shared = {
        "task": "colour",
        "cell.name": "shift",
        "optimizer.learning_rate": 0.03,
        "optimizer.schedule": "linear",
        "optimizer.clip_norm": 1.0,
        "train.steps": 400,
        "train.batch_size": 9,
        "train.tie_turns": False,
        "train.curriculum": ({"unroll": 4, "burn_in": 8},),
    }

    def task(settings, bias=-2.0):
        rule = settings.get("halting.rule", "act")
        head = {"halting.initial_bias": bias, "halting.head_features": 8}
        own = {"fixed": {"halting.steps": 4}, "rest": {}, "stability": {}}.get(rule, head)
        return checked_task(merge(ConfigDict(), shared, own, settings))

    return task


# A taught head sees the first steps only in a window that starts at the first.
FROM_THE_START = {"train.curriculum": ({"unroll": 6, "burn_in": 0},)}


def accuracy(model, batch):
    return (model(batch["x"], max_steps=20).output.argmax(-1) == batch["y"]).mean()


def assert_learns(fit, task):
    untrained, trained = fit(task)
    batch = task.batch(0, range(9), None)
    assert accuracy(untrained, batch) < 0.7
    assert accuracy(trained, batch) > 0.85
    if hasattr(trained.layer, "head"):
        assert optax.tree.norm(optax.tree.sub(trained.layer.head, untrained.layer.head)) > 0.1
    return trained(batch["x"], max_steps=20)


@pytest.mark.parametrize(
    "objective, rule",
    [
        ("final", "stability"),
        ("final", "pondernet"),
        ("anytime", "derived"),
        ("anytime", "fixed"),
        ("truncated", "act"),
        ("settling", "act"),
        ("equilibrium", "pondernet"),
    ],
)
def test_each_objective_learns(fit, colour, objective, rule):
    window = FROM_THE_START if objective == "equilibrium" else {}
    assert_learns(fit, colour({"objective.name": objective, "halting.rule": rule} | window))


def test_every_objective_goes_with_every_rule(colour):
    for objective, rule in itertools.product(OBJECTIVES, RULES):
        task = colour({"objective.name": objective, "halting.rule": rule})
        model = nnx.eval_shape(lambda task=task: task.build(nnx.Rngs(0)))
        assert jax.eval_shape(task.loss, model, task.batch(0, range(9), None), 0)[0].shape == ()


@pytest.mark.parametrize("rule", ["derived", "pondernet"])
def test_a_taught_head_learns_to_halt_later_on_harder_examples(fit, colour, rule):
    settings = {"halting.rule": rule} | FROM_THE_START
    if rule == "derived":  # under the default weights, a score can stay below the floor
        settings |= {"objective.halting_weight": 1.0, "objective.haste_weight": 2.0}
        settings |= {"halting.floor": 0.5}
    out = assert_learns(fit, colour(settings))
    near, _, far = out.steps.reshape(3, 3).mean(1)
    assert out.halted.all()
    assert near < far


def test_the_final_objective_learns_to_halt_through_a_floor(fit, colour):
    task = colour(
        {"objective.name": "final", "halting.floor": 0.8, "objective.ponder_weight": 0.05}
    )
    assert assert_learns(fit, task).halted.all()


def test_the_final_objective_reaches_as_far_as_a_window_could(colour):
    task = colour({"objective.name": "final", "halting.initial_bias": -20.0})
    assert task.loss(task.build(nnx.Rngs(0)), task.batch(0, range(9), None), 0)[1]["steps"] == 4 + 8


@pytest.mark.parametrize("label", [7, -0.25, np.float32([0.5, 2]), True], ids=repr)
def test_a_label_keeps_its_type(colour, label):
    example = Example(np.zeros((1, 3, 3), np.uint8), label, 0)
    labels = colour({}).batch(0, range(1), [example])["y"]
    np.testing.assert_array_equal(labels, np.array([label]), strict=True)


MAZES = {
    "train.curriculum.0.sizes": "3",
    "stem.layers": "[(1, 3, 16)]",
    "objective.route_weight": "1",
    "objective.noise": "0",
}


@pytest.mark.parametrize("config", ["locrnn_pf", "locrnn_mazes"])
@pytest.mark.slow
def test_a_picture_task_learns_one_batch_by_heart(fit, config, monkeypatch):
    settings = {
        "cell.features": "16",
        "halting.rule": "fixed",
        "optimizer.learning_rate": "0.02",
        "train.steps": "300",
        "train.tie_turns": "False",
        "train.curriculum.0.burn_in": "0",
    }
    settings |= {"objective.tracing_pace": "2"} if config == "locrnn_pf" else MAZES
    task = checked_task(load_config(f"{config}:smoke", list(settings.items())))
    examples = [task.training_example(task.config.train.curriculum[0], i, 0) for i in range(4)]
    monkeypatch.setattr(task, "training_example", lambda _, index, __: examples[index % 4])
    untrained, trained = (
        [record["correct"] for record in task.score(model, examples, 3)] for model in fit(task)
    )
    assert sum(trained) == 4 > sum(untrained)


@pytest.mark.parametrize("rule", RULES)
def test_a_rules_loss_over_stored_outputs_is_its_own_loss(colour, rule):
    task = colour({"halting.rule": rule}, bias=-1.0)
    model, batch = task.build(nnx.Rngs(0)), task.batch(0, range(9), None)
    h0 = model.encode(batch["x"])

    def error(output):
        return task.grade(model, batch, output, None).error, {}

    def direct(layer):
        return layer.loss(h0, error, max_steps=6, ponder_weight=0.3)

    def stored(layer):
        run = Recurrence.of(layer.cell, h0)
        return layer.loss_over(run.initial, run.unroll(run.initial, 1, 6), error, ponder_weight=0.3)

    first, second = (
        jax.tree.leaves(jax.jit(jax.value_and_grad(loss, has_aux=True))(model.layer))
        for loss in (direct, stored)
    )
    for a, b in zip(first, second, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


def test_under_anytime_the_head_learns_from_the_rules_loss_alone(colour):
    task = colour({"objective.name": "anytime", "objective.halting_warm_up": 1})
    paper = colour({"objective.name": "final", "objective.halting_warm_up": 1})
    model, batch = task.build(nnx.Rngs(0)), task.batch(0, range(9), None)
    ours, theirs = (jax.jit(jax.grad(x.loss, has_aux=True)) for x in (task, paper))
    assert optax.tree.norm(ours(model, batch, 0)[0].layer.head) == 0
    got, wanted = (grad(model, batch, 1)[0].layer.head for grad in (ours, theirs))
    assert optax.tree.norm(optax.tree.sub(got, wanted)) < 1e-4 * optax.tree.norm(wanted)


def test_pondernet_has_no_ponder_cost_to_spare():
    with pytest.raises(UsageError, match=r"charge_wrong.*PonderNet"):
        checked_task(load_config("locrnn_mazes:act", [("halting.rule", "pondernet")]))


@pytest.mark.parametrize("objective", ["final", "anytime"])
def test_a_wrong_answer_can_be_spared_the_ponder_cost(colour, objective):
    free, charged, sparing = (
        colour({"objective.name": objective, "objective.halting_warm_up": 0} | settings)
        for settings in ({"objective.ponder_weight": 0.0}, {}, {"objective.charge_wrong": False})
    )
    model, outcomes = free.build(nnx.Rngs(0)), set()
    losses = jax.jit(lambda batch: [x.loss(model, batch, 0) for x in (free, charged, sparing)])
    for row in range(9):
        (without, metrics), (whole, _), (ours, _) = losses(free.batch(0, range(row, row + 1), None))
        assert whole > without
        np.testing.assert_allclose(ours, whole if metrics["accuracy"] else without, atol=1e-6)
        outcomes.add(bool(metrics["accuracy"]))
    assert outcomes == {False, True}


def test_a_truncated_gradient_reaches_back_only_within_its_window():
    rule, h0 = ACT(Shift(2, 3, nnx.Rngs(0)), rngs=nnx.Rngs(0)), jnp.ones((1, 9, 2))
    window = Window(np.ones(1, int), np.zeros(1, int), unroll=3, burn_in=3)

    def grade(output, t):
        return Grade(output[:, -1].sum(-1), *[jnp.ones(1, bool)] * 2)

    def reach(objective, options):
        """How many positions reach the last one's error; a step reads one further."""
        grad = jax.grad(lambda x: objective(rule, x, grade, window, 0, options)[0])(h0)
        return grad[0].any(-1).sum()

    assert reach(labels.anytime, labels.PonderOptions(halting_warm_up=1)) == 6
    assert reach(labels.truncated, labels.TruncatedOptions(halting_warm_up=1)) == 3


@pytest.mark.parametrize("objective", ["final", "anytime"])
def test_the_ponder_weight_halves_from_the_end_of_the_warm_up(colour, objective):
    settings = {"objective.name": objective, "objective.halting_warm_up": 5}
    falling = colour(settings | {"objective.ponder_weight": 0.8, "objective.ponder_half_life": 10})
    steady = colour(settings | {"objective.ponder_weight": 0.2})
    model, batch = steady.build(nnx.Rngs(0)), steady.batch(0, range(9), None)
    first, second = (jax.jit(lambda t, x=x: x.loss(model, batch, t)[0]) for x in (falling, steady))
    assert second(5) == second(10**6)
    np.testing.assert_allclose(first(25), second(25), atol=1e-6)
    assert first(24) > second(24) + 1e-4
