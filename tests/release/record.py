"""Record what a release offers and stores, for test_release.py to hold later code to.

    PYTHONPATH=CHECKOUT python tests/release/record.py CHECKOUT tests/release/COMMIT.zip

CHECKOUT is a checkout of the release. An archive is never made again or edited.
"""

import json
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

COPIED = ["README.md", "docs/library.md", "docs/examples", "configs", "experiments/run.py"]
COPIED += ["tests/toy_config.py"]
EVERY_RUN = ["optimizer.schedule=constant", "run.log_every=2"]
RUNS = {  # config: its settings, and the data set to evaluate it on
    "locrnn_pf": (["optimizer.name=muon"], "pathfinder/length_9"),
    "locrnn_mazes": (["halting.rule=fixed"], "mazes/size_9"),
    "dfs_exact": ([], "dfs_traces/n_8"),
    "dfs_stack": ([], "dfs_traces/n_8"),
}
SHIPPED = {
    "locrnn-pathfinder": ("pathfinder.png", "pathfinder/length_9"),
    "locrnn-mazes": ("maze.png", "mazes/size_9"),
    "stack-dfs": ("graph.csv", "dfs_traces/n_8"),
}


def adrnn(folder, *words):
    command = [sys.executable, "-m", "adrnn_jax", *words]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


def configs(folder):
    for path in sorted(folder.glob("configs/*.py")):
        for preset in (None, "smoke", "long", "paper"):
            try:
                config = runpy.run_path(str(path))["get_config"](preset)
            except ValueError:  # it has no such preset
                continue
            yield path.stem + f":{preset}" * bool(preset), config.to_dict()


def record(checkout, folder):
    for name in COPIED:
        (folder / name).parent.mkdir(exist_ok=True)
        (shutil.copytree if (checkout / name).is_dir() else shutil.copy)(
            checkout / name, folder / name
        )
    for name in {data for _, data in RUNS.values()}:
        adrnn(folder, "generate", name, "--examples=4")

    def evaluate(model, data):
        words = ["evaluate", model, f"data/{data}/1.0.0", "--json"]
        return {"words": words, "printed": json.loads(adrnn(folder, *words))}

    expected = {"configs": dict(configs(folder)), "shipped": {}, "runs": {}}
    for model, (file, data) in SHIPPED.items():
        words = ["solve", model, f"docs/examples/{file}", "--json"]
        solved = {"words": words, "printed": json.loads(adrnn(folder, *words))}
        expected["shipped"][model] = [solved, evaluate(model, data)]
    for config, (settings, data) in RUNS.items():
        flags = [f"--config.{setting}" for setting in EVERY_RUN + settings]
        train = ["train", f"--config=configs/{config}.py:smoke", *flags]
        adrnn(folder, *train, f"--workdir=runs/{config}")
        (folder / f"runs/{config}/report.html").unlink()  # large, and made from the rest
        shutil.copytree(folder / "runs" / config, folder / "resumed")
        adrnn(folder, *train, "--workdir=resumed", "--config.train.steps=8")
        last = json.loads((folder / "resumed/metrics.jsonl").read_text().splitlines()[-1])
        shutil.rmtree(folder / "resumed")
        evaluated = evaluate(f"runs/{config}", data)
        expected["runs"][config] = {"train": train, "evaluate": evaluated, "step_8": last}
    shutil.rmtree(folder / "solved")
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(sys.argv[1]), Path(scratch))
        shutil.make_archive(sys.argv[2].removesuffix(".zip"), "zip", scratch)
