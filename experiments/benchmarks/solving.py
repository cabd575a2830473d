"""A whole `adrnn solve`, from starting Python to the last picture, beside a classical search."""

import functools
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import scipy

import adrnn_jax
from adrnn_jax.mazes import carving
from adrnn_jax.mazes.formats import read_maze
from adrnn_jax.mazes.formats.drawing import pose
from adrnn_jax.mazes.problem import paint
from adrnn_jax.supervised import watching
from benchmarks.commands import ROOT, adrnn, trees
from benchmarks.timing import Options, Work, race, seconds
from clrs_stack.data.files import read_graphs
from clrs_stack.networks import inference

DENSE_STEPS = 100  # All cost the same, and a whole dense run takes too long.
MOST_ROUNDS = 3
POWER = 2.1  # the share of nodes with d edges falls as d to this power


def perfect_maze(size: int) -> np.ndarray:
    """True where it is open. It is carved depth first."""
    grid = np.zeros((size + 2, size + 2), bool)
    carving.depth_first(np.random.default_rng(0), grid, 1, 1)
    return grid


def _maze(size: int) -> str:
    """Crossed from corner to corner."""
    blocks = np.where(perfect_maze(size), " ", "#")
    blocks[1, 1], blocks[size, size] = "S", "E"
    return "\n".join(map("".join, blocks))


def _edge_list(n: int, edges: np.ndarray) -> str:
    pairs = (f"{a},{b}" for a, b in edges.tolist())
    return "\n".join(["source,target", *map(str, range(n)), *pairs])


def _graph(n: int) -> str:
    return _edge_list(n, np.random.default_rng(0).integers(0, n, (3 * n, 2)))


def _star(n: int) -> str:
    spokes = np.stack([np.zeros(n - 1, int), np.arange(1, n)], 1)
    return _edge_list(n, np.concatenate([spokes, spokes[:, ::-1]]))


def _power_law(n: int) -> str:
    """As Chung and Lu (2002) draw one."""
    weights = np.arange(1, n + 1) ** (-1 / (POWER - 1))
    edges = np.random.default_rng(0).choice(n, (2 * n, 2), p=weights / weights.sum())
    return _edge_list(n, np.concatenate([edges, edges[:, ::-1]]))


def _breadth_first(file: Path) -> Work:
    grid, start, _ = pose(read_maze(file), None, ())

    def search() -> Any:
        blocks = np.arange(grid.size).reshape(grid.shape)
        down, right = blocks[:-1][grid[:-1] & grid[1:]], blocks[:, :-1][grid[:, :-1] & grid[:, 1:]]
        ends = np.append(down, right), np.append(down + grid.shape[1], right + 1)
        graph = scipy.sparse.csr_matrix((np.ones(len(ends[0])), ends), (grid.size,) * 2)
        return scipy.sparse.csgraph.breadth_first_order(graph, blocks[start], directed=False)

    return search


def _depth_first(file: Path) -> Work:
    graph = read_graphs(file)[0].graph
    return lambda: [nx.dfs_predecessors(graph.networkx())]


def _dense_maze(model: Any, file: Path, steps: int) -> Any:
    image = paint(pose(read_maze(file), None, ()))
    return watching.watch(model, image, steps, frames=0, driver="plain")


def _dense_graph(model: Any, file: Path, steps: int) -> Any:
    return inference.search(model, read_graphs(file)[0].graph, steps, driver="plain")


class Solver(NamedTuple):
    """A shipped model, a classical search of a file once it is read, and the dense driver."""

    name: str
    classical: Callable[[Path], Work]
    dense: Callable[[Any, Path, int], Any]


ROUTES = Solver("locrnn-routes", _breadth_first, _dense_maze)
DFS = Solver("stack-dfs", _depth_first, _dense_graph)


def _solve(solver: Solver, file: Path, rounds: int, among: dict[str, Path]) -> dict[str, Any]:
    """The first call also compiles. With no `rounds`, it is the only one."""
    found: dict[str, dict] = {}

    def run(name: str) -> None:
        printed, megabytes = adrnn(
            among[name], file.parent, "solve", solver.name, file.name, "--json"
        )
        if not (line := json.loads(printed))["valid"]:
            raise SystemExit(f"{solver.name} gave a wrong answer for {file.name}")
        found[name] = {"steps": line["steps"], "megabytes": megabytes}

    times = race({name: functools.partial(run, name) for name in among}, rounds)
    row: dict[str, Any] = times["ours"] | found["ours"]
    if "release" in times:
        key = "median" if rounds else "first_call"
        row["release"] = times["release"] | found["release"]
        row["vs_release"] = row["release"][key] / row[key]
    return row | {"classical": race({"search": solver.classical(file)}, 1)["search"]["median"]}


def _written(folder: str, name: object, text: str) -> Path:
    (file := Path(folder, f"{name}.txt")).write_text(text)
    return file


def _rows(
    solver: Solver, write: Callable[[int], str], sizes: tuple[int, ...], options: Options
) -> dict[str, Any]:
    """`sizes` are a small one, the one to hold against the dense driver, and the small one × 10."""
    small, usual, large = sizes
    found: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in dict.fromkeys(sizes):
            rounds = min(options.rounds, MOST_ROUNDS if size < large else 1)
            file = _written(folder, size, write(size))
            found[str(size)] = _solve(solver, file, rounds, trees(options))
        model, file = adrnn_jax.load_model(solver.name), Path(folder, f"{usual}.txt")
        dense = (functools.partial(solver.dense, model, file, n) for n in (1, 1, 1 + DENSE_STEPS))
        _, one, many = map(seconds, dense)
    dense_time = (many - one) / DENSE_STEPS * found[str(usual)]["steps"]
    return found | {
        "dense_estimate": dense_time,
        "vs_dense": dense_time / found[str(usual)]["median"],
        "ten_times_larger": found[str(large)]["median"] / found[str(small)]["median"],
    }


def small(options: Options) -> dict[str, Any]:
    """The README's first example."""
    with tempfile.TemporaryDirectory() as folder:
        file = _written(folder, "rooms", (ROOT / "docs/examples/rooms.txt").read_text())
        return _solve(ROUTES, file, options.rounds, trees(options))


def routes(options: Options) -> dict[str, Any]:
    return _rows(ROUTES, _maze, options.pick((159, 301, 501), (9,) * 3), options)


def graphs(options: Options) -> dict[str, Any]:
    return _rows(DFS, _graph, options.pick((20_000, 20_000, 200_000), (6,) * 3), options)


def hubs(options: Options) -> dict[str, Any]:
    """A release has only the smaller size, since its time may be quadratic."""
    found, sizes = {}, options.pick((5000, 50_000), (6,))
    with tempfile.TemporaryDirectory() as folder:
        for name, write in {"star": _star, "power_law": _power_law}.items():
            rows: dict[str, Any] = {}
            for n, among in zip(sizes, (trees(options), {"ours": ROOT}), strict=False):
                rows[str(n)] = _solve(DFS, _written(folder, f"{name}-{n}", write(n)), 1, among)
            growth = rows[str(sizes[-1])]["median"] / rows[str(sizes[0])]["median"]
            found[name] = rows | {"ten_times_larger": growth}
    return found


def largest(options: Options) -> dict[str, Any]:
    """One call each on a maze of size 2,001 and on a million edges."""
    texts = {ROUTES: _maze(options.pick(2001, 9)), DFS: _graph(options.pick(333_334, 6))}
    with tempfile.TemporaryDirectory() as folder:
        return {
            solver.name: _solve(solver, _written(folder, solver.name, text), 0, trees(options))
            for solver, text in texts.items()
        }
