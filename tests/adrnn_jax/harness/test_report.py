import json
import shutil
from pathlib import Path

from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from adrnn_jax.harness.report.runs import Group, mean_and_error, paper_table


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
    assert page.count("<img") == page.count('src="data:image/png') >= 7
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
