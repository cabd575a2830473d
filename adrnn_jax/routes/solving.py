"""Answer a user's grid with a network that finds shortest routes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adrnn_jax.base.animation import gif
from adrnn_jax.base.task import Solved
from adrnn_jax.mazes.distances import nan_fault, report
from adrnn_jax.mazes.formats import read_maze
from adrnn_jax.mazes.formats.drawing import as_read, pose
from adrnn_jax.mazes.pictures import Canvas
from adrnn_jax.mazes.problem import Block, paint
from adrnn_jax.mazes.solving import blocks
from adrnn_jax.routes.arrows import follow
from adrnn_jax.supervised.inference import stop_record
from adrnn_jax.supervised.network import Network
from adrnn_jax.vision.pictures import ORANGE, Source, png

WAVE_TINT = 0.6
ROUTE_FRAMES = 10


def solve(
    task: Any,
    model: Network,
    source: Source,
    max_steps: int | None,
    start: Block | None = None,
    end: Block | Sequence[Block] = (),
    pixels: bool = False,
    **options: Any,
) -> Solved:
    problem = pose(drawing := read_maze(source, pixels), start, blocks(end))
    answer, search = task.watch(model, paint(problem), max_steps, frames=30, **options)
    route = follow(answer.output > 0, problem.start)
    line = stop_record(answer) | as_read(drawing, problem) | {"reachable": bool(route)}
    line |= report(route, problem, drawing.origin) | nan_fault(line)

    canvas = Canvas.of(drawing, problem)
    small, zoom = canvas.for_frames()
    frames = [small.tinted(WAVE_TINT * wave, ORANGE) for wave in search.values()]
    drawn = np.full(problem.grid.shape, np.inf, np.float32)  # when each block is drawn
    drawn[*np.array(route, int).reshape(-1, 2).T] = np.linspace(0, ROUTE_FRAMES, len(route))
    frames += [frames[-1].tinted(drawn <= t + 1) for t in range(ROUTE_FRAMES * bool(route))]
    solved, search_gif = canvas.tinted(np.isfinite(drawn)), gif([x.picture for x in frames], zoom)
    return [(line, {"route.png": png(solved.picture), "search.gif": search_gif})]
