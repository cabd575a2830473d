"""The manual's examples run, and its links lead somewhere."""

import json
import re
import runpy
from pathlib import Path

import pytest
from manual import ROOT, RUN, blocks

from adrnn_jax import TASKS

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * ("graphs" in x)) for x in RUN]
)
def test_examples_run(run_examples, name):
    Path("docs").symlink_to(ROOT / "docs")
    run_examples(blocks(ROOT / name, name))


@pytest.mark.slow
def test_the_tutorial_runs(run_examples):
    cells = json.loads((ROOT / "docs/tutorial.ipynb").read_text())["cells"]
    run_examples([("python", "".join(x["source"])) for x in cells if x["cell_type"] == "code"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    for link, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', prose):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_generated_pages_are_current(monkeypatch):
    for name in ("line", "student"):  # which the tests' configs add
        monkeypatch.delitem(TASKS, name, raising=False)
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, "run python docs/generate.py"
