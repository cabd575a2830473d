"""The recipe learns from labels alone to come to rest, and says when it is not sure."""

import html
import re
import runpy
from pathlib import Path

import jax
import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import adrnn_jax
from adrnn_jax.arrays.automata import extraction
from adrnn_jax.arrays.automata.formulas import variables
from adrnn_jax.arrays.automata.gates import Gate, possible
from adrnn_jax.arrays.automata.minimising import listing
from adrnn_jax.harness.data.splits import Splits
from adrnn_jax.harness.store.models import open_model
from adrnn_jax.harness.train.validation import Validation, sentence

SETTINGS = {
    "train.sizes": 8,
    "train.examples": 500,
    "train.steps": 200,
    "train.batch_size": 8,
    "train.curriculum.0.unroll": 8,
    "restarts.times": 0,
    "validation.times": 0,
    "test.sizes": 16,
    "test.examples": 8,
}


def corridor(rng, size):
    x = (rng.random(size) < 0.1).astype(int)
    x[seed := rng.integers(size)] = 2
    regions = ndimage.label(x != 1)[0]
    return x, regions == regions[seed]


def corridors(count, size, seed=0):
    rng = np.random.default_rng(seed)
    return tuple(map(np.array, zip(*(corridor(rng, size) for _ in range(count)), strict=True)))


def rejudged(run, x, y, **options):
    task, model = open_model(run.workdir)
    task.config.validation.update(options)
    examples = task.examples(task.unpack((x, y)), training=False)
    return Validation(task, Splits({}, examples, {}, {"val": examples})).verdict(model)


def check_that_it_carries_over(run):
    assert run.held and "sure up to size 2,048" in run.verdict
    assert run.tests["val"].sure == 1
    for size, reach in [(50, 49), (200, 20), (200, 199)]:
        x = np.zeros(size, int)
        x[0], x[reach] = 2, 1
        answer = adrnn_jax.solve(run.model, x)
        assert answer.sure and not answer.doubt.any()
        assert (answer.y == (np.arange(size) < reach)).all()
        assert reach <= answer.steps <= 2 * reach  # no wave that it does not need goes on


def check_predict_and_evaluate(run):
    (x, y), (long_x, long_y) = corridors(5, 16), corridors(1, 50)
    batch = adrnn_jax.predict(run.model, x)
    assert_array_equal(batch.y, y)
    assert batch.sure.all() and batch.doubt.shape == y.shape
    assert batch.steps.tolist() == run.model(x).steps.tolist()
    mixed = adrnn_jax.predict(run.workdir, [x[0], long_x[0], x[1].tolist()])
    assert [one.tolist() for one in mixed.y] == [y[0].tolist(), long_y[0].tolist(), y[1].tolist()]
    cut_short = adrnn_jax.predict(run.model, x, max_steps=1)
    assert not cut_short.sure.any() and cut_short.doubt.any(1).all()
    assert "rest" in cut_short.why_not_sure[0]

    y[0, 0] ^= True
    scored = adrnn_jax.evaluate(run.model, (x, y))
    assert (scored.examples, scored.accuracy, scored.sure_but_wrong) == (5, 0.8, 0.2)
    drawn = adrnn_jax.evaluate(run.model, corridor, size=50, examples=3)
    assert (drawn.set, drawn.examples, drawn.accuracy) == ("size_50", 3, 1)
    with pytest.raises(adrnn_jax.UsageError, match=r"x\[1\] has the symbol 255"):
        adrnn_jax.predict(run.model, [x[0], np.full(4, 255)])
    with pytest.raises(adrnn_jax.UsageError, match="size: a function needs one"):
        adrnn_jax.evaluate(run.model, corridor)


def check_the_export(run, adrnn):
    assert adrnn("export", str(run.workdir), "model.jax").status == 0
    call = jax.export.deserialize(bytearray(Path("model.jax").read_bytes())).call
    x, y = corridors(3, 50)
    x[2] *= 255
    out = call(np.int32(x), np.int32(0))
    assert out["sure"].tolist() == out["halted"].tolist() == [True, True, False]
    assert_array_equal(out["logits"].argmax(-1)[:2], y[:2])
    assert run.model(x).reason.tolist() == [0, 0, adrnn_jax.Reason.NAN]
    walls = np.int32([[2] + [1] * 2048])
    beyond = call(walls, np.int32(0))
    assert beyond["halted"][0] and not beyond["sure"][0]
    assert "1,281 examples of size 16" in adrnn_jax.predict(run.model, walls).why_not_sure[0]


def check_other_validation_sets(run):
    x, y = corridors(400, 16, seed=1)
    noisy = y ^ (np.random.default_rng(0).random(y.shape) < 0.01)
    strict = rejudged(run, x, noisy)
    assert not strict.passed and strict.misses["wrong"] == strict.scored - strict.right
    assert f"{strict.misses['wrong']} wrong" in sentence(strict)
    advised = float(re.search(r"label_noise=([\d.]+)", strict.advice)[1])
    assert advised < 0.02 and rejudged(run, x, noisy, label_noise=advised).passed
    assert not rejudged(run, x, np.roll(y, 1, 1), label_noise=0.01).passed
    assert "50 examples of size 8" in rejudged(run, x[:3], y[:3]).advice


def check_the_notebook(run):
    x = corridors(1, 16)[0][0]
    assert "passed validation" in (page := run._repr_html_()) and "<td>100.00%</td>" in page
    solution = adrnn_jax.solve(run.model, x)
    assert {"y", "sure", "steps"} <= set(dir(solution))
    assert "data:image/png" in solution._repr_html_()
    figure = adrnn_jax.plot_states(run.model, x)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert any(axes.get_ylabel() == "step" for axes in figure.axes)
    adrnn_jax.plot_answer(run.model, x, max_steps=1).savefig("answer.svg")
    assert "in doubt" in Path("answer.svg").read_text()


def check_the_rule(run, adrnn, monkeypatch):
    adrnn("export", run.workdir, "rule.py").refused("adrnn extract")
    listings, listed = [], Gate.listed

    def noted(gate, draft, symbols):
        listings.append((gate, draft, terms := listed(gate, draft, symbols)))
        return terms

    monkeypatch.setattr(Gate, "listed", noted)
    rule = adrnn_jax.extract(run.workdir)
    assert rule.bits <= 3 and str(rule).startswith("b0 = ")
    assert html.escape(str(rule)) in (run.workdir / "report.html").read_text()
    assert listings
    for gate, draft, terms in listings:  # the formulas are the network, on all that can occur
        rows = (rows := listing(len(read := variables([draft]))))[possible(read, rows, 3)]
        known = [set(zip(read, row, strict=True)) for row in rows]
        assert [any(map(x.issuperset, terms)) for x in known] == gate.pruned(draft, rows).tolist()

    (x, y), stored = corridors(20, 300), run.workdir / "rule"
    assert_array_equal((found := adrnn_jax.predict(rule, x)).y, y)
    assert found.sure.all() and adrnn_jax.evaluate(stored, (x, y)).accuracy == 1
    assert "rest" in adrnn_jax.predict(rule, x, max_steps=1).why_not_sure[0]
    assert_array_equal(adrnn_jax.solve(stored, x[0]).y, y[0])
    assert adrnn_jax.plot_states(rule, [0, 2, 0, 0, 1, 0]).axes
    with pytest.raises(adrnn_jax.UsageError, match="has the symbol 9"):
        adrnn_jax.predict(rule, [[0, 9]])
    assert adrnn("export", run.workdir, "rule.PY").status == 0
    assert_array_equal(runpy.run_path("rule.PY")["solve"](x[0])[0], y[0])
    adrnn("export", stored, "rule.jax").refused(".html")

    before, blind = (
        (stored / "model.json").read_bytes(),
        rule.automaton._replace(answers=(((),) * 3,)),
    )
    monkeypatch.setattr(extraction, "hardenings", lambda *_: ["state.spacing=1 train.steps=2"])
    monkeypatch.setattr(extraction, "extract", lambda *_: blind)
    status, _, said = adrnn("extract", run.workdir)
    retried, refused = said.splitlines()
    assert status == 2 and "trained on" in retried
    assert "nothing is stored. The rule failed validation" in refused
    assert (stored / "model.json").read_bytes() == before


def test_a_model_of_short_rows(adrnn, no_plots, monkeypatch):
    """One test, since a fixture would be trained again by each worker."""
    run = adrnn_jax.fit(corridor, settings=SETTINGS | {"train.steps": 850})
    check_that_it_carries_over(run)
    check_predict_and_evaluate(run)
    check_the_export(run, adrnn)
    check_other_validation_sets(run)
    check_the_notebook(run)
    check_the_rule(run, adrnn, monkeypatch)


def test_positions_that_are_not_graded_need_not_be_clear(adrnn, no_plots):
    def walls_ungraded(rng, size):
        x, y = corridor(rng, size)
        return x, np.where(x == 1, -1, y)

    run = adrnn_jax.fit(walls_ungraded, settings=SETTINGS | {"validation.reach": 32})
    floors = open_model(run.workdir)[0].verdict.evidence["floors"]
    assert run.held and floors[0] == floors[2] == 0 and floors[1] > 1e9
    assert adrnn_jax.evaluate(run.model, walls_ungraded, size=40).sure == 1


@pytest.mark.parametrize(
    "x, y, message",
    [
        (nx.path_graph(4), None, "x is one graph"),
        (np.zeros((8, 3, 3, 3, 3), int), np.arange(8) % 2, "up to 3 axes"),
        (["abc", "cab"], [0, 1], "is text"),
        ({"a": 1}, [0], "is a dict"),
        ((row for row in [[0, 1]]), [0], "is a generator"),
        ([[[0, 1], [0]]], [0], "different lengths"),
        (np.arange(4), np.arange(4) % 2, "no positions"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_input_that_fit_cannot_take_is_refused_for_what_it_is(adrnn, x, y, message):
    with pytest.raises(adrnn_jax.UsageError, match=message):
        adrnn_jax.fit(x, y, config="locrnn_arrays:smoke")
