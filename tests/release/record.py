"""Record what a release offers and stores, for test_release.py to hold later code to.

    PYTHONPATH=CHECKOUT python tests/release/record.py CHECKOUT tests/release/COMMIT.zip

CHECKOUT is a checkout of the release. An archive is never made again or edited, so this file
describes only the newest one.
"""

import contextlib
import io
import json
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import adrnn_jax
from adrnn_jax.harness.cli import main

COPIED = ["README.md", "docs/library.md", "docs/extending.md", "docs/examples", "configs"]
COPIED += ["experiments/run.py", "tests/toy_config.py"]
PRESETS = None, "smoke", "long", "paper", "labels_only", "labels_only_short"
PATHS, MAZES = "data/pathfinder_length_9_test", "data/mazes_size_9_test"
GRAPHS, IMAGES = "data/dfs_traces_n_8_test/traces.jsonl", "data/images.npz"
EVERY_RUN = ["optimizer.schedule=constant", "run.log_every=2"]
MUON = "optimizer.name=muon"
LABELS_ONLY = [
    *("objective.name=anytime", "objective.tracing_weight=0", "objective.early_negatives=False"),
    *("objective.soft_pooling=12", "objective.halting_warm_up=3", "objective.ponder_weight=0.03"),
    *("objective.ponder_half_life=4", "halting.floor=0", "halting.initial_bias=-1"),
    "train.pairs=True",
]
RUNS = {  # config: its settings, a data set to evaluate it on, and the shape of an input
    "hconvgru_pf": ([MUON, "test.lengths=3"], None, (1, 16, 16, 1)),
    "locrnn_pf": ([*LABELS_ONLY, "test.lengths=3"], PATHS, (1, 16, 16, 1)),
    "locrnn_mazes": ([], MAZES, (1, 16, 16, 3)),
    "locrnn_routes": ([], MAZES, (1, 16, 16, 3)),
    "locrnn_images": ([f"train.data={IMAGES}"], IMAGES, (1, 8, 8, 3)),
    "parity": (["objective.halting_warm_up=3", "test.bits=[[1, 16]]"], None, (2, 16)),
    "prefix_sums": (["test.bits=4"], None, (2, 4)),
    "quicksort_exact": ([MUON], None, None),
}
SHIPPED = {  # model: a file to solve, and a data set
    "locrnn-pathfinder": ("docs/examples/pathfinder.png", PATHS),
    "locrnn-pathfinder-act": ("docs/examples/pathfinder.png", PATHS),
    "locrnn-mazes": ("docs/examples/maze.png", MAZES),
    "locrnn-routes": ("docs/examples/rooms.txt", MAZES),
    "stack-dfs": ("docs/examples/graph.csv", GRAPHS),
    "stack-toposort": ("data/acyclic.txt", None),
    "stack-scc": ("docs/examples/graph.csv", None),
    "stack-bridges": ("docs/examples/graph.csv", None),
    "stack-articulation": ("docs/examples/graph.csv", None),
    "stack-quicksort": ("data/numbers.txt", None),
    "stack-quickselect": ("data/numbers.txt", None),
}


def adrnn(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(words) == 0
    return out.getvalue()


def printed(*words):
    return {"words": [*words, "--json"], "printed": json.loads(adrnn(*words, "--json"))}


def configs():
    for path in sorted(Path().glob("configs/*.py")):
        for preset in PRESETS:
            try:
                config = runpy.run_path(str(path))["get_config"](preset)
            except ValueError:  # it has no such preset
                continue
            yield path.stem + f":{preset}" * bool(preset), config.to_dict()


def make_data():
    for name in ("pathfinder/length_9", "mazes/size_9", "dfs_traces/n_8"):
        adrnn("generate", name, "--examples=4", "--original=test")
    pictures = np.random.default_rng(0).integers(256, size=(30, 8, 8, 3), dtype=np.uint8)
    np.savez(IMAGES, images=pictures, labels=["ant", "bee", "fly"] * 10)
    Path("data/numbers.txt").write_text("3\n-1.5\n8\n3\n0\n21\n5\n")
    Path("data/acyclic.txt").write_text("sock shoe\nshirt tie\ntie coat\nbelt coat\nshirt belt\n")


def record_run(config, settings, data, shape):
    flags, workdir = [f"--config.{setting}" for setting in EVERY_RUN + settings], f"runs/{config}"
    run = {"train": ["train", f"--config=configs/{config}.py:smoke", *flags]}
    adrnn(*run["train"], f"--workdir={workdir}")
    Path(workdir, "report.html").unlink()  # large, and made from the rest
    shutil.copytree(workdir, "resumed")
    adrnn(*run["train"], "--workdir=resumed", "--config.train.steps=8")
    run["step_8"] = json.loads(Path("resumed/metrics.jsonl").read_text().splitlines()[-1])
    run["tests_8"] = json.loads(Path("resumed/results.json").read_text())["tests"]
    shutil.rmtree("resumed")
    if data:
        run["evaluate"] = printed("evaluate", workdir, data)
    if shape:
        bits = np.random.default_rng(0).integers(2, size=shape)
        x = np.uint8(255 * bits) if len(shape) == 4 else np.float32(bits)
        out = adrnn_jax.load_model(workdir)(x, max_steps=3)
        np.savez(f"data/{config}.call.npz", x=x, logits=out.output, steps=out.steps)
    return run


def record(checkout):
    for name in COPIED:
        Path(name).parent.mkdir(exist_ok=True)
        if (checkout / name).is_dir():
            shutil.copytree(checkout / name, name, ignore=shutil.ignore_patterns("*.gif", "*.pyc"))
        else:
            shutil.copy(checkout / name, name)
    make_data()
    runs = {config: record_run(config, *recipe) for config, recipe in RUNS.items()}
    shipped = {model: [printed("solve", model, file)] for model, (file, _) in SHIPPED.items()}
    for model, (_, data) in SHIPPED.items():
        shipped[model] += [printed("evaluate", model, data)] if data else []
    shutil.rmtree("solved")
    expected = {"configs": dict(configs()), "shipped": shipped, "runs": runs}
    Path("expected.json").write_text(json.dumps(expected, indent=1))


if __name__ == "__main__":
    checkout, archive = (Path(word).resolve() for word in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        record(checkout)
        shutil.make_archive(str(archive.with_suffix("")), "zip")
