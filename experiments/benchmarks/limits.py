"""One command on an input at each limit that the manual states, with compiling."""

import functools
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from adrnn_jax.pathfinder import generator
from benchmarks import solving
from benchmarks.commands import ROOT, adrnn
from benchmarks.timing import Options

EDGES_A_NODE = 6  # as the two limits stand
_graph = functools.partial(solving.random_graph, edges_a_node=EDGES_A_NODE)


def _text(write: Callable[[int], str]) -> Callable[[int, Path], Path]:
    return lambda size, folder: solving.written(str(folder), "input", write(size))


def _comb(size: int) -> str:
    """A maze whose dead ends are as long as its side."""
    blocks = np.full((size + 2, size + 2), "#")
    blocks[1, 1:-1] = blocks[1:-1, 1::2] = " "
    blocks[size, 1], blocks[size, size] = "S", "E"
    return "\n".join(map("".join, blocks))


def _weighted(n: int) -> str:
    """With so many digits that the largest one nearly fills the largest file."""
    rng, count = np.random.default_rng(0), EDGES_A_NODE * n
    edges = zip(*rng.integers(0, n, (2, count)), rng.uniform(1, 9, count), strict=True)
    return "\n".join(f"{a} {b} {weight:.5f}" for a, b, weight in edges)


def _numbers(n: int) -> str:
    return "\n".join(map(str, np.random.default_rng(0).permutation(n)))


def _scene(side: int, folder: Path) -> Path:
    Image.fromarray(generator.draw(generator.sample((0,), 0, 9, side))).save(folder / "input.png")
    return folder / "input.png"


def _noise(side: int, folder: Path) -> Path:
    """Beside it lie small ones, which serve both as masks and as two classes."""
    rng = np.random.default_rng(0)
    for name in (f"{kind}/{i}.png" for kind in ("images", "masks") for i in range(20)):
        (file := folder / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.random((2, 4)) < 0.5).resize((64, 64)).save(file)
    Image.fromarray(rng.integers(256, size=(side, side), dtype=np.uint8)).save(folder / "input.png")
    return folder / "input.png"


def _walls(side: int, folder: Path) -> Path:
    np.save(folder / "input.npy", np.random.default_rng(0).integers(2, size=(side, side)))
    return folder / "input.npy"


class Limit(NamedTuple):
    """`model` is a shipped one or, with `settings`, a config that is trained for one update."""

    model: str
    write: Callable[[int, Path], Path]
    size: int
    settings: tuple[str, ...] = ()


LIMITS = {
    "grid": Limit("locrnn-routes", _text(solving.maze_text), 2001),
    "maze": Limit("locrnn-mazes", _text(_comb), 501),
    "pathfinder": Limit("locrnn-pathfinder", _scene, 2048),
    "picture": Limit("locrnn_masks", _noise, 6000, ("train.data=data",)),
    "image": Limit(
        "locrnn_images:smoke", _noise, 2048, ("train.data=data", "images.shape=[{size},{size}]")
    ),
    "array": Limit("locrnn_arrays:smoke", _walls, 2048, ("train.problem=flood",)),
    "line": Limit("stack-listops", _text(solving.listops_line), 100_000),
    "numbers": Limit("stack-quickselect", _text(_numbers), 50_000),
    "training_graph": Limit(
        "dfs_exact:smoke", _text(lambda _: _graph(9)), 256, ("train.sizes=[{size}]",)
    ),
    "papers_graph": Limit("dfs_stack:smoke", _text(_graph), 1000, ("model.halting=False",)),
    "weighted_graph": Limit("paths-dijkstra", _text(_weighted), 500_000),
    "graph": Limit("stack-dfs", _text(_graph), 500_000),
}
TINY = "numbers", 9


def _reach(limit: Limit, folder: Path) -> dict[str, Any]:
    file, model, start = limit.write(limit.size, folder), limit.model, time.monotonic()
    if limit.settings:
        flags = (
            f"--config.{x.format(size=limit.size)}" for x in ("train.steps=1", *limit.settings)
        )
        adrnn(ROOT, folder, "train", f"--config={model}", "--workdir=run", *flags)
        model = "run"
    printed, megabytes = adrnn(ROOT, folder, "solve", model, file.name, "--json")
    if (line := json.loads(printed)).get("valid") is False and not limit.settings:
        raise SystemExit(f"{model} gave a wrong answer at its limit")
    found = {key: line[key] for key in ("steps", "halted", "valid") if key in line}
    return found | {"seconds": time.monotonic() - start, "megabytes": megabytes}


def limits(options: Options) -> dict[str, Any]:
    found, (tiny, size) = {}, TINY
    for name, limit in options.pick(LIMITS, {tiny: LIMITS[tiny]._replace(size=size)}).items():
        with tempfile.TemporaryDirectory() as folder:
            found[name] = _reach(limit, Path(folder))
        print(name, found[name], file=sys.stderr, flush=True)
    return found
