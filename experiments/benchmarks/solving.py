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
from benchmarks.commands import ROOT, adrnn, trees
from benchmarks.timing import Options, Work, race, seconds
from clrs_stack.data.files import read_graphs
from clrs_stack.networks import inference

ON_STARS = "dfs", "scc", "bridges", "articulation", "bipartite"
POWER = 2.1  # the share of nodes with d edges falls as d to this power


def perfect_maze(size: int) -> np.ndarray:
    """True where it is open. It is carved depth first."""
    grid = np.zeros((size + 2, size + 2), bool)
    carving.depth_first(np.random.default_rng(0), grid, 1, 1)
    return grid


def maze_text(size: int) -> str:
    """Crossed from corner to corner."""
    blocks = np.where(perfect_maze(size), " ", "#")
    blocks[1, 1], blocks[size, size] = "S", "E"
    return "\n".join(map("".join, blocks))


def _edge_list(n: int, edges: np.ndarray) -> str:
    pairs = (f"{a},{b}" for a, b in edges.tolist())
    return "\n".join(["source,target", *map(str, range(n)), *pairs])


def random_graph(n: int, edges_a_node: int = 3) -> str:
    return _edge_list(n, np.random.default_rng(0).integers(0, n, (edges_a_node * n, 2)))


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


class Solver(NamedTuple):
    """A shipped model, and a classical search of a file once it is read."""

    name: str
    classical: Callable[[Path], Work]


ROUTES = Solver("locrnn-routes", _breadth_first)
DFS = Solver("stack-dfs", _depth_first)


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
        row["release"] = times["release"] | found["release"]
        row["vs_release"] = row["release"]["median"] / row["median"]
    return row | {"classical": race({"search": solver.classical(file)}, 1)["search"]["median"]}


def written(folder: str, name: object, text: str) -> Path:
    (file := Path(folder, f"{name}.txt")).write_text(text)
    return file


def _rows(
    solver: Solver, write: Callable[[int], str], sizes: tuple[int, int], options: Options
) -> dict[str, Any]:
    """The second size is ten times the first. Its time includes compiling, and no release's."""
    with tempfile.TemporaryDirectory() as folder:
        small, large = (written(folder, size, write(size)) for size in sizes)
        return {
            small.stem: _solve(solver, small, 1, trees(options)),
            large.stem: _solve(solver, large, 0, {"ours": ROOT}),
        }


def small(options: Options) -> dict[str, Any]:
    """The README's first example."""
    with tempfile.TemporaryDirectory() as folder:
        file = written(folder, "rooms", (ROOT / "docs/examples/rooms.txt").read_text())
        return _solve(ROUTES, file, options.rounds, trees(options))


def routes(options: Options) -> dict[str, Any]:
    return _rows(ROUTES, maze_text, options.pick((159, 501), (5, 9)), options)


def graphs(options: Options) -> dict[str, Any]:
    return _rows(DFS, random_graph, options.pick((5000, 50_000), (4, 6)), options)


def _growth(model: str, write: Callable[[int], str], sizes: tuple[int, int]) -> dict[str, float]:
    """Inside this process, and once compiled, so that only the steps are timed."""
    with tempfile.TemporaryDirectory() as folder:
        run = functools.partial(inference.search, adrnn_jax.load_model(model), driver="sparse")
        times = {}
        for n in sizes:
            graph = read_graphs(written(folder, n, write(n)))[0].graph
            run(graph, 2)
            times[str(n)] = seconds(functools.partial(run, graph))
    return times | {"ten_times_larger": times[str(sizes[1])] / times[str(sizes[0])]}


def hubs(options: Options) -> dict[str, Any]:
    sizes = options.pick((1000, 10_000), (6, 6))
    stars = {
        name: _growth(f"stack-{name}", _star, sizes) for name in options.pick(ON_STARS, ["dfs"])
    }
    return stars | {"power_law": _growth(DFS.name, _power_law, sizes)}


def listops_line(tokens: int) -> str:
    """Maxima inside one another, as deep as this many tokens go."""
    depth = (tokens - 1) // 3
    return " ".join(["[MAX", "1"] * depth + ["2"] + ["]"] * depth + ["\n"])


def lines(options: Options) -> dict[str, Any]:
    solve = functools.partial(adrnn_jax.solve, adrnn_jax.load_model("stack-listops"))
    sizes = options.pick((10_000, 100_000), (4, 40))
    with tempfile.TemporaryDirectory() as folder:
        files = (written(folder, n, listops_line(n)) for n in sizes)
        times = race({x.stem: functools.partial(solve, x) for x in files}, options.rounds)
    short, long = (x["median"] for x in times.values())
    return times | {"ten_times_larger": long / short}
