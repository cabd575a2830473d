import base64
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

from matplotlib.figure import Figure

import adrnn_jax
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.report import page as pages
from adrnn_jax.harness.report.plots import PLOTS
from adrnn_jax.harness.report.runs import Group, mean_and_error, paper_table


def plotted(page):
    """The words in each plot, by its title."""
    found = re.findall(r'alt="([^"]*)" src="data:image/svg\+xml;base64,([^"]*)"', page)
    trees = {title: ElementTree.fromstring(base64.b64decode(svg)) for title, svg in found}
    return {title: [x.text for x in svg.findall(".//{*}text")] for title, svg in trees.items()}


def test_a_failed_run_opens_with_its_verdict_and_has_every_attempt(judged, adrnn, monkeypatch):
    judged(["test.seed=5", ""], "validation.times=2")
    monkeypatch.setattr("adrnn_jax.harness.report.plots.PLOTS", PLOTS)
    results = json.loads(Path("run/results.json").read_text()) | {"advice": "Try <more>."}
    Path("run/results.json").write_text(json.dumps(results))
    assert adrnn("report", "run").status == 0
    page = Path("report.html").read_text()
    order = ["<strong>Failed", results["verdict"], "Try &lt;more&gt;.", "<table", "<img"]
    assert sorted(order, key=page.index) == order
    labels = {"first attempt", "attempt 2: test.seed=5 (kept)", "attempt 3: another seed"}
    assert {*labels, "training step", "ten"} <= {*plotted(page)["Validation during the run"]}
    # Of a bucket, the attempts' logs are fetched, and their weights are not.
    names = (path.relative_to("run").as_posix() for path in Path("run/attempts/1").rglob("*"))
    assert {Path(x).name for x in names if pages._needed(x)} == {"config.json", "metrics.jsonl"}

    shutil.rmtree("run/attempts")
    assert adrnn("report", "run").status == 0
    assert "attempt 2 (kept)" in plotted(Path("report.html").read_text())["Learning curves"]


def test_a_comparison_comes_first_and_no_plot_is_of_a_single_dot(judged, adrnn, monkeypatch):
    judged([""], "test.seed=10", workdir="a")
    judged([""], "test.seed=3", workdir="b")
    monkeypatch.setattr("adrnn_jax.harness.report.plots.PLOTS", PLOTS)
    assert adrnn("report", "a", "b").status == 0
    page = Path("report.html").read_text()
    order = ["<td>1 of 1</td>", "<td>0 of 1</td>", "<strong>Passed", "<strong>Failed"]
    assert sorted(order, key=page.index) == order
    assert not {"Validation during the run", "The spread over seeds"} & plotted(page).keys()


def test_the_examples_are_stored_with_the_wrong_ones_first(judged, monkeypatch):
    def comparison(self, model, examples):
        (figure := Figure()).suptitle(f"<{examples}>")
        return figure

    monkeypatch.setattr(adrnn_jax.TASKS["judged"], "comparison", comparison)
    monkeypatch.setattr(
        adrnn_jax.TASKS["judged"], "test_sets", lambda _: {"x": [0, 1, 8], "y": [9]}
    )
    judged([""], "test.seed=5", "restarts.times=0")
    assert plotted(Path("run/report.html").read_text()) == {"Examples": ["<[8, 9, 0, 1]>"]}
    assert json.loads(Path("run/results.json").read_text())["comparison"]["sets"] == list("xyxx")


def test_seeds_are_grouped_and_a_users_text_stays_text(adrnn, tmp_path):
    name = r"<script>alert(1)</script> $\nope$"
    assert (
        adrnn("train", "--config=locrnn_pf:smoke", f"--config.name={name}", "--workdir=a").status
        == 0
    )
    shutil.copytree("a", "b")
    for workdir, seed, accuracy in [("a", 0, 0.5), ("b", 1, 0.7)]:
        results = json.loads(Path(workdir, "results.json").read_text())
        results["config"]["seed"], results["tests"]["length 3"]["accuracy"] = seed, accuracy
        Path(workdir, "results.json").write_text(json.dumps(results))
    assert adrnn("report", "a", "b", "a").status == 0
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert "<td>60.0 ± 10.0</td>" in page
    assert "<td>97.13</td>" in page
    assert page.count("<img") == page.count('src="data:image/')
    assert any(word.startswith(name) for word in plotted(page)["The spread over seeds"])
    adrnn("report", "a", "absent").refused("absent", "results.json")
    adrnn("report", "a", "--out=a/results.json").refused("results.json", ".html")


def test_only_columns_with_a_published_figure_are_shown(monkeypatch):
    monkeypatch.setattr("adrnn_jax.harness.report.runs.column", lambda *_: [0.5])
    head, ours, *_ = paper_table([Group("ours", checked_task(load_config("dfs_stack", [])), [])])
    shown = {name: text for name, text in zip(head, ours, strict=True) if "published" in name}
    assert shown == {"published: nodes, n = 32": "89.1", "published: nodes, n = 96": "73"}


def test_a_cell_is_the_mean_and_its_standard_error():
    assert mean_and_error([0.1, 0.2, 0.6], percent=True) == "30.0 ± 15.3"
    assert mean_and_error([400, 400], percent=False) == "400"
