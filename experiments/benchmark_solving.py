"""The benchmark's rows for a whole `adrnn solve`, from starting Python to the last picture."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from timing import race, seconds

import adrnn_jax
from adrnn_jax.mazes import carving
from adrnn_jax.mazes.formats import read_maze
from adrnn_jax.mazes.formats.drawing import pose
from adrnn_jax.mazes.problem import paint
from adrnn_jax.supervised import watching
from clrs_stack.data.files import read_graphs
from clrs_stack.networks import inference

DENSE_STEPS = 100  # All cost the same, and a whole dense run takes too long.


def _maze(size: int) -> str:
    """Perfect, carved depth first, and crossed from corner to corner."""
    grid = np.zeros((size + 2, size + 2), bool)
    carving.depth_first(np.random.default_rng(0), grid, 1, 1)
    blocks = np.where(grid, " ", "#")
    blocks[1, 1], blocks[size, size] = "S", "E"
    return "\n".join(map("".join, blocks))


def _graph(n: int) -> str:
    edges = np.random.default_rng(0).integers(0, n, (3 * n, 2)).tolist()
    return "\n".join(["source,target", *map(str, range(n)), *(f"{a},{b}" for a, b in edges)])


def _dense_maze(model: Any, file: Path, steps: int) -> Any:
    return watching.watch(
        model, paint(pose(read_maze(file), None, ())), steps, frames=0, tiled=False
    )


def _dense_graph(model: Any, file: Path, steps: int) -> Any:
    return inference.search(model, read_graphs(file)[0].graph, steps, sparse=False)


def _solve(name: str, file: Path, rounds: int) -> dict[str, Any]:
    """The first call also compiles. With no `rounds`, it is the only one."""
    command = [sys.executable, "-m", "adrnn_jax", "solve", name, file.name, "--json"]
    found: dict[str, Any] = {}
    env = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(file.parent / "cache")}
    env["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
    env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # this process holds most of a GPU

    def run() -> None:
        with file.with_suffix(".out").open("w+") as out:
            process = subprocess.Popen(command, cwd=file.parent, env=env, stdout=out)
            usage = os.wait4(process.pid, 0)[2]
            out.seek(0)
            line = json.load(out)
        if not line["valid"]:
            raise SystemExit(f"{name} gave a wrong answer for {file.name}")
        found.update(steps=line["steps"], megabytes=usage.ru_maxrss / 1024)

    times = race({"solve": run}, rounds)["solve"] if rounds else {"first_call": seconds(run)}
    return times | found


def _rows(
    name: str, write: Callable[[int], str], dense: Callable, sizes: tuple[int, ...], rounds: int
) -> dict[str, Any]:
    """`sizes` are a small one, the one to hold against the dense driver, and the small one × 10."""
    small, usual, large = sizes
    found: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in dict.fromkeys(sizes):
            (file := Path(folder, f"{size}.txt")).write_text(write(size))
            found[str(size)] = _solve(name, file, rounds if size < large else 1)
        model, file = adrnn_jax.load_model(name), Path(folder, f"{usual}.txt")
        counts = 1, 1, 1 + DENSE_STEPS
        _, one, many = (seconds(lambda n=n: dense(model, file, n)) for n in counts)  # type: ignore[misc]
    dense_time = (many - one) / DENSE_STEPS * found[str(usual)]["steps"]
    return found | {
        "dense_estimate": dense_time,
        "vs_dense": dense_time / found[str(usual)]["median"],
        "ten_times_larger": found[str(large)]["median"] / found[str(small)]["median"],
    }


def routes(rounds: int) -> dict[str, Any]:
    return _rows("locrnn-routes", _maze, _dense_maze, (159, 301, 501), min(rounds, 3))


def graphs(rounds: int) -> dict[str, Any]:
    return _rows("stack-dfs", _graph, _dense_graph, (20_000, 20_000, 200_000), min(rounds, 3))


def largest(_rounds: int) -> dict[str, Any]:
    """One call each on a maze of size 2,001 and on a million edges."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in [("locrnn-routes", _maze(2001)), ("stack-dfs", _graph(333_334))]:
            (file := Path(folder, f"{name}.txt")).write_text(text)
            found[name] = _solve(name, file, 0)
    return found
