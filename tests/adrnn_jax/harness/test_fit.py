import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from runs import STUDENT, assert_same_run

from adrnn_jax import UsageError
from adrnn_jax.harness import api
from adrnn_jax.harness.store.logs import read_metrics


@pytest.fixture
def fit(adrnn, no_plots):
    def run(x=(1, 2, 3), steps=4, **more):
        settings = {"train.steps": steps, "validation.times": 0} | more.pop("settings", {})
        return api.fit(x, config=STUDENT, settings=settings, **more)

    return run


def test_each_call_gets_a_folder_and_says_what_it_read(fit, capsys):
    run = fit(val=[1.0, 2.0], settings={"validation.times": 2})
    assert run.workdir == Path("runs/student_config-1")
    assert {name: x.examples for name, x in run.tests.items()} == {"val": 2, "whole": 6}
    assert read_metrics(run.workdir)[-1]["validation/val/examples"] == 2
    assert "<figcaption>at 2.0</figcaption>" in (run.workdir / "report.html").read_text()
    place, *read = capsys.readouterr().err.splitlines()[:3]
    assert str(run.workdir) in place
    assert read == ["Examples: 3 in train, 2 in val", "read 3 examples and ['val']"]
    assert fit().workdir == Path("runs/student_config-2")


def test_the_same_call_or_the_command_line_resumes_and_other_data_costs_nothing(adrnn, fit):
    fit(workdir="whole", steps=9)
    fit(workdir="first", steps=3)
    shutil.move("first", "run")
    assert json.loads(Path("run/data.json").read_text())["facts"] == {"largest": 3}
    with pytest.raises(UsageError, match="data changed"):
        fit([1, 2, 4], workdir="run")
    assert np.load("run/data.npz")["x"].tolist() == [1, 2, 3]
    fit(workdir="run", steps=6)
    flags = "train.data=run/data.npz", "train.steps=9", "validation.times=0"
    outcome = adrnn(
        "train", f"--config={STUDENT}", "--workdir=run", *(f"--config.{x}" for x in flags)
    )
    assert "whole (generated)" in outcome.out
    assert_same_run("run", "whole")


@pytest.mark.parametrize(
    "x, message", [([[1]], "^x must be a row$"), ([-1], "^the data: x is neg")]
)
def test_bad_data_is_refused_before_anything_is_written(fit, x, message):
    with pytest.raises(UsageError, match=message):
        fit(x, workdir="run")
    with pytest.raises(UsageError, match=message):
        fit(x)
    assert list(Path().rglob("*")) == [Path("runs")]


def test_a_task_may_refuse_a_new_run_but_not_a_stored_one(fit):
    with pytest.raises(UsageError, match="nothing to learn"):
        fit(workdir="run", settings={"run.hopeless": True})
    assert not list(Path().iterdir())
    fit(workdir="run", steps=1)
    fit(workdir="run", steps=2, settings={"run.hopeless": True})


def test_calls_that_start_together_get_a_folder_each(adrnn):
    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(api._new_workdir, [STUDENT] * 16))
    assert len(set(folders)) == 16
