"""Each part of the benchmark runs, at a tiny size. PyTorch takes part if it is installed."""

import contextlib
import importlib.util
import io
import json
import math

import benchmark
import pytest
from benchmarks import PARTS, commands, jobs, limits, solving, timing

from adrnn_jax.harness import cli
from adrnn_jax.presets import flatten

TORCH = [] if importlib.util.find_spec("torch") else ["--no-torch"]
KEYS = {  # one figure of each
    "solve_small": "megabytes",
    "solve_routes": "9.steps",
    "solve_graphs": "6.steps",
    "main_job": "ours.seed_0.whole",
    "rules": "vs_label",
    "hubs": "dfs.ten_times_larger",
    "lines": "ten_times_larger",
    "pathfinder": "train.useful_gflops",
    "mazes": "infer.jax.median",
    "running_examples": "vs_masked",
    "call_stack": "jax.median",
    "tokens": "vs_masked",
    "generation": "vs_full_depth",
    "drivers": "tiles.vs_plain.cpu",
    "halting": "efficiency",
    "growth": "train_usual.megabytes",
    "limits": "numbers.steps",
}


def in_this_process(tree, folder, *arguments):
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
        assert cli.main(arguments) == 0
    return commands.Finished(printed.getvalue(), megabytes=1.0)


@pytest.mark.slow
@pytest.mark.parametrize("part", PARTS)
def test_a_part_gives_its_figure(part, capsys, monkeypatch, no_plots):
    if part != "solve_small":  # one part shows that a command can be started, which takes seconds
        for module in (jobs, limits, solving):
            monkeypatch.setattr(module, "adrnn", in_this_process)
    benchmark.main(["--only", part, "--tiny", "--rounds=1", "--json", *TORCH])
    figures = flatten(json.loads(capsys.readouterr().out))
    assert 0 < figures[f"{part}.{KEYS[part]}"] < math.inf


def test_results_that_differ_stop_the_benchmark():
    assert timing.agreement([1.0, 2.0], [1.0, 2.0002]) == pytest.approx(1e-4)
    for wrong in (2.1, math.nan):
        with pytest.raises(SystemExit, match="differ"):
            timing.agreement([1.0, 2.0], [1.0, wrong])
