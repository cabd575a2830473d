"""What a release stored opens whole, and its shipped models answer as they did.

Each archive holds a release's workdirs and data sets, and what it printed.
"""

import functools
import json
import shutil
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from runs import contents

import adrnn_jax
from adrnn_jax.arrays.problems.rows import prefix_sums
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.report import page, plots
from adrnn_jax.harness.store import buckets
from adrnn_jax.harness.store.logs import read_metrics
from adrnn_jax.harness.train import results
from adrnn_jax.harness.train.trainer import plan

FIRST, SECOND, THIRD = RELEASES = "dd951d8", "8119272", "7aa3b5e"
SLOW = {  # another run of the same task, or of the same network, is always resumed
    FIRST: ["locrnn_mazes", "dfs_exact"],
    SECOND: ["locrnn_pf", "locrnn_mazes", "locrnn_routes", "parity", "quicksort_exact"],
    THIRD: [],
}
UNREAD = "--config.objective.early_negatives"  # under that run's objective, and so now refused
SMOKE = "locrnn_arrays:smoke"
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


def every_run():
    for release in RELEASES:
        for name in expected(release)["runs"]:
            yield pytest.param(release, name, marks=[pytest.mark.slow] * (name in SLOW[release]))


@pytest.fixture(autouse=True)
def unpacked(release, tmp_path, monkeypatch):
    with zipfile.ZipFile(archive(release)) as files:
        files.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def assert_as_before(now, before):
    for key, value in before.items():
        assert now[key] == (pytest.approx(value, abs=1e-4) if type(value) is float else value), key


def assert_prints_as_before(adrnn, words, printed):
    (line,) = adrnn(*words).json
    assert_as_before(line, printed)


def train(adrnn, release, name, workdir=None, **settings):
    """The command that made the run, with today's config of the same name."""
    run, workdir = expected(release)["runs"][name], workdir or f"runs/{name}"
    if "fit" in run:
        settings = run["fit"] | {"train.steps": 6} | settings
        return adrnn_jax.fit(prefix_sums, config=SMOKE, settings=settings, workdir=workdir)
    words = [word.replace("configs/", "").replace(".py", "") for word in run["train"]]
    words = [word for word in words if not word.startswith(UNREAD)]
    flags = (f"--config.{key}={value}" for key, value in settings.items())
    outcome = adrnn(*words, f"--workdir={workdir}", *flags)
    assert outcome.status == 0, outcome
    return outcome


@pytest.fixture
def no_report(monkeypatch):
    """It has a test of its own."""
    monkeypatch.setattr(results, "_study", lambda *_: {})
    monkeypatch.setattr(page, "films", lambda *_: [])
    monkeypatch.setattr(page, "write", lambda *_: None)


def assert_went_on_as_before(release, name, workdir):
    run = expected(release)["runs"][name]
    last = read_metrics(workdir)[-1]
    # Step 8 follows an update, so it is right only if the optimiser's state was restored too.
    assert {key: last[key] for key in run["step_8"]} == pytest.approx(run["step_8"], rel=1e-3)
    stored = json.loads((workdir / "results.json").read_text())
    assert stored.get("kept_restart") == run.get("kept_8")
    for test_set, summary in run.get("tests_8", {}).items():
        if "out_of" not in stored["tests"][test_set]:  # a sample is now a random one
            assert_as_before(stored["tests"][test_set], summary)


@pytest.mark.parametrize("release, name", list(every_run()))
def test_a_workdir_is_read_and_resumed(adrnn, no_report, release, name):
    run, workdir = expected(release)["runs"][name], Path("runs", name)
    stored = contents(workdir)
    if "evaluate" in run:
        whole = ["--set=all"] * (name == "locrnn_images")  # its training data
        assert_prints_as_before(
            adrnn, [*run["evaluate"]["words"], *whole], run["evaluate"]["printed"]
        )
    if (call := Path(f"data/{name}.call.npz")).exists():
        then = np.load(call)
        out = adrnn_jax.load_model(workdir)(then["x"], max_steps=3)
        assert_allclose(out.output, then["logits"], atol=1e-4)
        assert_array_equal(out.steps, then["steps"])
    if inputs := EXPORTED.get((release, name)):
        assert adrnn("export", workdir, "model.jax").status == 0
        program = jax.export.deserialize(bytearray(Path("model.jax").read_bytes()))
        assert program.call(*inputs, np.int32(1))["steps"] == 1
    assert contents(workdir) == stored

    logs = dict(enumerate(map(read_metrics, [workdir, *workdir.glob("restarts/*")])))
    train(adrnn, release, name, **{"train.steps": 8})
    assert_went_on_as_before(release, name, workdir)
    assert {x: read_metrics(workdir / f"attempts/{x}")[:-1] for x in logs} == logs
    assert not [*workdir.glob("checkpoints"), *workdir.glob("restarts")]


@pytest.mark.parametrize("release, name", [(THIRD, x) for x in expected(THIRD)["runs"]])
def test_a_finished_workdir_is_left_as_it_is(adrnn, release, name):
    Path("runs", name, "report.html").touch()  # the archive has none
    stored = contents("runs")
    train(adrnn, release, name)
    assert contents("runs") == stored


@pytest.mark.parametrize("release", [THIRD])
def test_a_stored_run_keeps_its_split_and_refuses_other_data(adrnn, no_report, release):
    held = expected(release)["runs"]["locrnn_arrays"]["tests_8"]["val"]["examples"]
    assert adrnn_jax.evaluate("runs/locrnn_arrays", "data/rows.npz").examples == held

    name, seeded = "stack_lines", {"test.seed": 9, "test.examples": 2}
    train(adrnn, release, name, "runs/stack_lines", **{"train.steps": 7})
    trained = np.load("runs/stack_lines/model/trained.npy")
    train(adrnn, release, name, **{"train.steps": 8} | seeded)
    assert_array_equal(np.load("runs/stack_lines/model/trained.npy"), trained)

    Path("data/text.txt").write_text(Path("data/text.txt").read_text() + "abc")
    words = expected(release)["runs"]["lookups"]["train"]
    adrnn(*words, "--workdir=runs/lookups").refused("data changed")


@pytest.mark.parametrize("release", [THIRD])
@pytest.mark.parametrize(
    "cut_at",
    ["write_config", *(pytest.param(x, marks=pytest.mark.slow) for x in ("write_kept", "publish"))],
)
def test_a_conversion_that_is_cut_off_loses_nothing(adrnn, no_report, monkeypatch, release, cut_at):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(f"adrnn_jax.harness.store.workdir.{cut_at}", lambda *_: 1 / 0)
        train(adrnn, release, "locrnn_arrays", **{"train.steps": 8})
    train(adrnn, release, "locrnn_arrays", **{"train.steps": 8})
    assert_went_on_as_before(release, "locrnn_arrays", Path("runs/locrnn_arrays"))


@pytest.mark.parametrize("release", [THIRD])
def test_a_workdir_in_a_bucket_is_converted(adrnn, no_report, monkeypatch, release):
    monkeypatch.setattr(type(pytest.importorskip("fsspec").filesystem("memory")), "store", {})
    with buckets.output("memory://run") as folder:
        shutil.copytree("runs/locrnn_arrays", folder)
    train(adrnn, release, "locrnn_arrays", "memory://run", **{"train.steps": 8})
    assert_went_on_as_before(release, "locrnn_arrays", copy := buckets.local("memory://run"))
    assert not (copy / "restarts").exists()


@pytest.mark.parametrize("release", RELEASES)
def test_the_stored_results_are_reported(adrnn, monkeypatch, release):
    monkeypatch.setattr(page, "_films", lambda *_: ())  # they read nothing stored but the model
    monkeypatch.setattr(plots, "svg", lambda _: "")
    workdirs = [Path("runs", name) for name in expected(release)["runs"]]
    assert adrnn("report", *workdirs).status == 0
    report = Path("report.html").read_text()
    for workdir in workdirs:
        for summary in json.loads((workdir / "results.json").read_text())["tests"].values():
            row = f"<td>{100 * summary['accuracy']:.1f}</td><td>{summary['mean_steps']:.1f}</td>"
            assert row in report


@pytest.mark.parametrize("release, model", [(THIRD, x) for x in expected(THIRD)["shipped"]])
def test_a_shipped_model_gives_the_same_answers(adrnn, release, model):
    for command in expected(release)["shipped"][model]:
        assert_prints_as_before(adrnn, **command)


@pytest.mark.parametrize("release", [THIRD])
def test_a_copied_config_gives_what_todays_does(release):
    """Those of clrs_stack have an upgrade step."""
    copies = [x for x in Path("configs").glob("*.py") if "clrs_stack.presets" not in x.read_text()]
    assert len(copies) > 20
    for path in copies:
        copy, today = (load_config(spec).to_dict() for spec in (str(path), path.stem))
        if path.stem == "locrnn_arrays":  # the copy has the recipe that it was written for
            assert (copy["cell"]["name"], copy["train"]["steps"]) == ("relaxation", 1400)
            assert copy["state"] == {"spacing": 2**-10, "tolerance": 0.02}
        elif path.stem == "locrnn_masks":  # it names its own cell
            assert copy["cell"]["features"] == 32 and copy | {"cell": today["cell"]} == today
        elif path.stem == "locrnn_pf":  # it has the recipe that all cells share
            shared = load_config("convgru_pf").to_dict()
            assert copy == today | {key: shared[key] for key in ("optimizer", "train")}
        else:
            assert copy == today, path


@pytest.mark.parametrize("release", [SECOND])
def test_the_default_pathfinder_run_keeps_its_recipe(release):
    content = json.loads((file := Path("runs/locrnn_pf/config.json")).read_text())
    content["config"]["train"]["steps"] = 3000
    content["config"]["train"]["curriculum"][0]["canvas"] = 112
    file.write_text(json.dumps(content))
    flags = expected(release)["runs"]["locrnn_pf"]["train"][2:]
    settings = [x.removeprefix("--config.").split("=") for x in flags if not x.startswith(UNREAD)]
    config = plan(load_config("locrnn_pf:smoke", settings), "runs/locrnn_pf", ()).task.config
    assert (config.train.steps, config.train.curriculum[0]["canvas"]) == (3000, 112)
    assert config.optimizer.weight_decay == 0.01
