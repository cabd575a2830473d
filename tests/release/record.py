"""Record what a release offers and stores, for test_release.py to hold later code to.

    PYTHONPATH=CHECKOUT python tests/release/record.py CHECKOUT tests/release/COMMIT.zip

CHECKOUT is a checkout of the release. An archive is never made again or edited, so this file
describes only the newest one.
"""

import contextlib
import io
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import adrnn_jax
from adrnn_jax.arrays.problems.rows import prefix_sums
from adrnn_jax.harness.cli import main

COPIED = ["docs/examples", "configs"]
PATHS, MAZES = "data/pathfinder_length_9_test", "data/mazes_size_9_test"
GRAPHS = "data/dfs_traces_n_8_test/traces.jsonl"
EVERY_RUN = ["optimizer.schedule=constant", "run.log_every=2", "test.examples=6"]
RUNS = {  # config: its data, of which it holds some out, and its other settings
    "locrnn_arrays": ("data/rows.npz", ["restarts.times=1", "validation.times=2", "seed=1"]),
    "locrnn_masks": ("data/masks", ["train.crop=16"]),
    "locrnn_mazes": (MAZES, ["train.held_out=0.5"]),
    "stack_lines": ("data/lines.tsv", ["train.longest=7"]),
    "lookups": ("data/text.txt", []),
}
FIT = {"train.sizes": [6], "test.sizes": [8], "test.seed": 1, "optimizer.schedule": "constant"}
SHIPPED = {  # model: a file to solve, and a data set
    "locrnn-pathfinder": ("docs/examples/pathfinder.png", PATHS),
    "locrnn-pathfinder-act": ("docs/examples/pathfinder.png", None),
    "locrnn-pathfinder-labels": ("docs/examples/pathfinder.png", None),
    "locrnn-mazes": ("docs/examples/maze.png", MAZES),
    "locrnn-mazes-labels": ("docs/examples/maze.png", None),
    "locrnn-routes": ("docs/examples/rooms.txt", MAZES),
    "stack-dfs": ("docs/examples/graph.csv", GRAPHS),
    "stack-toposort": ("data/acyclic.txt", None),
    "stack-scc": ("docs/examples/graph.csv", None),
    "stack-bridges": ("docs/examples/graph.csv", None),
    "stack-articulation": ("docs/examples/graph.csv", None),
    "stack-bipartite": ("data/acyclic.txt", None),
    "stack-alphabeta": ("data/game.jsonl", None),
    "stack-quicksort": ("data/numbers.txt", None),
    "stack-quickselect": ("data/numbers.txt", None),
    "stack-listops": ("docs/examples/lists.txt", None),
}


def adrnn(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(words) == 0
    return out.getvalue()


def printed(*words):
    return {"words": [*words, "--json"], "printed": json.loads(adrnn(*words, "--json"))}


def make_data():
    for name in ("pathfinder/length_9", "mazes/size_9", "dfs_traces/n_8"):
        adrnn("generate", name, "--examples=4", "--original=test")
    Path("data/numbers.txt").write_text("3\n-1.5\n8\n3\n0\n21\n5\n")
    Path("data/acyclic.txt").write_text("sock shoe\nshirt tie\ntie coat\nbelt coat\nshirt belt\n")
    ends = [None, "loss", None, "win", "draw"]
    game = {"n": 5, "edges": [[0, 1], [0, 2], [2, 3], [2, 4]], "classes": ends}
    Path("data/game.jsonl").write_text(json.dumps(game))
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 6, 1))
    np.savez("data/rows.npz", x=x, y=x[..., 0].cumsum(1) > 0)
    for folder in ("images", "masks"):
        Path("data/masks", folder).mkdir(parents=True)
    for i, picture in enumerate(rng.integers(256, size=(12, 8, 10), dtype=np.uint8)):
        Image.fromarray(picture).save(f"data/masks/images/{i}.png")
        Image.fromarray(picture > 200).save(f"data/masks/masks/{i}.png")
    lines = (rng.choice(list("abc"), rng.integers(3, 9)) for _ in range(30))
    Path("data/lines.tsv").write_text("".join(f"{x[0]}\t{' '.join(x)}\n" for x in lines))
    Path("data/text.txt").write_text("".join(rng.choice(list("abc "), 400)))


def resumed(workdir, train):
    """What the release makes of a copy of the workdir, with two more steps."""
    Path(workdir, "report.html").unlink()  # large, and made from the rest
    shutil.copytree(workdir, "resumed")
    train("resumed")
    results = json.loads(Path("resumed/results.json").read_text())
    kept = Path("resumed", f"restarts/{n}" if (n := results.get("kept_restart")) else "")
    last = json.loads((kept / "metrics.jsonl").read_text().splitlines()[-1])
    shutil.rmtree("resumed")
    return {"step_8": last, "tests_8": results["tests"], "kept_8": n}


def record_run(config, data, settings):
    flags = [f"--config.{setting}" for setting in [*EVERY_RUN, f"train.data={data}", *settings]]
    words, workdir = ["train", f"--config={config}:smoke", *flags], f"runs/{config}"
    adrnn(*words, f"--workdir={workdir}")
    run = resumed(workdir, lambda x: adrnn(*words, f"--workdir={x}", "--config.train.steps=8"))
    return {"train": words} | run


def record_fit():
    def fit(workdir, steps=8):
        settings = FIT | {"train.steps": steps}
        return adrnn_jax.fit(
            prefix_sums, config="locrnn_arrays:smoke", settings=settings, workdir=workdir
        )

    x = np.random.default_rng(0).integers(2, size=(2, 9))
    out = fit("runs/fit", 6).model(x, max_steps=3)
    np.savez("data/fit.call.npz", x=x, logits=out.output, steps=out.steps)
    return {"fit": FIT} | resumed("runs/fit", fit)


def record(checkout):
    for name in COPIED:
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copytree(checkout / name, name, ignore=shutil.ignore_patterns("*.gif", "*.pyc"))
    make_data()
    shipped = {model: [printed("solve", model, file)] for model, (file, _) in SHIPPED.items()}
    for model, (_, data) in SHIPPED.items():
        shipped[model] += [printed("evaluate", model, data)] if data else []
    shutil.rmtree("solved")
    runs = {config: record_run(config, *recipe) for config, recipe in RUNS.items()}
    expected = {"shipped": shipped, "runs": runs | {"fit": record_fit()}}
    Path("expected.json").write_text(json.dumps(expected, indent=1))


if __name__ == "__main__":
    checkout, archive = (Path(word).resolve() for word in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        record(checkout)
        shutil.make_archive(str(archive.with_suffix("")), "zip")
