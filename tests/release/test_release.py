"""Programs written against a release keep working, and what it stored opens whole.

Each archive holds a release's manual, configs, workdirs and data sets, and what it printed.
"""

import functools
import json
import re
import runpy
import shutil
import sys
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict
from manual import ROOT, RUN, blocks
from numpy.testing import assert_allclose, assert_array_equal

import adrnn_jax
from adrnn_jax.harness.report import page, plots
from adrnn_jax.harness.store.logs import read_metrics
from adrnn_jax.harness.train import results

FIRST, SECOND = RELEASES = "dd951d8", "8119272"
# Better weights under the same name keep the answers, but not these figures.
RETRAINED = {
    (FIRST, "locrnn-pathfinder"): ("probability", "steps", "mean_steps"),
    (SECOND, "locrnn-routes"): ("steps", "mean_steps"),
}
GRAPH = [np.ones(3, bool), np.int32([0]), np.int32([1])]
EXPORTED = {  # one run of each kind of program, and its arguments before the cap
    (FIRST, "locrnn_pf"): [np.zeros((1, 16, 16, 1), np.uint8)],
    (FIRST, "locrnn_mazes"): [np.zeros((1, 12, 12, 3), np.uint8)],
    (FIRST, "dfs_exact"): GRAPH,
    (FIRST, "dfs_stack"): GRAPH,
    (SECOND, "locrnn_routes"): [np.zeros((1, 12, 12, 3), np.uint8)],
    (SECOND, "locrnn_images"): [np.zeros((1, 8, 8, 3), np.uint8)],
}


def archive(release):
    return Path(__file__).with_name(f"{release}.zip")


@functools.cache
def expected(release):
    return json.loads(zipfile.Path(archive(release), "expected.json").read_text())


def each(kind):
    return [(release, name) for release in RELEASES for name in expected(release)[kind]]


@pytest.fixture(autouse=True)
def unpacked(release, tmp_path, monkeypatch):
    with zipfile.ZipFile(archive(release)) as files:
        files.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def assert_as_before(now, before, moved=()):
    for key, value in before.items():
        if key in moved:
            assert type(now[key]) is type(value), key
        else:
            wanted = pytest.approx(value, abs=1e-4) if type(value) is float else value
            assert now[key] == wanted, key


def assert_prints_as_before(adrnn, words, printed, moved=()):
    (line,) = adrnn(*words).json
    assert_as_before(line, printed, moved)


@pytest.mark.parametrize("release, name", each("runs"))
def test_a_workdir_is_read_and_resumed(adrnn, monkeypatch, release, name):
    run, workdir = expected(release)["runs"][name], Path("runs", name)
    stored = {path: path.read_bytes() for path in workdir.rglob("*") if path.is_file()}
    if "evaluate" in run:
        assert_prints_as_before(adrnn, **run["evaluate"])
    if (call := Path(f"data/{name}.call.npz")).exists():
        then = np.load(call)
        out = adrnn_jax.load_model(workdir)(then["x"], max_steps=3)
        assert_allclose(out.output, then["logits"], atol=1e-4)
        assert_array_equal(out.steps, then["steps"])
    if inputs := EXPORTED.get((release, name)):
        assert adrnn("export", workdir, "model.jax").status == 0
        program = jax.export.deserialize(bytearray(Path("model.jax").read_bytes()))
        assert program.call(*inputs, np.int32(1))["steps"] == 1
    assert all(path.read_bytes() == content for path, content in stored.items())

    monkeypatch.setattr(results, "_study", lambda *_: {})  # the report has a test of its own
    monkeypatch.setattr(page, "films", lambda *_: [])
    monkeypatch.setattr(page, "write", lambda *_: None)
    before = read_metrics(workdir)
    assert adrnn(*run["train"], f"--workdir={workdir}", "--config.train.steps=8").status == 0
    *kept, last = read_metrics(workdir)
    assert kept == before
    # Step 8 follows an update, so it is right only if the optimiser's state was restored too.
    assert {key: last[key] for key in run["step_8"]} == pytest.approx(run["step_8"], rel=1e-3)
    tests = json.loads((workdir / "results.json").read_text())["tests"]
    for test_set, summary in run.get("tests_8", {}).items():
        assert_as_before(tests[test_set], summary)


@pytest.mark.parametrize("release", RELEASES)
def test_the_stored_results_are_reported(adrnn, monkeypatch, release):
    monkeypatch.setattr(page, "_films", lambda *_: ())  # they read nothing stored but the model
    monkeypatch.setattr(plots, "_pixels", lambda _: np.zeros((1, 1, 3), np.uint8))
    workdirs = [Path("runs", name) for name in expected(release)["runs"]]
    assert adrnn("report", *workdirs).status == 0
    report = Path("report.html").read_text()
    for workdir in workdirs:
        for summary in json.loads((workdir / "results.json").read_text())["tests"].values():
            row = f"<td>{100 * summary['accuracy']:.1f}</td><td>{summary['mean_steps']:.1f}</td>"
            assert row in report


@pytest.mark.parametrize("release, model", each("shipped"))
def test_a_shipped_model_gives_the_same_answers(adrnn, release, model):
    for command in expected(release)["shipped"][model]:
        assert_prints_as_before(adrnn, **command, moved=RETRAINED.get((release, model), ()))


@pytest.mark.parametrize("release", RELEASES)
def test_the_copied_configs_give_the_same_values(release):
    for spec, values in expected(release)["configs"].items():
        name, _, preset = spec.partition(":")
        config = runpy.run_path(f"configs/{name}.py")["get_config"](preset or None)
        now, before = flatten_dict(json.loads(config.to_json())), flatten_dict(values)
        assert {key: now[key] for key in before} == before, spec


@pytest.mark.parametrize("release", RELEASES)
def test_a_copied_run_script_trains_a_task_of_ones_own(monkeypatch, capsys, no_plots):
    monkeypatch.setattr(sys, "argv", ["run.py", "--config=tests/toy_config.py"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path("experiments/run.py", run_name="__main__")
    assert "42.86%" in capsys.readouterr().out


@pytest.mark.parametrize("release", [FIRST])
def test_the_examples_of_the_first_manual_run_where_the_second_changed_them(run_examples):
    later = zipfile.Path(archive(SECOND))
    kept = {name: (later / name).read_text() for name in ("README.md", "docs/library.md")}
    run_examples([x for name in kept for x in blocks(Path(name), name) if x[1] not in kept[name]])


@pytest.mark.parametrize("release", [SECOND])
@pytest.mark.parametrize("name", ["README.md", "docs/library.md", "docs/extending.md"])
def test_the_manuals_examples_run(run_examples, name):
    def statements(blocks):
        return {re.sub(r"(?m)^(import .*|from flax .*)?\n", "", code) for _, code in blocks}

    examples, today = blocks(Path(name), name), [x for y in RUN for x in blocks(ROOT / y, y)]
    if statements(examples) <= statements(today):
        pytest.skip("today's manual has them all, and test_docs.py runs them")
    shutil.rmtree("runs")  # the examples make their own, under the same names
    run_examples(examples)


@pytest.mark.parametrize(
    "release, name, key",
    [(FIRST, "dfs_stack", "model.halting"), (SECOND, "hconvgru_pf", "optimizer.matrices")],
)
def test_a_run_from_before_a_key_existed_resumes_under_todays_config(
    adrnn, caplog, monkeypatch, release, name, key
):
    monkeypatch.setattr(results, "_study", lambda *_: {})
    monkeypatch.setattr(page, "write", lambda *_: None)
    words = expected(release)["runs"][name]["train"]
    words = [word.replace("configs/", "").replace(".py", "") for word in words]
    assert adrnn(*words, f"--workdir=runs/{name}", "--config.train.steps=8").status == 0
    assert key in caplog.text
