"""Programs written against the release dd951d8 keep working, and what it stored opens whole.

The archive holds that release's manual, configs, workdirs and data sets, and what it printed.
"""

import json
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

ARCHIVE = Path(__file__).with_name("dd951d8.zip")
EXPECTED = json.loads(zipfile.Path(ARCHIVE, "expected.json").read_text())
# Better weights under the same name keep the answers, but not these figures.
RETRAINED = {"locrnn-pathfinder": ("probability", "steps", "mean_steps")}


@pytest.fixture(autouse=True)
def release(tmp_path, monkeypatch):
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def assert_prints_as_before(adrnn, words, printed, moved=()):
    (line,) = adrnn(*words).json
    for key, value in printed.items():
        if key in moved:
            assert type(line[key]) is type(value), key
        else:
            wanted = pytest.approx(value, abs=1e-4) if type(value) is float else value
            assert line[key] == wanted, key


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_a_workdir_is_evaluated_reported_exported_and_resumed(adrnn, name):
    run, workdir = EXPECTED["runs"][name], Path("runs", name)
    stored = {path: path.read_bytes() for path in workdir.rglob("*") if path.is_file()}
    assert_prints_as_before(adrnn, **run["evaluate"])

    assert adrnn("report", workdir).status == 0
    for summary in json.loads(stored[workdir / "results.json"])["tests"].values():
        assert f"<td>{summary['mean_steps']:.1f}</td>" in Path("report.html").read_text()

    assert adrnn("export", workdir, "model.jax").status == 0
    program = jax.export.deserialize(bytearray(Path("model.jax").read_bytes()))
    inputs = {
        "locrnn_pf": [np.zeros((1, 16, 16, 1), np.uint8)],
        "locrnn_mazes": [np.zeros((1, 12, 12, 3), np.uint8)],
    }.get(name, [np.ones(3, bool), np.int32([0]), np.int32([1])])
    assert program.call(*inputs, np.int32(1))["steps"] == 1
    assert all(path.read_bytes() == content for path, content in stored.items())

    before = lines(workdir / "metrics.jsonl")
    assert adrnn(*run["train"], f"--workdir={workdir}", "--config.train.steps=8").status == 0
    *kept, last = lines(workdir / "metrics.jsonl")
    assert kept == before
    # Step 8 follows an update, so it is right only if the optimiser's state was restored too.
    assert {key: last[key] for key in run["step_8"]} == pytest.approx(run["step_8"], rel=1e-3)


@pytest.mark.parametrize("model", EXPECTED["shipped"])
def test_a_shipped_model_gives_the_same_answers(adrnn, model):
    for command in EXPECTED["shipped"][model]:
        assert_prints_as_before(adrnn, **command, moved=RETRAINED.get(model, ()))


@pytest.mark.parametrize("spec", EXPECTED["configs"])
def test_a_copied_config_gives_the_same_values(spec):
    name, _, preset = spec.partition(":")
    config = runpy.run_path(f"configs/{name}.py")["get_config"](preset or None)
    now = flatten_dict(json.loads(config.to_json()))
    before = flatten_dict(EXPECTED["configs"][spec])
    assert {key: now[key] for key in before} == before


def test_a_copied_run_script_trains_a_task_of_ones_own():
    command = [sys.executable, "experiments/run.py", "--config=tests/toy_config.py"]
    assert "42.86%" in subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    "page, languages", [("README.md", "python"), ("docs/library.md", "python|sh")]
)
def test_the_manuals_examples_run(run_examples, page, languages):
    run_examples(Path(page), languages)


def test_a_run_from_before_a_key_existed_resumes_under_todays_config(adrnn, caplog):
    words = EXPECTED["runs"]["dfs_stack"]["train"]
    words = [word.replace("configs/", "").replace(".py", "") for word in words]
    assert adrnn(*words, "--workdir=runs/dfs_stack", "--config.train.steps=8").status == 0
    assert "model.halting" in caplog.text
